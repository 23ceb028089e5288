# An MPI program under an unmodified Open MPI.

if(UCC_PEERS_PREFIX)
  add_executable(under_mpi under_mpi.c)
  target_include_directories(under_mpi SYSTEM PRIVATE "${UCC_PEERS_PREFIX}/include")
  target_link_libraries(under_mpi PRIVATE check "${UCC_PEERS_PREFIX}/lib/libmpi.so")

  add_executable(fallback fallback.c)
  target_include_directories(fallback SYSTEM PRIVATE "${UCC_PEERS_PREFIX}/include")
  target_link_libraries(fallback PRIVATE check "${UCC_PEERS_PREFIX}/lib/libmpi.so")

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

foreach(name stand_in amdhip64 ze_loader)
  add_library(${name} SHARED stand_in.c)
endforeach()
ranks_test(like_mpich RANKS 3)
target_link_libraries(like_mpich_ours PRIVATE stand_in)
ranks_test(unreadable RANKS 2 ARGS $<TARGET_FILE:amdhip64>)

# fallback_test(<name> <ranks> [LIBUCC] [ENV <X=y>...] ARGS <arg>...); LIBUCC runs it there too.
function(fallback_test name ranks)
  cmake_parse_arguments(PARSE_ARGV 2 test LIBUCC "" "ENV;ARGS")
  set(run env ${test_ENV} "${CMAKE_CURRENT_SOURCE_DIR}/run" "${UCC_PEERS_PREFIX}")
  set(job ${ranks} $<TARGET_FILE:fallback> ${test_ARGS})
  add_peer_test(mpi.fallback.${name} mpi ${run} "${UCC_LIBRARY}" ${job})
  if(test_LIBUCC)
    add_peer_test(libucc.mpi.fallback.${name} libucc ${run} "${libucc}" ${job})
  endif()
endfunction()

fallback_test(root_with_room 3 LIBUCC ARGS root_with_room)
fallback_test(refusal_fails_everywhere 3 ENV UCC_ABORT_ON_ERROR=n ARGS root_without_room)
fallback_test(refusal_aborts 3 ARGS root_without_room)
set_tests_properties(mpi.fallback.refusal_aborts PROPERTIES
  PASS_REGULAR_EXPRESSION "refused scatterv: the counts.*ending this process")
fallback_test(bad_setting 3 ARGS bad_setting)
fallback_test(in_place 3 ARGS mixed_in_place)
fallback_test(score_0 3 LIBUCC ENV UCC_TL_UCP_TUNE=bcast:0-8:0 ARGS mixed_bcast)
fallback_test(asymmetric_dt 3 ENV UCC_CHECK_ASYMMETRIC_DT=y ARGS mixed_rooted)
# Spawned ranks get the launcher's environment, but not its -x.
fallback_test(spawn 2 ENV BTL=self,tcp "LD_PRELOAD=${UCC_LIBRARY}" UCC_COLL_TRACE=info ARGS spawn)
fallback_test(rocm 3 ARGS foreign_gpu $<TARGET_FILE:amdhip64>)
fallback_test(level_zero 2 ARGS foreign_gpu $<TARGET_FILE:ze_loader>)
