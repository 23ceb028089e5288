# The Fortran modules. Their source is always installed. They are compiled if there is a compiler
# that can, which is never required. Defines UCC_FORTRAN_SOURCES, and with such a compiler the
# targets of ucc-fortran.cmake.

option(UCC_FORTRAN "Compile the Fortran module, if there is a compiler" ON)

# Users get the module's parts as one file, which they can compile without knowing their order.
set(UCC_FORTRAN_SOURCES "${PROJECT_BINARY_DIR}/fortran")
set(whole "! SPDX-License-Identifier: BSD-3-Clause\n")
foreach(part ucc_api ucc_inline ucc_errors ucc_comm ucc_array ucc_call ucc_moving ucc_reducing
    ucc_typed ucc_packing ucc_pipeline ucc)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "fortran/${part}.f90")
  file(READ "fortran/${part}.f90" text)
  string(APPEND whole "\n${text}")
endforeach()
file(CONFIGURE OUTPUT "${UCC_FORTRAN_SOURCES}/ucc.f90" CONTENT "@whole@" @ONLY)
configure_file(fortran/ucc_mpi.f90 "${UCC_FORTRAN_SOURCES}/ucc_mpi.f90" COPYONLY)
if(UCC_INSTALL)
  install(DIRECTORY "${UCC_FORTRAN_SOURCES}" DESTINATION share/ucc)
  install(FILES cmake/ucc-fortran.cmake DESTINATION lib/cmake/ucc)
endif()

# Inside another project, whether there is Fortran is for that project to say.
if(UCC_FORTRAN AND top_level)
  include(CheckLanguage)
  check_language(Fortran)
  if(CMAKE_Fortran_COMPILER)
    enable_language(Fortran)
  else()
    # Look again next time.
    unset(CMAKE_Fortran_COMPILER CACHE)
  endif()
endif()
if(NOT UCC_FORTRAN OR NOT CMAKE_Fortran_COMPILER_LOADED)
  return()
endif()
include(CheckFortranSourceCompiles)
check_fortran_source_compiles([[
  subroutine takes_any_array(x, message) bind(C)
    type(*), contiguous, optional :: x(..)
    character(len=*) :: message
    if (present(x)) error stop message
  end subroutine
  end
  ]] UCC_FORTRAN_IS_2018 SRC_EXT f90)
if(NOT UCC_FORTRAN_IS_2018)
  message(STATUS "${CMAKE_Fortran_COMPILER} lacks Fortran 2018, so the module ucc is not compiled")
  return()
endif()

include(cmake/ucc-fortran.cmake)
_ucc_add_fortran("${UCC_FORTRAN_SOURCES}")
if(NOT CMAKE_BUILD_TYPE)
  target_compile_options(ucc_fortran PRIVATE -O1)
endif()

# For those who build without CMake, and with this compiler. They are optional because the library
# can be installed after building only ucc_cargo.
if(UCC_INSTALL)
  set_target_properties(ucc_fortran PROPERTIES EXCLUDE_FROM_ALL OFF)
  configure_file(fortran/ucc-fortran.pc.in package/ucc-fortran.pc.in @ONLY)
  add_custom_command(TARGET ucc_fortran POST_BUILD VERBATIM
    COMMAND "${CMAKE_COMMAND}" -E copy package/ucc-fortran.pc.in package/ucc-fortran.pc)
  install(TARGETS ucc_fortran DESTINATION lib OPTIONAL)
  install(DIRECTORY "$<TARGET_PROPERTY:ucc_fortran,Fortran_MODULE_DIRECTORY>/"
    DESTINATION include/ucc/fortran OPTIONAL)
  install(FILES "${PROJECT_BINARY_DIR}/package/ucc-fortran.pc" DESTINATION lib/pkgconfig OPTIONAL)
endif()
