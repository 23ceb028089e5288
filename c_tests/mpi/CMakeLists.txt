# An MPI program under an unmodified Open MPI.

if(UCC_PEERS_PREFIX)
  add_executable(under_mpi under_mpi.c)
  target_include_directories(under_mpi SYSTEM PRIVATE "${UCC_PEERS_PREFIX}/include")
  target_link_libraries(under_mpi PRIVATE check "${UCC_PEERS_PREFIX}/lib/libmpi.so")

  # ../clients runs it.
  add_executable(under_shmem under_shmem.c)
  target_include_directories(under_shmem SYSTEM PRIVATE "${UCC_PEERS_PREFIX}/include")
  target_link_libraries(under_shmem PRIVATE check "${UCC_PEERS_PREFIX}/lib/liboshmem.so")
endif()

function(mpi_test name label library ranks threads)
  add_peer_test(${name} ${label} "${CMAKE_CURRENT_SOURCE_DIR}/run" "${UCC_PEERS_PREFIX}"
    "${library}" ${ranks} $<TARGET_FILE:under_mpi> "${library}" ${threads})
endfunction()

foreach(ranks 2 3 8)
  mpi_test(mpi.${ranks} mpi "${UCC_LIBRARY}" ${ranks} single)
endforeach()
mpi_test(mpi.threads.3 mpi "${UCC_LIBRARY}" 3 multiple)
mpi_test(libucc.mpi.2 libucc "${libucc}" 2 multiple)
mpi_test(libucc.mpi.3 libucc "${libucc}" 3 single)

add_peer_test(compare mpi "${PROJECT_SOURCE_DIR}/bench/smoke" "${UCC_PEERS_PREFIX}" "${UCC_LIBRARY}")

# With the library loaded but switched off, the program must notice.
mpi_test(mpi.proof_can_fail mpi "${UCC_LIBRARY}" 2 single)
set_tests_properties(mpi.proof_can_fail PROPERTIES
  ENVIRONMENT UCC_ENABLE=0 PASS_REGULAR_EXPRESSION "Barrier was not served by UCC")
