# The planners through the C API, and their example: `ctest -L plan`.

foreach(program packing dealing splitting placing)
  add_program(${program} ours)
endforeach()
add_subdirectory("${PROJECT_SOURCE_DIR}/examples/pipeline"
  "${PROJECT_BINARY_DIR}/examples/pipeline")

# A benchmark, which no test runs.
add_executable(pack_bench "${PROJECT_SOURCE_DIR}/bench/pack.c")
target_link_libraries(pack_bench PRIVATE ucc::ucc)

set(hosts "${CMAKE_CURRENT_SOURCE_DIR}/../hosts")
get_directory_property(system_version DIRECTORY "${hosts}" DEFINITION system_version)

# plan_test(<name> <placement> [<X=y>...] <command>...), where <placement> has each rank's host as
# a digit. Hosts other than 0 are made of namespaces.
function(plan_test name placement)
  string(LENGTH ${placement} ranks)
  set(test plan.${name}.${placement})
  set(launch "${UCC_RUN}" --timeout 200 -n ${ranks})
  if(placement MATCHES "^0+$")
    add_test(NAME ${test} COMMAND ${launch} env UCX_NET_DEVICES=lo UCC_CONFIG_FILE= ${ARGN})
  elseif(system_version)
    add_test(NAME ${test} COMMAND "${hosts}/network" 2 ${launch} "${hosts}/enter" ${placement}
      env UCC_CONFIG_FILE= ${ARGN})
  else()
    add_test(NAME ${test} COMMAND sh -c "echo 'skipped: no system UCX was found'; exit 77")
  endif()
  set_tests_properties(${test} PROPERTIES SKIP_RETURN_CODE 77 LABELS plan TIMEOUT 220)
endfunction()

plan_test(packing 0 $<TARGET_FILE:packing_ours>)
plan_test(splitting 0 $<TARGET_FILE:splitting_ours>)
foreach(placement 0 0000)
  plan_test(dealing ${placement} $<TARGET_FILE:dealing_ours>)
endforeach()

plan_test(placing 0101 $<TARGET_FILE:placing_ours> 0101 1:0 2:0 4:1)
# Four replayed hosts. In their own order, pipelines of three would cross three times.
foreach(reordering y n)
  plan_test(placing.reordering_${reordering} 000000 UCC_TL_UCP_RANKS_REORDERING=${reordering}
    "UCC_TOPO_REPLAY_FILE=${CMAKE_CURRENT_SOURCE_DIR}/uneven.topology"
    $<TARGET_FILE:placing_ours> 012323 2:1 3:2 6:3)
endforeach()

plan_test(example 0 $<TARGET_FILE:pipeline> 1)
plan_test(example 000000 $<TARGET_FILE:pipeline> 3)
# One pipeline crosses hosts, and so does the scatter.
plan_test(example 0111 $<TARGET_FILE:pipeline>)
