# cpack runs this on the tree that it is about to pack.

set(doc "${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/share/doc/ucc-rs")
set(ENV{CARGO} "${CPACK_UCC_CARGO}")
execute_process(COMMAND "${CMAKE_CURRENT_LIST_DIR}/licenses" "${doc}/licenses"
  COMMAND_ERROR_IS_FATAL ANY)
if(CPACK_GENERATOR STREQUAL "DEB")
  file(RENAME "${doc}/LICENSE" "${doc}/copyright")
endif()
