# _ucc_add_mpi(<libucc_mpi.so.1> <folder of the headers> [GLOBAL]) defines ucc::mpi, the MPI layer.

function(_ucc_add_mpi library headers)
  if(TARGET ucc::mpi)
    return()
  endif()
  add_library(ucc::mpi SHARED IMPORTED ${ARGN})
  # As an option, it comes before the MPI's library in whichever order the two are named. A Fortran
  # program names none of its symbols, so --as-needed would drop it.
  set_target_properties(ucc::mpi PROPERTIES
    IMPORTED_LOCATION "${library}"
    IMPORTED_SONAME libucc_mpi.so.1
    INTERFACE_INCLUDE_DIRECTORIES "${headers}"
    INTERFACE_LINK_OPTIONS "LINKER:--push-state,--no-as-needed,${library},--pop-state")
endfunction()
