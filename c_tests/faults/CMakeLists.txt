# Dead peers, wrong calls, threads, containers, failed set-up and long runs: `ctest -L faults`.

add_library(support OBJECT support.c)
foreach(program absence chaos concurrency container cooperation count_arrays death disagreement
    exhaustion false_start injection long_run outstanding unwinding waiting)
  add_program(${program} ours)
  target_link_libraries(${program}_ours PRIVATE support)
endforeach()

target_link_libraries(absence_ours PRIVATE m)
target_link_libraries(cooperation_ours PRIVATE m)

set(here "${CMAKE_CURRENT_SOURCE_DIR}")
set(hosts "${here}/../hosts")
foreach(name system_version conda_version conda_path fabric)
  get_directory_property(${name} DIRECTORY "${hosts}" DEFINITION ${name})
endforeach()

# fault_test(<name> ON <where>... [ENV <X=y>...] [AROUND <command>...] [EACH <command>...])
#
# <where> is a number of ranks on this host, or <ucx>:<placement> as for hosts_test. The job is
# the last argument of AROUND, and each rank runs EACH.
function(fault_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "ON;ENV;AROUND;EACH")
  foreach(where IN LISTS test_ON)
    string(REPLACE : . full "faults.${name}.${where}")
    set(launch ${test_AROUND} "${UCC_RUN}" --bind none --timeout 200 -n)
    set(rank UCC_CONFIG_FILE= ${test_ENV} ${test_EACH})
    if(NOT where MATCHES "(.*):(.*)")
      add_test(NAME ${full} COMMAND ${launch} ${where} env UCX_NET_DEVICES=lo ${rank})
    elseif(${CMAKE_MATCH_1}_version)
      string(LENGTH ${CMAKE_MATCH_2} ranks)
      string(JOIN : path "${PROJECT_BINARY_DIR}/lib" ${${CMAKE_MATCH_1}_path})
      add_test(NAME ${full} COMMAND "${hosts}/network" 3 ${launch} ${ranks}
        "${hosts}/enter" ${CMAKE_MATCH_2} env "LD_LIBRARY_PATH=${path}" ${rank})
    else()
      add_test(NAME ${full} COMMAND sh -c
        "echo 'skipped: no ${CMAKE_MATCH_1} UCX was found'; exit 77")
    endif()
    set_tests_properties(${full} PROPERTIES SKIP_RETURN_CODE 77 LABELS faults TIMEOUT 240)
  endforeach()
endfunction()

fault_test(cooperation ON 2 EACH $<TARGET_FILE:cooperation_ours>)

set(death $<TARGET_FILE:death_ours>)
fault_test(death.during ON 5 system:0101 conda:0011 EACH ${death} during)
fault_test(death.during.fabric ON conda:000 ENV ${fabric} EACH ${death} during)
fault_test(death.between ON 4 conda:0001 EACH ${death} between)
foreach(story indirect other_team active_set oob from_parent last_exchange stopped left)
  fault_test(death.${story} ON 4 system:0011 EACH ${death} ${story})
endforeach()
# Alone on its host, the victim has no neighbour to bring the news.
fault_test(death.fork ON 3 system:001 conda:001 EACH ${death} fork)
fault_test(death.fork.ucp_only ON 2 ENV UCC_TLS=^shm EACH ${death} fork)
foreach(story exec spawn unheard)
  fault_test(death.${story} ON 2 system:01 EACH ${death} ${story})
endforeach()
fault_test(death.rare_polls ON 2 conda:01 EACH ${death} rare_polls)
fault_test(death.hasty_spawn ON conda:01 EACH ${death} hasty_spawn)
fault_test(death.namespaces ON 3 system:001 EACH "${here}/confine" namespaces ${death} during)
fault_test(leftovers ON system:000 conda:0011 AROUND "${here}/leftovers" EACH ${death} everybody)

# A stop lasts longer than this, and must still be waited for.
set(impatient ENV UCC_HOST_TIMEOUT=2)
fault_test(injection ON conda:0012 ${impatient} EACH $<TARGET_FILE:injection_ours> 1)
fault_test(injection ON system:0112 ${impatient} EACH $<TARGET_FILE:injection_ours> 2)

fault_test(absence ON 2 EACH $<TARGET_FILE:absence_ours>)
fault_test(absence ON system:01 conda:01 EACH $<TARGET_FILE:absence_ours> hosts)
fault_test(waiting ON 2 system:01 ENV UCC_STALL_TIME=0.3 EACH $<TARGET_FILE:waiting_ours>)
fault_test(disagreement ON 2 4 system:01 conda:0011 EACH $<TARGET_FILE:disagreement_ours>)
fault_test(check_calls ON 5 system:0101 ENV UCC_CHECK_CALLS=y EACH $<TARGET_FILE:disagreement_ours>)
fault_test(counts ON 2 5 system:0101 EACH $<TARGET_FILE:count_arrays_ours>)
fault_test(counts.checked ON 4 system:011 ENV UCC_CHECK_CALLS=y EACH $<TARGET_FILE:count_arrays_ours>)
fault_test(concurrency ON 3 conda:001 EACH $<TARGET_FILE:concurrency_ours>)

add_program(examined ours)
target_link_libraries(examined_ours PRIVATE support examine)
set(examined ENV "UCC_TEST_INFO=${PROJECT_BINARY_DIR}/bin/ucc_info" EACH $<TARGET_FILE:examined_ours>)
foreach(story waits jobs user gone no_oob)
  fault_test(examined.${story} ON system:0000 ${examined} ${story})
endforeach()
fault_test(examined.hosts ON system:001 ${examined} hosts)
fault_test(examined.large ON 128 AROUND "${hosts}/network" 1 ${examined} large)

