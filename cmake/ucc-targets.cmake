# The targets ucc::ucc and ucc::static, found from where this file lies.

# Through links: /lib/cmake/ucc may really be in /usr.
get_filename_component(_ucc_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_ucc_prefix "${_ucc_prefix}/../../.." ABSOLUTE)

if(NOT TARGET ucc::ucc)
  add_library(ucc::ucc SHARED IMPORTED)
  set_target_properties(ucc::ucc PROPERTIES
    IMPORTED_LOCATION "${_ucc_prefix}/lib/libucc.so.1"
    IMPORTED_SONAME libucc.so.1
    INTERFACE_INCLUDE_DIRECTORIES "${_ucc_prefix}/include")
endif()

if(NOT TARGET ucc::static AND EXISTS "${_ucc_prefix}/lib/libucc.a")
  add_library(ucc::static STATIC IMPORTED)
  set_target_properties(ucc::static PROPERTIES
    IMPORTED_LOCATION "${_ucc_prefix}/lib/libucc.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_ucc_prefix}/include")
  target_link_libraries(ucc::static INTERFACE @ARCHIVE_NEEDS@)
endif()

unset(_ucc_prefix)
