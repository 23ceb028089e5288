# _ucc_add_fortran(<folder with ucc.f90 and ucc_mpi.f90>) defines, if Fortran is enabled:
#   ucc::fortran       the module ucc
#   ucc::fortran_mpi   the module ucc_mpi too, over MPI::MPI_Fortran or else the compiler's own MPI
#
# A compiled module suits only one compiler and one MPI. So the project that uses these compiles
# them, and one that does not pays nothing.

function(_ucc_add_fortran sources)
  if(TARGET ucc::fortran OR NOT CMAKE_Fortran_COMPILER_LOADED)
    return()
  endif()

  add_library(ucc_fortran STATIC EXCLUDE_FROM_ALL "${sources}/ucc.f90")
  target_link_libraries(ucc_fortran PUBLIC ucc::ucc)
  add_library(ucc_fortran_mpi STATIC EXCLUDE_FROM_ALL "${sources}/ucc_mpi.f90")
  target_link_libraries(ucc_fortran_mpi PUBLIC ucc_fortran $<TARGET_NAME_IF_EXISTS:MPI::MPI_Fortran>)

  foreach(name fortran fortran_mpi)
    set(modules "${CMAKE_CURRENT_BINARY_DIR}/ucc_${name}_modules")
    # CMake wants it to exist by the time that a parent directory uses the target.
    file(MAKE_DIRECTORY "${modules}")
    set_target_properties(ucc_${name} PROPERTIES
      Fortran_FORMAT FREE Fortran_MODULE_DIRECTORY "${modules}" POSITION_INDEPENDENT_CODE ON)
    target_include_directories(ucc_${name} INTERFACE "${modules}")
    # Imported, unlike an alias, so that a project can export targets that link to it.
    add_library(ucc::${name} INTERFACE IMPORTED GLOBAL)
    target_link_libraries(ucc::${name} INTERFACE ucc_${name})
  endforeach()
endfunction()