set(container $<TARGET_FILE:container_ours>)
set(pulling ENV UCC_TL_SHM_SINGLE_COPY_THRESH=1k)
foreach(jail small_shm namespaces)
  fault_test(${jail} ON 3 system:0011 ${pulling} EACH "${here}/confine" ${jail} ${container})
endforeach()
# With no UCX to fall back on. Nothing may be left of System V's memory either.
set(own_network ENV UCC_TLS=shm EACH "${here}/confine" network)
fault_test(own_network ON 3 ${own_network} ${container})
fault_test(own_network.death ON 3 ${own_network} ${death} during)
fault_test(own_network.fork ON 3 ${own_network} ${death} fork)
fault_test(own_network.leftovers ON system:000 AROUND "${here}/leftovers" ${own_network} ${death} everybody)
foreach(jail namespaces network)
  fault_test(${jail}.exchanges ON 4 EACH "${here}/confine" ${jail} $<TARGET_FILE:exchanges_ours> 3)
endforeach()
fault_test(seccomp ON 3 system:0011 ${pulling} EACH ${container} seccomp)
fault_test(unprivileged ON 3 ${pulling} EACH ${container} unprivileged)
fault_test(unprivileged ON system:0011 ${pulling}
  EACH "${here}/confine" user ${container} unprivileged)
fault_test(children ON 3 system:001 conda:001 EACH ${container} children)
fault_test(heir ON 2 system:001 EACH ${container} heir)

# What lies in malloc's own cache would count as in use, and so would an arena for another thread.
set(exact_heap ENV GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1)
fault_test(unwinding ON 3 system:001 ${exact_heap} EACH $<TARGET_FILE:unwinding_ours>)
fault_test(false_start ON 3 ENV UCC_TLS=shm EACH $<TARGET_FILE:false_start_ours>)
fault_test(false_start ON system:001 EACH $<TARGET_FILE:false_start_ours> 60 2)
fault_test(exhaustion ON 2 EACH $<TARGET_FILE:exhaustion_ours>)
fault_test(abort_at_init ON 2 system:01 EACH $<TARGET_FILE:unwinding_ours>
  ENV UCC_TEST_ONLY=no_memory_at_init UCC_ABORT_ON_ERROR=y)
set_tests_properties(faults.abort_at_init.2 faults.abort_at_init.system.01 PROPERTIES
  PASS_REGULAR_EXPRESSION "cannot allocate.*ending this process.*SIGABRT")
fault_test(long_run ON 3 ${exact_heap} EACH $<TARGET_FILE:long_run_ours>)
fault_test(long_run ON conda:011 ${exact_heap} EACH $<TARGET_FILE:long_run_ours> 0.2)
fault_test(chaos ON 5 system:00101 EACH $<TARGET_FILE:chaos_ours>)
fault_test(chaos.fabric ON conda:000 ENV ${fabric} EACH $<TARGET_FILE:chaos_ours>)
fault_test(chaos.pulling ON 4 ${pulling} EACH $<TARGET_FILE:chaos_ours>)

foreach(mode working failing)
  add_test(NAME faults.linear.${mode} COMMAND "${here}/linear" $<TARGET_FILE:outstanding_ours> ${mode}
    env UCC_CONFIG_FILE= "${UCC_RUN}" --bind none --timeout 200 -n 2)
  set_tests_properties(faults.linear.${mode} PROPERTIES SKIP_RETURN_CODE 77 LABELS faults TIMEOUT 240)
endforeach()

foreach(program requests teams bad_input)
  fault_test(memcheck.${program} ON 2 EACH "${here}/memcheck" $<TARGET_FILE:${program}_ours>)
endforeach()
fault_test(memcheck.chaos ON 2 EACH "${here}/memcheck" $<TARGET_FILE:chaos_ours> 3)
fault_test(memcheck.death ON 3 system:01 EACH "${here}/memcheck" ${death} from_parent)

# Open MPI hides a collective's failure from the program, so the library has to end it.
if(UCC_PEERS_PREFIX)
  add_executable(mpi_failure mpi_failure.c)
  target_include_directories(mpi_failure SYSTEM PRIVATE "${UCC_PEERS_PREFIX}/include")
  target_link_libraries(mpi_failure PRIVATE "${UCC_PEERS_PREFIX}/lib/libmpi.so")
endif()
set(job "${UCC_PEERS_PREFIX}" "${UCC_LIBRARY}")
foreach(form blocking nonblocking)
  set(program $<TARGET_FILE:mpi_failure> ${form})
  add_peer_test(faults.mpi.${form} faults "${here}/../mpi/run" ${job} 2 ${program})
  # Now and then mpirun itself hangs, past its own timeout, when ranks of both hosts abort at once.
  add_peer_test(faults.mpi.${form}.hosts faults
    "${hosts}/network" 2 timeout --signal KILL 45 "${hosts}/mpirun" ${job} ${program})
  set_tests_properties(faults.mpi.${form} faults.mpi.${form}.hosts PROPERTIES
    PASS_REGULAR_EXPRESSION "ranks disagree.*ending this process" FAIL_REGULAR_EXPRESSION "went on")
endforeach()

# What the abort prevents: without it, Open MPI reports success for a sum that was never made.
add_peer_test(faults.mpi.without_abort faults "${here}/../mpi/run" ${job} 2
  env UCC_ABORT_ON_ERROR=n $<TARGET_FILE:mpi_failure> nonblocking)
set_tests_properties(faults.mpi.without_abort PROPERTIES
  PASS_REGULAR_EXPRESSION "went on with the sum [01]")
