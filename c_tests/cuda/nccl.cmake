# The NCCL route, with a GPU for each rank: `ctest -R cuda.*nccl`.

# They all need the emulator's counters, so the bundle's list is put back afterwards.
get_property(bundled GLOBAL PROPERTY cuda_suite)

foreach(program nccl nccl_faults)
  add_program(${program} ours)
endforeach()
target_sources(nccl_faults_ours PRIVATE ../faults/support.c)
add_library(nccl_was_used MODULE nccl_was_used.c)

set(named EMU_CUDA_DEVICES=4 UCC_TLS=nccl UCC_TL_NCCL_MIN_LENGTH=1k)
if(NOT UCC_TEST_ON_GPU)
  set(proved ENV ${named} LD_PRELOAD=$<TARGET_FILE:nccl_was_used>)
  foreach(part every_root in_place null_bases differing_datatypes unflagged_aliasing)
    cuda_test(collectives AS nccl.${part} ON device:2 ${proved} UCC_TEST_ONLY=${part})
  endforeach()
  cuda_test(reductions AS nccl ON device:2 ${proved} UCC_TEST_ONLY=meaningful_pairs)
  cuda_test(matching AS nccl ON device:3 ${proved} UCC_TEST_ONLY=equal_tags_match_in_order)
  cuda_test(threads AS nccl ON device:2 ${proved})
endif()

cuda_test(nccl ON device:3 device:@01 ENV ${named} EMU_CUDA_DELAY_US=200)
cuda_test(nccl AS shared ON device:2 ENV ${named} EMU_CUDA_DEVICES=1 ARGS shared)
cuda_test(nccl AS versions ON device:2 ENV ${named} ARGS versions)
# An empty file stands first in the loader's path.
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/no_nccl/libnccl.so.2" "")
cuda_test(nccl AS unloadable ON device:2 ARGS unloadable
  ENV ${named} "LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/no_nccl:${library_path}")
cuda_test(nccl_faults ON device:3 device:@01 ENV ${named})
set_property(GLOBAL PROPERTY cuda_suite "${bundled}")

add_test(NAME cuda.nccl_symbols COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/nccl_symbols"
  "${PROJECT_SOURCE_DIR}/src/transport/nccl/sys.rs" "${UCC_NVIDIA_PREFIX}")
add_test(NAME cuda.nccl_bindings_drift COMMAND "${PROJECT_SOURCE_DIR}/scripts/nccl-bindings" --check)
set_tests_properties(cuda.nccl_symbols cuda.nccl_bindings_drift PROPERTIES SKIP_RETURN_CODE 77 LABELS cuda)
