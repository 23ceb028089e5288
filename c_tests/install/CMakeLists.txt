add_test(NAME install COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check" "${PROJECT_BINARY_DIR}")
set_tests_properties(install PROPERTIES SKIP_RETURN_CODE 77)
