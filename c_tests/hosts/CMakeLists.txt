# The C tests again, on hosts made of namespaces: `ctest -L hosts`. The system's UCX is 1.13 on
# Debian 12, and the one beside Open MPI is the newest.

find_package(PkgConfig)
pkg_check_modules(SYSTEM_UCX QUIET ucx)
set(network "${CMAKE_CURRENT_SOURCE_DIR}/network")

set(system_version "${SYSTEM_UCX_VERSION}")
if(UCC_PEERS_PREFIX)
  file(STRINGS "${UCC_PEERS_PREFIX}/lib/pkgconfig/ucx.pc" conda_version REGEX "^Version: ")
  string(REPLACE "Version: " "" conda_version "${conda_version}")
  set(conda_path "${UCC_PEERS_PREFIX}/lib")
endif()
# The loader stops at the first file of the right name, and this one is no library.
set(missing_version none)
set(missing_path "${CMAKE_CURRENT_BINARY_DIR}/missing")
file(WRITE "${missing_path}/libucp.so.0" "")

# hosts_test(<program> [AS <variant>] ON <ucx>:<placement>... [ENV <X=y>...] [ARGS <arg>...])
#
# <ucx> is system, conda or missing, and <placement> has each rank's host as a digit.
function(hosts_test program)
  cmake_parse_arguments(PARSE_ARGV 1 test "" AS "ON;ENV;ARGS")
  foreach(run IN LISTS test_ON)
    string(REGEX MATCH "(.*):(.*)" _ ${run})
    set(ucx ${CMAKE_MATCH_1})
    set(placement ${CMAKE_MATCH_2})
    string(LENGTH ${placement} ranks)
    string(JOIN . name hosts ${program} ${test_AS} ${ucx} ${placement})
    if(${ucx}_version)
      string(JOIN : path "${PROJECT_BINARY_DIR}/lib" ${${ucx}_path})
      add_test(NAME ${name} COMMAND "${network}" 3 "${UCC_RUN}" --timeout 200 -n ${ranks}
        "${CMAKE_CURRENT_SOURCE_DIR}/enter" ${placement}
        env "LD_LIBRARY_PATH=${path}" UCC_CONFIG_FILE= ${test_ENV}
        $<TARGET_FILE:${program}_ours> ${test_ARGS})
    else()
      add_test(NAME ${name} COMMAND sh -c "echo 'skipped: no ${ucx} UCX was found'; exit 77")
    endif()
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS hosts TIMEOUT 220
      FAIL_REGULAR_EXPRESSION "UCX +(WARN|ERROR);has not confirmed")
  endforeach()
endfunction()

# fast_path and footprint are left out: they state facts about shared memory.
foreach(program collectives reductions generic requests matching
    progress threads teams contexts setup)
  hosts_test(${program} ON system:0011 conda:0101 system:01201 conda:00012)
endforeach()
hosts_test(algorithms ON system:0101 conda:00112 ARGS "${PROJECT_BINARY_DIR}/bin/ucc_info")
hosts_test(exchanges ON system:0011 conda:0101)
hosts_test(exit ON system:0120120120 conda:0000011111 conda:0120120120)
hosts_test(floating_point ON system:011 conda:010 ARGS ucx)
# UCX 1.22 alone takes about 30 KiB to make an endpoint.
hosts_test(small_stack ON system:011 ARGS 48)
hosts_test(small_stack ON conda:010 ARGS 64)
hosts_test(bad_input ON system:01 conda:01)
hosts_test(huge ON conda:01)
# Beside other busy processes, its gigabytes take many times as long.
set_tests_properties(hosts.huge.conda.01 PROPERTIES RUN_SERIAL ON)
foreach(mode quiet trace)
  hosts_test(logging AS ${mode} ON system:01 conda:01 ARGS ${mode})
endforeach()
foreach(program collectives contexts)
  hosts_test(${program} AS ucp_only ON system:000 conda:0010 ENV UCC_TLS=^shm)
endforeach()
# Over TCP all messages are packets. UCX's shared memory stands in for a network with transfers.
set(fabric UCC_TLS=^shm UCX_TLS=posix,cma UCX_MM_ERROR_HANDLING=y)
foreach(program collectives requests matching)
  hosts_test(${program} AS fabric ON system:00 conda:000 ENV ${fabric})
endforeach()

# UCX's devices within a host are the link only on a fabric.
set(set_up_only UCC_TEST_ONLY=none UCC_LOG_LEVEL=debug)
hosts_test(matching AS link ON conda:00 ENV ${set_up_only} ${fabric})
hosts_test(matching AS link ON conda:01 ENV ${set_up_only}
  UCX_TLS=all UCX_MM_ERROR_HANDLING=y UCX_WARN_UNUSED_ENV_VARS=n)
set_tests_properties(hosts.matching.link.conda.00 PROPERTIES
  PASS_REGULAR_EXPRESSION "host memory goes straight to UCX")
set_tests_properties(hosts.matching.link.conda.01 PROPERTIES
  PASS_REGULAR_EXPRESSION "host memory is always copied")

add_program(links ours)
foreach(ucx system conda missing)
  hosts_test(links ON ${ucx}:0011 ARGS ${${ucx}_version})
endforeach()

add_program(outages ours)
target_link_libraries(outages_ours PRIVATE support)
hosts_test(outages ON system:01 conda:01)
hosts_test(outages AS fabric ON system:00 conda:00 ENV ${fabric} ARGS fabric)

if(SYSTEM_UCX_FOUND)
  add_program(second_worker ours)
  target_include_directories(second_worker_ours SYSTEM PRIVATE ${SYSTEM_UCX_INCLUDE_DIRS})
  target_link_libraries(second_worker_ours PRIVATE ${SYSTEM_UCX_LINK_LIBRARIES})
endif()
hosts_test(second_worker ON system:01)

add_peer_test(hosts.mpi hosts "${network}" 2 "${CMAKE_CURRENT_SOURCE_DIR}/mpirun"
  "${UCC_PEERS_PREFIX}" "${UCC_LIBRARY}" $<TARGET_FILE:under_mpi> "${UCC_LIBRARY}" single)

add_test(NAME ucx_bindings_drift COMMAND "${PROJECT_SOURCE_DIR}/scripts/ucx-bindings" --check)
set_tests_properties(ucx_bindings_drift PROPERTIES SKIP_RETURN_CODE 77)
