# The programs and the list of tests that scripts/bundle packs. Added by c_tests/cuda.

add_program(beside_nccl ours)
add_program(which_gpu ours)

get_property(suite GLOBAL PROPERTY cuda_suite)
# These load libraries that only the build tree has.
list(FILTER suite EXCLUDE REGEX " LD_")
list(JOIN suite "\n" suite)
string(REPLACE "${PROJECT_BINARY_DIR}/" "" suite "${suite}")
file(WRITE "${PROJECT_BINARY_DIR}/gpu/suite" "${suite}\n")

add_test(NAME cuda.bundle COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check" "${PROJECT_BINARY_DIR}")
set_tests_properties(cuda.bundle PROPERTIES SKIP_RETURN_CODE 77 LABELS cuda TIMEOUT 400)
