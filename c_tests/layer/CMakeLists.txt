# The PMPI layer under five MPIs, on hosts made of namespaces: `ctest -L layer`.

set(UCC_MPICH_5_PREFIX "" CACHE PATH "A conda prefix with MPICH 5, for tests")
set(UCC_MPI4PY_PATH "" CACHE PATH "A folder with mpi4py, for tests")
set(here "${CMAKE_CURRENT_SOURCE_DIR}")
get_directory_property(c_options COMPILE_OPTIONS)
set_property(DIRECTORY PROPERTY COMPILE_OPTIONS "$<$<COMPILE_LANGUAGE:C>:${c_options}>")

# add_mpi(<name> <launcher> INCLUDE <folder>... C <library> FORTRAN <library>... [DEFINE <macro>]
#         [MEND <object library that stands before its UCX>...])
#
# Builds the C programs for an MPI, as <program>_<name>, if it is there.
function(add_mpi mpi launcher)
  cmake_parse_arguments(PARSE_ARGV 2 its "" "C;DEFINE" "INCLUDE;FORTRAN;MEND")
  if(NOT EXISTS "${launcher}" OR NOT EXISTS "${its_C}")
    return()
  endif()
  set(${mpi}_launcher "${launcher}" PARENT_SCOPE)

  add_library(${mpi} INTERFACE)
  target_include_directories(${mpi} SYSTEM INTERFACE ${its_INCLUDE})
  target_compile_definitions(${mpi} INTERFACE ${its_DEFINE})
  target_link_libraries(${mpi} INTERFACE "${its_C}")
  foreach(objects IN LISTS its_MEND)
    target_sources(${mpi} INTERFACE $<TARGET_OBJECTS:${objects}>)
  endforeach()
  add_library(${mpi}_bindings INTERFACE)
  target_link_libraries(${mpi}_bindings INTERFACE ${its_FORTRAN} ${mpi})

  add_library(job_${mpi} STATIC job.c elements.c $<TARGET_OBJECTS:check>)
  target_link_libraries(job_${mpi} PUBLIC ${mpi})
  add_executable(random_${mpi} random/buffer.c random/call.c random/comms.c random/main.c
    random/memory.c random/types.c)
  target_link_libraries(random_${mpi} PRIVATE job_${mpi})
  foreach(program cut_off errors examined features operations quits sums)
    add_executable(${program}_${mpi} ${program}.c)
    target_link_libraries(${program}_${mpi} PRIVATE job_${mpi})
  endforeach()
  target_link_libraries(examined_${mpi} PRIVATE examine)
endfunction()

add_library(yield OBJECT yield.c)
add_library(disconnect OBJECT disconnect.c)
set_target_properties(yield disconnect PROPERTIES POSITION_INDEPENDENT_CODE ON)

# Debian's are named by their own files, as `mpicc` is whichever was installed last.
set(lib /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
set(open_mpi_fortran libmpi_usempif08.so libmpi_usempi_ignore_tkr.so libmpi_mpifh.so)
list(TRANSFORM open_mpi_fortran PREPEND ${lib}/openmpi/lib/ OUTPUT_VARIABLE fortran)
add_mpi(debian_openmpi /usr/bin/mpiexec.openmpi C ${lib}/openmpi/lib/libmpi.so FORTRAN ${fortran}
  INCLUDE ${lib}/openmpi/include ${lib}/fortran/gfortran-mod-15/openmpi)
add_mpi(debian_mpich /usr/bin/mpiexec.mpich C ${lib}/libmpich.so FORTRAN ${lib}/libmpichfort.so
  INCLUDE /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}/mpich MEND yield disconnect)

set(prefix "${UCC_PEERS_PREFIX}")
if(prefix)
  list(TRANSFORM open_mpi_fortran PREPEND "${prefix}/lib/" OUTPUT_VARIABLE fortran)
  add_mpi(openmpi5 "${prefix}/bin/mpiexec" C "${prefix}/lib/libmpi.so" FORTRAN ${fortran}
    INCLUDE "${prefix}/include")
endif()
set(prefix "${UCC_MPICH_5_PREFIX}")
if(prefix)
  add_mpi(mpich5 "${prefix}/bin/mpiexec" C "${prefix}/lib/libmpi.so"
    FORTRAN "${prefix}/lib/libmpifort.so" INCLUDE "${prefix}/include" MEND yield)
  add_mpi(mpich5_abi "${prefix}/bin/mpiexec" C "${prefix}/lib/libmpi_abi.so" DEFINE MPI_ABI
    INCLUDE "${prefix}/include" MEND yield)
endif()

set(mpis debian_openmpi debian_mpich openmpi5 mpich5 mpich5_abi)

