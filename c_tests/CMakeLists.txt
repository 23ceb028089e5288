# Real multi-process programs, one per subject. Each is also linked to libucc 1.8: a test that
# passes there is right about the API. `ctest -L ours`, `-L libucc` and `-L mpi` select a part.

find_package(Threads REQUIRED)
set(CMAKE_C_STANDARD 11)
# Leaving out the trailing fields of an initialiser is how tests ask for defaults.
add_compile_options(-O1 -g -Wall -Wextra -Werror -Wno-missing-field-initializers)
add_compile_definitions(_GNU_SOURCE)
include_directories("${PROJECT_SOURCE_DIR}/include")
link_libraries(Threads::Threads m ${CMAKE_DL_LIBS})

add_library(check OBJECT harness/check.c)
add_library(harness STATIC $<TARGET_OBJECTS:check> harness/buffer.c harness/call.c harness/case.c
  harness/element.c harness/group.c harness/memory.c harness/world.c)

add_library(against_ours OBJECT harness/against_ours.c)
target_link_libraries(against_ours PUBLIC harness ucc::ucc)

if(UCC_PEERS_PREFIX)
  set(libucc "${UCC_PEERS_PREFIX}/lib/libucc.so.1")
  add_library(against_libucc OBJECT harness/against_libucc.c)
  target_compile_definitions(against_libucc PRIVATE "OUR_LIBRARY=\"${UCC_LIBRARY}\"")
  target_link_libraries(against_libucc PUBLIC harness "${libucc}")
  add_dependencies(against_libucc ucc_cargo)
endif()

# Adds a test that needs libucc 1.8 or Open MPI, and is skipped without them.
function(add_peer_test name label)
  if(UCC_PEERS_PREFIX)
    add_test(NAME ${name} COMMAND ${ARGN})
  else()
    add_test(NAME ${name} COMMAND sh -c
      "echo 'skipped: UCC_PEERS_PREFIX names no prefix with libucc 1.8 and Open MPI'; exit 77")
  endif()
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS ${label} TIMEOUT 220)
endfunction()

function(add_program program side)
  if(NOT TARGET ${program}_objects)
    add_library(${program}_objects OBJECT ${program}.c)
  endif()
  if(NOT TARGET ${program}_${side} AND TARGET against_${side})
    add_executable(${program}_${side})
    target_link_libraries(${program}_${side} PRIVATE ${program}_objects against_${side})
  endif()
endfunction()

# ranks_test(<program> [AS <variant>] RANKS <n>... [LIBUCC <n>...] [ENV <X=y>...] [ARGS <arg>...])
#
# Runs <program>.c on our library at each number of RANKS, and on libucc 1.8 at each of LIBUCC.
function(ranks_test program)
  cmake_parse_arguments(PARSE_ARGV 1 test "" AS "RANKS;LIBUCC;ENV;ARGS")
  string(JOIN . name ${program} ${test_AS})
  set(launch "${UCC_RUN}" --timeout 200 -n)
  set(env env UCX_NET_DEVICES=lo UCC_CONFIG_FILE= ${test_ENV})
  foreach(n IN LISTS test_RANKS)
    add_program(${program} ours)
    add_test(NAME ${name}.${n}
      COMMAND ${launch} ${n} ${env} $<TARGET_FILE:${program}_ours> ${test_ARGS})
    set_tests_properties(${name}.${n} PROPERTIES SKIP_RETURN_CODE 77 LABELS ours TIMEOUT 220)
  endforeach()
  foreach(n IN LISTS test_LIBUCC)
    add_program(${program} libucc)
    add_peer_test(libucc.${name}.${n} libucc
      ${launch} ${n} ${env} $<TARGET_FILE:${program}_libucc> ${test_ARGS})
  endforeach()
endfunction()

ranks_test(collectives RANKS 1 2 3 4 5 8 13 LIBUCC 2 3)
ranks_test(reductions RANKS 1 2 3 8 LIBUCC 2 3)
ranks_test(generic RANKS 1 2 5 LIBUCC 3)
ranks_test(algorithms RANKS 2 3 4 7 ARGS "${PROJECT_BINARY_DIR}/bin/ucc_info")
ranks_test(requests RANKS 1 2 5 LIBUCC 3)
ranks_test(matching RANKS 1 2 5 LIBUCC 3)
ranks_test(progress RANKS 2 3 5 LIBUCC 3)
ranks_test(exit RANKS 10)
ranks_test(threads RANKS 2 3 LIBUCC 2)
ranks_test(teams RANKS 1 2 3 6 LIBUCC 3)
ranks_test(contexts RANKS 2 5)
# libucc's ring allgatherv crashes in a context that has no OOB.
ranks_test(contexts LIBUCC 3 ENV UCC_TL_UCP_TUNE=allgatherv:@knomial)
ranks_test(setup RANKS 1 3 LIBUCC 2)
ranks_test(bad_input RANKS 2)
ranks_test(huge RANKS 2)
ranks_test(fast_path RANKS 2 3 ENV UCC_YIELD=n)
ranks_test(footprint RANKS 128)

ranks_test(summary RANKS 3)
foreach(mode quiet debug trace bad-level)
  ranks_test(logging AS ${mode} RANKS 2 LIBUCC 2 ARGS ${mode})
endforeach()

foreach(threshold 1k inf)
  set(variant AS single_copy_${threshold} ENV UCC_TL_SHM_SINGLE_COPY_THRESH=${threshold})
  ranks_test(collectives RANKS 2 3 ${variant})
  ranks_test(requests RANKS 3 ${variant})
  ranks_test(matching RANKS 3 ${variant})
  ranks_test(progress RANKS 3 ${variant})
  ranks_test(exit RANKS 10 ${variant})
endforeach()

ranks_test(zero_copy RANKS 2)
set(variant AS shared ENV UCC_TEST_MEMORY=shared)
ranks_test(collectives RANKS 2 3 ${variant})
ranks_test(generic RANKS 2 ${variant})
ranks_test(requests RANKS 3 ${variant})
ranks_test(exit RANKS 10 ${variant})

add_subdirectory(mpi)
include(fortran/setup.cmake)
add_subdirectory(from_mpi)
add_subdirectory(fortran)
add_subdirectory(hosts)
add_subdirectory(clients)
add_subdirectory(cuda)
add_subdirectory(faults)
add_subdirectory(direct)
add_subdirectory(plan)
