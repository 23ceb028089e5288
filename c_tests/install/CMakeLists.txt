# Each way to install and link, with what this build has made. scripts/package-check adds those that
# need a build of their own.
foreach(way installation manual packages subproject source_release)
  add_test(NAME install.${way} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${way}" "${PROJECT_BINARY_DIR}")
  set_tests_properties(install.${way} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
set_tests_properties(install.installation install.packages PROPERTIES RESOURCE_LOCK manifest)
# They would only wait for Cargo's lock.
set_tests_properties(install.manual install.subproject PROPERTIES DEPENDS cargo.programs)