# layer_test(<name> ON <mpi>... [HOSTS <n>] [RANKS <n>] [ENV <X=y>...] [CHECK <option of job>...]
#            RUN <program> <arg>...)
#
# In RUN, @ stands for the MPI's name. The programs that are built here are in the tests' folder.
function(layer_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "HOSTS;RANKS" "ON;ENV;CHECK;RUN")
  if(NOT test_HOSTS)
    set(test_HOSTS 1)
  endif()
  if(NOT test_RANKS)
    set(test_RANKS 3)
  endif()
  foreach(mpi IN LISTS test_ON)
    string(REPLACE @ ${mpi} run "${test_RUN}")
    add_layer_test(${mpi} ${name} ${test_HOSTS} ${test_ENV}
      "${here}/job" ${test_CHECK} "${${mpi}_launcher}" ${test_RANKS} ${run})
  endforeach()
endfunction()

function(add_layer_test mpi name hosts)
  set(name layer.${mpi}.${name})
  if(TARGET ${mpi})
    add_test(NAME ${name} COMMAND "${here}/../hosts/network" ${hosts} env "UCC_RUN=${UCC_RUN}" ${ARGN})
  else()
    add_skipped_test(${name} "there is no ${mpi}, which scripts/test installs")
  endif()
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS layer TIMEOUT 220)
endfunction()

set(seed 0)
foreach(mpi IN LISTS mpis)
  math(EXPR seed "${seed} + 10")
  layer_test(difference ON ${mpi} CHECK --compare RUN ./random_@ ${seed}0 400)
  layer_test(difference.hosts ON ${mpi} HOSTS 2 CHECK --compare RUN ./random_@ ${seed}1 200)
  layer_test(bold ON ${mpi} RANKS 4 RUN ./random_@ ${seed}2 600 bold)
  layer_test(bold.hosts ON ${mpi} HOSTS 2 RANKS 5 RUN ./random_@ ${seed}3 250 bold threaded)
  add_layer_test(${mpi} missing 2 "${here}/missing" "${${mpi}_launcher}" ./sums_${mpi})
endforeach()
foreach(mpi debian_openmpi openmpi5)
  add_layer_test(${mpi} quitting 1 "${here}/quitting" "${here}/launch" "${${mpi}_launcher}" 2 ./quits_${mpi})
endforeach()
add_peer_test(mpi.quitting mpi "${here}/quitting"
  "${here}/../mpi/run" "${UCC_PEERS_PREFIX}" "${UCC_LIBRARY}" 2 ./quits_openmpi5)
# MPICH 4.0 hangs in its own MPI_Finalize when it serves two hosts.
foreach(mpi debian_openmpi mpich5)
  add_layer_test(${mpi} bad_setting 2 "${here}/bad_setting" "${${mpi}_launcher}" ./sums_${mpi})
endforeach()
layer_test(cut_off ON openmpi5 debian_mpich HOSTS 2 RANKS 2 ENV UCC_HOST_TIMEOUT=1.5 UCC_GRACE_TIME=0
  CHECK --says "is cut off" RUN ./cut_off_@)
layer_test(bold.pair ON debian_openmpi mpich5 RANKS 2 RUN ./random_@ 1 1000 bold)

set(emulated env "LD_LIBRARY_PATH=${UCC_EMULATOR_DIR}" EMU_CUDA_DELAY_US=20)
layer_test(device ON debian_openmpi debian_mpich RUN ${emulated} ./random_@ 2 300 bold device)
layer_test(device.hosts ON debian_openmpi debian_mpich HOSTS 2 RUN ${emulated} ./random_@ 3 150 bold device)

foreach(mpi debian_openmpi debian_mpich)
  add_layer_test(${mpi} examined 1 "${here}/launch" "${${mpi}_launcher}" 3
    env "UCC_TEST_INFO=${PROJECT_BINARY_DIR}/bin/ucc_info" ./examined_${mpi})
endforeach()

layer_test(operations ON ${mpis} RUN ./operations_@)
layer_test(errors ON ${mpis} CHECK --compare RUN ./errors_@)

foreach(test threads other_calls files_and_memory)
  layer_test(${test} ON ${mpis} RUN ./features_@ ${test})
endforeach()
layer_test(threads.hosts ON debian_openmpi mpich5 HOSTS 2 RUN ./features_@ threads)
foreach(test session_beside_world session_alone)
  layer_test(${test} ON debian_mpich openmpi5 mpich5 mpich5_abi RUN ./features_@ ${test})
endforeach()
# Debian's MPICH cannot spawn.
layer_test(spawn ON debian_openmpi openmpi5 mpich5 mpich5_abi RANKS 2 RUN ./features_@ spawn)
# With a dead rank, Open MPI itself hangs in half of its final barriers.
layer_test(ulfm ON openmpi5 RUN --with-ft ulfm --mca async_mpi_finalize 1 ./features_@ ulfm)

# The layer's table of constants, against each MPI's header.
add_custom_command(OUTPUT constants.inc
  COMMAND awk -f "${here}/constants.awk" "${PROJECT_SOURCE_DIR}/src/mpi/abi.rs" > constants.inc
  DEPENDS constants.awk "${PROJECT_SOURCE_DIR}/src/mpi/abi.rs" VERBATIM)
