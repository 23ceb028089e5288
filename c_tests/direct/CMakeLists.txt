# Device memory given straight to UCX: `ctest -R cuda.direct`. The emulator's
# libucp.so.0 stands between the library and the system's or conda-forge's UCX.

if(UCC_TEST_ON_GPU OR NOT SYSTEM_UCX_VERSION)
  add_test(NAME cuda.direct COMMAND sh -c
    "echo 'skipped: needs the emulator and the headers of the system UCX'; exit 77")
  set_tests_properties(cuda.direct PROPERTIES SKIP_RETURN_CODE 77 LABELS cuda)
  return()
endif()

add_library(emu_ucp SHARED ../emulator/ucx/ucp.c)
set_target_properties(emu_ucp PROPERTIES OUTPUT_NAME ucp SOVERSION 0)
target_include_directories(emu_ucp SYSTEM PRIVATE ${SYSTEM_UCX_INCLUDE_DIRS})
add_program(direct ours)
target_link_libraries(direct_ours PRIVATE support)

set(hosts "${CMAKE_CURRENT_SOURCE_DIR}/../hosts")
set(system_ucx "${SYSTEM_UCX_LIBDIR}/libucp.so.0")
if(UCC_PEERS_PREFIX)
  set(conda_ucx "${UCC_PEERS_PREFIX}/lib/libucp.so.0")
endif()

# direct_test(<program> <ucx> <placement> <memory> [<X=y>...]), with the words of hosts_test.
function(direct_test program ucx placement memory)
  set(name cuda.direct.${program}.${ucx}.${memory})
  string(LENGTH ${placement} ranks)
  if(${ucx}_ucx)
    add_test(NAME ${name} COMMAND "${hosts}/network" 2 "${UCC_RUN}" --timeout 200 -n ${ranks}
      "${hosts}/enter" ${placement} env UCC_CONFIG_FILE= "EMU_UCX_REAL=${${ucx}_ucx}"
      "LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/lib:$<TARGET_FILE_DIR:emu_ucp>:${UCC_EMULATOR_DIR}"
      UCC_TLS=^nccl UCC_TEST_MEMORY=${memory} ${ARGN} $<TARGET_FILE:${program}_ours>)
  else()
    add_test(NAME ${name} COMMAND sh -c "echo 'skipped: no ${ucx} UCX was found'; exit 77")
  endif()
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS cuda TIMEOUT 220
    FAIL_REGULAR_EXPRESSION "has not confirmed")
endfunction()

set(required UCC_CUDA_DIRECT=y EMU_CUDA_DELAY_US=0)
get_directory_property(fabric DIRECTORY "${hosts}" DEFINITION fabric)
# On one host, a long call that votes would go to the workspace.
list(APPEND fabric UCC_TLS=^shm,nccl UCC_TL_NCCL_MIN_LENGTH=inf)
direct_test(direct system 00 host ${fabric})
direct_test(direct conda 00 host ${fabric})
direct_test(collectives conda 01 device ${required})
direct_test(requests system 010 mixed ${required})
