# uccx_mpi.h and the module ucc_mpi, under MPICH, MPI 5's standard ABI, and an Open MPI whose own
# collectives run on this library. `ctest -L from_mpi` selects them.

set(UCC_MPICH_PREFIX "" CACHE PATH "A conda prefix with MPICH, for tests")
set(CMAKE_C_STANDARD 99)
get_directory_property(c_options COMPILE_OPTIONS)
set_property(DIRECTORY PROPERTY COMPILE_OPTIONS
  "$<$<COMPILE_LANGUAGE:C>:${c_options};-Wconversion;-Wshadow>"
  "$<$<COMPILE_LANGUAGE:Fortran>:${fortran_test_options}>")
enable_language(CXX)

set(wrapped lib_config_read lib_config_release init_version finalize context_config_read
  context_config_release context_create context_destroy team_create_post team_create_test
  team_destroy)
list(TRANSFORM wrapped PREPEND "LINKER:--wrap=ucc_")

# test_mpi(<name> <variable with its prefix> LIBRARY <that of its C> [OPTIONS <compiler option>...]
#          [FORTRAN <those of its Fortran>...] LAUNCH <command>...)
function(test_mpi mpi variable)
  cmake_parse_arguments(PARSE_ARGV 2 its "" LIBRARY "OPTIONS;FORTRAN;LAUNCH")
  set(prefix "${${variable}}")
  if(NOT prefix)
    add_skipped_test(from_mpi.${mpi} "${variable} names no prefix with that MPI")
    return()
  endif()

  add_library(steps_${mpi} OBJECT steps.c)
  target_include_directories(steps_${mpi} SYSTEM PUBLIC "${prefix}/include")
  target_link_libraries(steps_${mpi} PUBLIC ucc::ucc "${prefix}/lib/lib${its_LIBRARY}.so")
  target_compile_options(steps_${mpi} PUBLIC ${its_OPTIONS})
  target_link_options(steps_${mpi} INTERFACE ${wrapped})
  add_executable(from_${mpi}_c from_mpi.c)
  target_link_libraries(from_${mpi}_c PRIVATE steps_${mpi})
  set(languages c)

  if(fortran_is_tested AND its_FORTRAN)
    list(TRANSFORM its_FORTRAN REPLACE ".+" "${prefix}/lib/lib\\0.so")
    add_library(${mpi}_fortran INTERFACE)
    target_include_directories(${mpi}_fortran INTERFACE "${prefix}/include")
    target_link_libraries(${mpi}_fortran INTERFACE ${its_FORTRAN})
    add_executable(from_${mpi}_fortran from_mpi.f90 "${PROJECT_SOURCE_DIR}/fortran/ucc_mpi.f90")
    set_target_properties(from_${mpi}_fortran PROPERTIES Fortran_MODULE_DIRECTORY ${mpi})
    target_link_libraries(from_${mpi}_fortran PRIVATE checking steps_${mpi} ${mpi}_fortran)
    list(APPEND languages fortran)
  endif()

  foreach(language IN LISTS languages)
    add_test(NAME from_mpi.${mpi}.${language}
      COMMAND ${its_LAUNCH} 3 $<TARGET_FILE:from_${mpi}_${language}>)
  endforeach()
  add_test(NAME from_mpi.${mpi}.c++ COMMAND "${CMAKE_CXX_COMPILER}" -xc++ -std=c++11 -fsyntax-only -pedantic
    -Wall -Wextra -Werror ${its_OPTIONS} -isystem "${prefix}/include"
    "-I${PROJECT_SOURCE_DIR}/include" "${CMAKE_CURRENT_SOURCE_DIR}/from_mpi.c")
  list(TRANSFORM languages PREPEND from_mpi.${mpi}.)
  set_tests_properties(${languages} from_mpi.${mpi}.c++ PROPERTIES
    SKIP_RETURN_CODE 77 LABELS from_mpi TIMEOUT 220)
endfunction()

test_mpi(openmpi UCC_PEERS_PREFIX LIBRARY mpi FORTRAN mpi_usempif08 mpi_usempi_ignore_tkr mpi_mpifh
  LAUNCH "${CMAKE_CURRENT_SOURCE_DIR}/../mpi/run" "${UCC_PEERS_PREFIX}" "${UCC_LIBRARY}")
test_mpi(mpich UCC_MPICH_PREFIX LIBRARY mpi FORTRAN mpifort
  LAUNCH "${CMAKE_CURRENT_SOURCE_DIR}/mpich" "${UCC_MPICH_PREFIX}")
# MPICH has no Fortran library for that ABI.
test_mpi(standard_abi UCC_MPICH_5_PREFIX LIBRARY mpi_abi OPTIONS -DMPI_ABI
  LAUNCH "${CMAKE_CURRENT_SOURCE_DIR}/mpich" "${UCC_MPICH_5_PREFIX}")
