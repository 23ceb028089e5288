# The choice of the network cards nearest a GPU, on two hosts: `ctest -R cuda.nic`.

if(NOT UCC_TEST_ON_GPU AND SYSTEM_UCX_VERSION)
  set(system_path "${SYSTEM_UCX_LIBDIR}")
  if(UCC_PEERS_PREFIX)
    set(conda_path "${UCC_PEERS_PREFIX}/lib")
  endif()
  # The library prefers a loaded libucp-*.so, and finds what that lacks in the UCX that it links.
  add_library(ucp-cards SHARED cards.c)
  target_include_directories(ucp-cards SYSTEM PRIVATE ${SYSTEM_UCX_INCLUDE_DIRS})
  target_link_libraries(ucp-cards PRIVATE -Wl,--no-as-needed ${SYSTEM_UCX_LDFLAGS})
  add_program(nic ours)
  target_link_libraries(nic_ours PRIVATE ucp-cards)
  add_dependencies(nic_ours emu_cuda)
endif()

set(hosts "${CMAKE_CURRENT_SOURCE_DIR}/../hosts")
function(nic_test ucx gpus)
  set(name cuda.nic.${ucx}.${gpus})
  if(TARGET nic_ours AND ${ucx}_path)
    add_test(NAME ${name} COMMAND "${hosts}/network" 2 "${CMAKE_CURRENT_SOURCE_DIR}/equip"
      "${UCC_RUN}" --timeout 200 -n 2 "${hosts}/enter" 01 env UCC_CONFIG_FILE= EMU_CUDA_DEVICES=2
      "LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/lib:${UCC_EMULATOR_DIR}:${${ucx}_path}"
      $<TARGET_FILE:nic_ours> ${gpus})
  else()
    add_test(NAME ${name} COMMAND sh -c "echo 'skipped: no emulator or ${ucx} UCX'; exit 77")
  endif()
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS cuda TIMEOUT 220
    FAIL_REGULAR_EXPRESSION "UCX +(WARN|ERROR);has not confirmed")
endfunction()

nic_test(system all_visible)
nic_test(conda all_visible)
nic_test(system one_visible)
