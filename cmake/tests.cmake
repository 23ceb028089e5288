# The tests that are not C programs. Everywhere, exit code 77 means skipped.

# Unit tests get the overflow checks of the dev profile. The others reuse what was just built.
add_test(NAME cargo.unit COMMAND ${UCC_CARGO} test --locked --lib
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
set(cargo_test ${UCC_CARGO} test --locked --profile ${UCC_CARGO_PROFILE})
add_test(NAME cargo.programs COMMAND ${cargo_test} --bins --test *
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
add_test(NAME cargo.docs COMMAND ${cargo_test} --doc WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
# The longest start first.
set_tests_properties(cargo.unit cargo.programs PROPERTIES COST 1000)

add_test(NAME header_drift COMMAND "${PROJECT_SOURCE_DIR}/scripts/headers" --check)
set_tests_properties(header_drift PROPERTIES SKIP_RETURN_CODE 77)

add_test(NAME no_std COMMAND ${UCC_CARGO} run --locked
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/examples/no_std")

add_test(NAME model COMMAND ${UCC_CARGO} run --locked
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/tests/model")

# The Python package, as a user gets it: `ctest -L python`.
set(UCC_TORCH_PREFIX "" CACHE PATH "A conda prefix with PyTorch, for tests")
set(run "${PROJECT_SOURCE_DIR}/python/tests/run")
set(folder "${PROJECT_BINARY_DIR}/python")
function(python_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "COMMAND;PROPERTIES")
  add_test(NAME python.${name} COMMAND ${test_COMMAND})
  set_tests_properties(python.${name} PROPERTIES LABELS python SKIP_RETURN_CODE 77 COST 900
    ENVIRONMENT "CARGO_TARGET_DIR=${UCC_CARGO_TARGET_DIR}" ${test_PROPERTIES})
endfunction()

python_test(wheel COMMAND "${run}" wheel "${folder}" PROPERTIES FIXTURES_SETUP wheel)
python_test(environment COMMAND "${run}" install "${folder}" ${UCC_TORCH_PREFIX}
  PROPERTIES FIXTURES_REQUIRED wheel FIXTURES_SETUP environment)
file(GLOB files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/python/tests/test_*.py")
foreach(file IN LISTS files)
  string(REGEX REPLACE ".*/test_(.*)\\.py$" "\\1" name "${file}")
  python_test(${name} COMMAND "${run}" pytest "${folder}" "${file}"
    PROPERTIES FIXTURES_REQUIRED environment)
endforeach()
set_property(TEST python.backend_cuda APPEND PROPERTY
  ENVIRONMENT "UCC_TEST_EMULATOR=${PROJECT_BINARY_DIR}/c_tests/emulator/lib")
