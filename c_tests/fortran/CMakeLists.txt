# The Fortran module, and Fortran programs under Open MPI. `ctest -L fortran` selects them.

if(NOT fortran_is_tested)
  add_skipped_test(fortran "the tests of Fortran need gfortran")
  return()
endif()

set_property(DIRECTORY PROPERTY COMPILE_OPTIONS ${fortran_test_options})

add_library(checking STATIC checking.f90)
target_link_libraries(checking PUBLIC ucc::fortran)
target_include_directories(checking INTERFACE "${CMAKE_CURRENT_BINARY_DIR}")

foreach(program api arrays refusals plan)
  add_executable(fortran_${program} ${program}.f90)
  target_link_libraries(fortran_${program} PRIVATE checking)
endforeach()

function(fortran_test name)
  add_test(NAME fortran.${name} COMMAND ${ARGN})
  set_tests_properties(fortran.${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS fortran TIMEOUT 220)
endfunction()

function(fortran_ranks_test program ranks)
  string(JOIN . name ${program} ${ranks} ${ARGN})
  fortran_test(${name} "${UCC_RUN}" --timeout 200 -n ${ranks}
    env UCX_NET_DEVICES=lo UCC_CONFIG_FILE= $<TARGET_FILE:fortran_${program}> ${ARGN})
endfunction()

fortran_ranks_test(api 3)
fortran_ranks_test(arrays 1)
fortran_ranks_test(arrays 3)
fortran_ranks_test(refusals 2)
fortran_ranks_test(refusals 2 unasked)
set_tests_properties(fortran.refusals.2.unasked PROPERTIES PASS_REGULAR_EXPRESSION
  "on rank .: recv has 5 elements, and needs 6.*uccx_allreduce: Invalid parameter")
fortran_ranks_test(plan 4)
set_tests_properties(fortran.plan.4 PROPERTIES LABELS "fortran;plan")

set(here "${CMAKE_CURRENT_SOURCE_DIR}")
fortran_test(drift "${here}/headers" drift)
fortran_test(layouts "${here}/headers" layouts "${CMAKE_Fortran_COMPILER}"
  $<TARGET_PROPERTY:ucc_fortran,Fortran_MODULE_DIRECTORY>)

set(installation "${PROJECT_BINARY_DIR}" "${CMAKE_Fortran_COMPILER}")
fortran_test(installed.pkg_config "${here}/installed" pkg_config ${installation})
if(UCC_MPICH_PREFIX)
  fortran_test(installed.cmake "${here}/installed" cmake ${installation} "${UCC_MPICH_PREFIX}")
else()
  add_skipped_test(fortran.installed.cmake "UCC_MPICH_PREFIX names no prefix with MPICH")
endif()

if(UCC_PEERS_PREFIX)
  add_executable(fortran_under_mpi under_mpi.f90)
  target_link_libraries(fortran_under_mpi PRIVATE check openmpi_fortran)
endif()
foreach(name fortran.under_mpi fortran.under_mpi.proof_can_fail)
  add_peer_test(${name} fortran "${here}/../mpi/run" "${UCC_PEERS_PREFIX}" "${UCC_LIBRARY}" 3
    $<TARGET_FILE:fortran_under_mpi>)
endforeach()
set_tests_properties(fortran.under_mpi.proof_can_fail PROPERTIES
  ENVIRONMENT UCC_ENABLE=0 PASS_REGULAR_EXPRESSION "not served by ucc-rs")
