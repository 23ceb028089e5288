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
