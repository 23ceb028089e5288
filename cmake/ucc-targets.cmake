# The target ucc::ucc, found from where this file lies.

if(NOT TARGET ucc::ucc)
  # Through links: /lib/cmake/ucc may really be in /usr.
  get_filename_component(_ucc_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(_ucc_prefix "${_ucc_prefix}/../../.." ABSOLUTE)
  add_library(ucc::ucc SHARED IMPORTED)
  set_target_properties(ucc::ucc PROPERTIES
    IMPORTED_LOCATION "${_ucc_prefix}/lib/libucc.so.1"
    IMPORTED_SONAME libucc.so.1
    INTERFACE_INCLUDE_DIRECTORIES "${_ucc_prefix}/include")
  unset(_ucc_prefix)
endif()