add_custom_target(layer_constants DEPENDS constants.inc)
foreach(mpi IN LISTS mpis)
  if(TARGET ${mpi})
    add_executable(constants_${mpi} constants.c)
    target_include_directories(constants_${mpi} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
    target_link_libraries(constants_${mpi} PRIVATE ${mpi})
    add_dependencies(constants_${mpi} layer_constants)
  endif()
  add_layer_test(${mpi} constants 1 ./constants_${mpi})
endforeach()

if(TARGET debian_openmpi)
  add_executable(narrowed narrowed.c)
  target_link_libraries(narrowed PRIVATE debian_openmpi)
endif()
add_layer_test(debian_openmpi narrowed 1 "${here}/launch" "${debian_openmpi_launcher}" 3 ./narrowed)

# The ways in which the layer, a PMPI tool and ASan get into a program.
foreach(mpi debian_openmpi debian_mpich)
  if(TARGET ${mpi})
    add_library(tool_${mpi} SHARED tool.c)
    target_link_libraries(tool_${mpi} PRIVATE ${mpi})
    foreach(variant with_tool with_tool_library with_layer with_asan)
      add_executable(${variant}_${mpi} sums.c)
    endforeach()
    target_sources(with_tool_${mpi} PRIVATE tool.c)
    target_link_libraries(with_tool_library_${mpi} PRIVATE tool_${mpi})
    target_link_libraries(with_layer_${mpi} PRIVATE "-L${PROJECT_BINARY_DIR}/lib" -lucc_mpi
      "-Wl,-rpath,${PROJECT_BINARY_DIR}/lib")
    add_dependencies(with_layer_${mpi} ucc_cargo)
    target_compile_options(with_asan_${mpi} PRIVATE -fsanitize=address)
    target_link_options(with_asan_${mpi} PRIVATE -fsanitize=address)
    foreach(variant with_tool with_tool_library with_layer with_asan)
      target_link_libraries(${variant}_${mpi} PRIVATE job_${mpi})
    endforeach()
  endif()
endforeach()
set(on ON debian_openmpi debian_mpich RANKS 2)
set(counted CHECK --says "the tool saw 1 MPI_Init, 5 MPI_Allreduce and 0 others")
set(tool "${CMAKE_CURRENT_BINARY_DIR}/libtool_@.so")
layer_test(tool.in_program ${on} ${counted} RUN ./with_tool_@)
layer_test(tool.as_library ${on} ${counted} RUN ./with_tool_library_@)
layer_test(tool.before ${on} ${counted} RUN env "LD_PRELOAD=${tool}:${UCC_MPI_LAYER}" ./sums_@)
layer_test(tool.after ${on} ${counted} RUN env "LD_PRELOAD=${UCC_MPI_LAYER}:${tool}" ./sums_@)
layer_test(linked ${on} ENV UCC_RUN= RUN ./with_layer_@)
# The MPIs leak.
layer_test(asan ${on} ENV ASAN_OPTIONS=detect_leaks=0 RUN ./with_asan_@)

# mpi4py's wheel loads whichever MPI the loader finds.
foreach(mpi debian_openmpi mpich5)
  if(NOT EXISTS "${UCC_MPI4PY_PATH}/mpi4py")
    add_skipped_test(layer.${mpi}.mpi4py "UCC_MPI4PY_PATH names no folder with mpi4py")
    continue()
  endif()
  set(library_path "")
  if(mpi STREQUAL mpich5)
    set(library_path "LD_LIBRARY_PATH=${UCC_MPICH_5_PREFIX}/lib" MPI4PY_MPIABI=mpich)
  endif()
  layer_test(mpi4py ON ${mpi} RANKS 2
    RUN env "PYTHONPATH=${UCC_MPI4PY_PATH}" ${library_path} python3 "${here}/with_mpi4py.py")
endforeach()

# fortran_test(<binding> <mpi>...)
function(fortran_test binding)
  foreach(mpi IN LISTS ARGN)
    if(NOT fortran_is_tested)
      add_skipped_test(layer.${mpi}.${binding} "there is no gfortran")
      continue()
    endif()
    if(TARGET ${mpi})
      add_executable(${binding}_${mpi} bindings.F90)
      string(TOUPPER ${binding} macro)
      target_compile_definitions(${binding}_${mpi} PRIVATE ${macro}
        HOOK=$<NOT:$<STREQUAL:${mpi},debian_mpich>>)
      # mpif.h declares no interfaces, so each buffer's type contradicts the one before.
      target_compile_options(${binding}_${mpi} PRIVATE -fallow-argument-mismatch -w)
      target_link_libraries(${binding}_${mpi} PRIVATE ${mpi}_bindings)
    endif()
    layer_test(${binding} ON ${mpi} RUN ./${binding}_@)
  endforeach()
endfunction()

# Only gfortran 15 can read the modules of MPICH 5.
fortran_test(mpif_h debian_openmpi debian_mpich openmpi5 mpich5)
fortran_test(use_mpi debian_openmpi debian_mpich openmpi5)
fortran_test(use_mpi_f08 debian_openmpi debian_mpich openmpi5)
