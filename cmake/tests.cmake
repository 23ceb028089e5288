# The tests that are not C programs. Everywhere, exit code 77 means skipped.

add_test(NAME cargo COMMAND ${UCC_CARGO} test --locked WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")

add_test(NAME header_drift COMMAND "${PROJECT_SOURCE_DIR}/scripts/headers" --check)
set_tests_properties(header_drift PROPERTIES SKIP_RETURN_CODE 77)

add_test(NAME no_std COMMAND ${UCC_CARGO} run --locked
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/examples/no_std")

add_test(NAME model COMMAND ${UCC_CARGO} run --locked
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/tests/model")
