# What a user does with an installation, on two hosts made of namespaces: `ctest -L clients`.

set(UCC_OPEN_MPI_4_PREFIX "" CACHE PATH "A conda prefix with Open MPI 4, for tests")
set(prefix "${CMAKE_CURRENT_BINARY_DIR}/prefix")

# Naming the one component leaves the manifest of the user's own installation alone.
add_test(NAME clients.install COMMAND sh -c
  [[rm -rf "$1" && "$0" --install "$2" --prefix "$1" --component Unspecified]]
  "${CMAKE_COMMAND}" "${prefix}" "${PROJECT_BINARY_DIR}")
set_tests_properties(clients.install PROPERTIES FIXTURES_SETUP installation LABELS clients)

function(clients_test script)
  add_test(NAME clients.${script} COMMAND env "PREFIX=${prefix}" "OPEN_MPI=${UCC_PEERS_PREFIX}"
    "OPEN_MPI_4=${UCC_OPEN_MPI_4_PREFIX}" "MPICH=${UCC_MPICH_PREFIX}" "MPICH_5=${UCC_MPICH_5_PREFIX}"
    "${PROJECT_SOURCE_DIR}/c_tests/hosts/network" 2 "${CMAKE_CURRENT_SOURCE_DIR}/${script}" ${ARGN})
  set_tests_properties(clients.${script} PROPERTIES SKIP_RETURN_CODE 77 LABELS clients TIMEOUT 400
    FIXTURES_REQUIRED installation)
endfunction()

set(programs "${PROJECT_BINARY_DIR}/c_tests/mpi")
clients_test(wrapper "${programs}/under_mpi" "${programs}/fallback")
clients_test(check "${programs}/under_mpi")
clients_test(linked)
add_executable(late late.c)
target_link_libraries(late PRIVATE against_ours)
clients_test(report $<TARGET_FILE:late>)
clients_test(shmem "${programs}/under_shmem")
clients_test(explain)
clients_test(perftest)
clients_test(probes)
clients_test(manual)
clients_test(examples "${UCC_EMULATOR_DIR}" "${UCC_NVIDIA_PREFIX}")
