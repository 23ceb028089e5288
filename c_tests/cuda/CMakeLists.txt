# The C tests again on CUDA memory, and those that are about it: `ctest -L cuda`.

option(UCC_TEST_ON_GPU "Run the cuda tests on the system's driver instead of the emulator" OFF)
set(library_path "${PROJECT_BINARY_DIR}/lib")
if(NOT UCC_TEST_ON_GPU)
  string(APPEND library_path ":${UCC_EMULATOR_DIR}")
endif()
set(hosts "${CMAKE_CURRENT_SOURCE_DIR}/../hosts")

# cuda_test(<program> [AS <variant>] ON <memory>:<ranks>... [ENV <X=y>...] [ARGS <arg>...])
#
# <ranks> is their number, or else @ and each rank's host as a digit.
function(cuda_test program)
  cmake_parse_arguments(PARSE_ARGV 1 test "" AS "ON;ENV;ARGS")
  foreach(run IN LISTS test_ON)
    string(REGEX MATCH "(.*):(@?)(.*)" _ ${run})
    set(memory ${CMAKE_MATCH_1})
    set(ranks ${CMAKE_MATCH_3})
    string(JOIN . name cuda ${program} ${test_AS} ${memory} ${CMAKE_MATCH_2}${ranks})
    set(launch "${UCC_RUN}" --timeout 200 -n)
    if(NOT CMAKE_MATCH_2)
      list(APPEND launch ${ranks})
      string(JOIN " " line ${name} ${ranks} UCC_TEST_MEMORY=${memory} ${test_ENV} tests/${program}
        ${test_ARGS})
      set_property(GLOBAL APPEND PROPERTY cuda_suite "${line}")
    elseif(SYSTEM_UCX_VERSION)
      string(LENGTH ${ranks} count)
      set(launch "${hosts}/network" 2 ${launch} ${count} "${hosts}/enter" ${ranks})
    else()
      set(launch sh -c "echo 'skipped: no system UCX was found' && exit 77")
    endif()
    add_test(NAME ${name} COMMAND ${launch} env "LD_LIBRARY_PATH=${library_path}" UCC_CONFIG_FILE=
      UCC_TEST_MEMORY=${memory} EMU_CUDA_DELAY_US=0 ${test_ENV}
      $<TARGET_FILE:${program}_ours> ${test_ARGS})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS cuda TIMEOUT 220)
  endforeach()
endfunction()

cuda_test(collectives ON device:3 managed:2 mixed:3 device:@01)
cuda_test(reductions ON device:2 managed:2 device:@01)
cuda_test(algorithms ON device:3 device:@01 ARGS "${PROJECT_BINARY_DIR}/bin/ucc_info")
# fast_path, footprint and huge are left out: they state facts about host memory.
foreach(program generic matching progress teams contexts setup bad_input)
  cuda_test(${program} ON device:2 managed:2 device:@01)
endforeach()
cuda_test(requests ON device:3 managed:2 device:@01)
cuda_test(threads ON device:3 managed:2 device:@01)
cuda_test(exit ON device:10 managed:10 device:@0000011111)

set(slow_device ENV EMU_CUDA_DELAY_US=500)
foreach(program bits failures one_process routes)
  add_program(${program} ours)
endforeach()
cuda_test(bits ON host:3)
cuda_test(one_process ON host:1 ${slow_device})
cuda_test(routes ON host:2 ${slow_device})
cuda_test(routes AS two_gpus ON host:3 ${slow_device} EMU_CUDA_DEVICES=2)
cuda_test(failures ON host:2 host:3 ENV EMU_CUDA_DELAY_US=3000)

# Plain posts that vote. Their ranks share a GPU, so NCCL is not used.
set(voting UCC_TLS=nccl UCC_TL_NCCL_MIN_LENGTH=1k UCC_LOG_LEVEL=error)
cuda_test(collectives AS voting ON device:3 vmm:2 device:@01 ENV ${voting})
cuda_test(algorithms AS voting ON device:3 ENV ${voting} ARGS "${PROJECT_BINARY_DIR}/bin/ucc_info")
foreach(part allocations launches)
  cuda_test(failures AS voting.${part} ON host:2 ENV ${voting} UCC_TEST_ONLY=${part})
endforeach()
add_program(workspace ours)
target_sources(workspace_ours PRIVATE ../faults/support.c)
cuda_test(workspace ON device:2 ENV ${voting})

include(ee.cmake)
include(nccl.cmake)

add_test(NAME ptx_drift COMMAND "${PROJECT_SOURCE_DIR}/scripts/ptx" --check)
set_tests_properties(ptx_drift PROPERTIES SKIP_RETURN_CODE 77 LABELS cuda)

# Last, as the bundle takes every test above that runs on one host.
add_subdirectory("${PROJECT_SOURCE_DIR}/gpu" gpu)
