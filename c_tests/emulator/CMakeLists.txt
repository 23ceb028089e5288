# Stand-ins for NVIDIA's libcuda.so.1 and libnccl.so.2, for tests only: see README.md.
# A test links `emu_cuda` or `emu_nccl`, or has UCC_EMULATOR_DIR on its LD_LIBRARY_PATH.

enable_language(CXX)
find_package(Threads REQUIRED)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

set(UCC_NVIDIA_PREFIX "" CACHE PATH "A conda prefix with CUDA 12's headers and NCCL, for tests")
set(UCC_EMULATOR_DIR "${CMAKE_CURRENT_BINARY_DIR}/lib" CACHE INTERNAL "")

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${UCC_EMULATOR_DIR}")
add_compile_options(-O1 -g1 -Wall -Wextra -Werror -ffp-contract=off)
include_directories(.)

function(add_emulator name version)
  add_library(emu_${name} SHARED ${ARGN})
  # Their files have the same heavy headers, so that one unit builds several times quicker.
  set_target_properties(emu_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version}
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(emu_${name} INTERFACE .)
  target_link_libraries(emu_${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  # Streams are threads, whose code must outlast a dlclose.
  target_link_options(emu_${name} PRIVATE LINKER:-z,nodelete LINKER:-z,defs)
endfunction()

add_emulator(cuda 1 cuda/allocate.cpp cuda/context.cpp cuda/copy.cpp cuda/driver.cpp cuda/event.cpp
  cuda/graph.cpp cuda/ipc.cpp cuda/library.cpp cuda/memory.cpp cuda/module.cpp
  cuda/pointer.cpp cuda/stream.cpp cuda/value.cpp cuda/virtual.cpp cuda/wait.cpp)

add_emulator(nccl 2 nccl/communicator.cpp nccl/connect.cpp nccl/exchange.cpp nccl/group.cpp
  nccl/kernel.cpp nccl/order.cpp nccl/reduce.cpp nccl/stall.cpp)
target_link_libraries(emu_nccl PUBLIC emu_cuda)

set(translator "${CMAKE_CURRENT_SOURCE_DIR}/kernels/translate.py")
set(our_ptx "${PROJECT_SOURCE_DIR}/src/cuda/kernels.ptx")

function(add_translated_kernels name ptx)
  add_custom_command(OUTPUT ${name}.cpp DEPENDS "${translator}" "${ptx}" VERBATIM
    COMMAND Python3::Interpreter "${translator}" "${ptx}" ${name}.cpp)
  add_library(${name} MODULE ${name}.cpp)
  # PTX declares more registers than it uses, and its arithmetic wraps.
  target_compile_options(${name} PRIVATE -fwrapv -fno-strict-aliasing -Wno-overflow -Wno-unused
    -Wno-unused-parameter)
  target_link_options(${name} PRIVATE LINKER:-z,defs)
endfunction()

add_translated_kernels(emu_kernels "${our_ptx}")
add_dependencies(emu_cuda emu_kernels)

function(add_emulator_test name)
  add_test(NAME emulator.${name} COMMAND ${ARGN})
  set_tests_properties(emulator.${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS cuda TIMEOUT 120)
endfunction()

foreach(api cuda nccl)
  add_emulator_test(${api}_against_nvidia "${CMAKE_CURRENT_SOURCE_DIR}/checks/against_nvidia" ${api}
    $<TARGET_FILE:emu_${api}> "${UCC_NVIDIA_PREFIX}")
endforeach()

foreach(subject memory stream blocking graph kernel nccl)
  add_executable(emu_${subject}_rules checks/rule.c checks/${subject}_rules.c)
  target_compile_definitions(emu_${subject}_rules PRIVATE _GNU_SOURCE)
  target_compile_options(emu_${subject}_rules PRIVATE -Wno-missing-field-initializers)
  target_link_libraries(emu_${subject}_rules PRIVATE emu_nccl Threads::Threads)
  # Unlike a RUNPATH, an RPATH comes before any real driver on LD_LIBRARY_PATH.
  target_link_options(emu_${subject}_rules PRIVATE LINKER:--disable-new-dtags)
  add_emulator_test(${subject}_rules emu_${subject}_rules)
endforeach()

set(checks "${CMAKE_CURRENT_SOURCE_DIR}/checks")
set(mutant_ptx "${CMAKE_CURRENT_BINARY_DIR}/mutant.ptx")
add_custom_command(OUTPUT "${mutant_ptx}" DEPENDS checks/mutate.sed "${our_ptx}" VERBATIM
  COMMAND sed -E -n -f "${checks}/mutate.sed" "${our_ptx}" > "${mutant_ptx}")

# Builds kernels for kernel_rules.c, which finds them by the macros KIND_PTX and KIND_KERNELS.
function(add_check_kernels kind ptx)
  add_translated_kernels(emu_${kind}_kernels "${ptx}")
  add_dependencies(emu_kernel_rules emu_${kind}_kernels)
  string(TOUPPER ${kind} KIND)
  target_compile_definitions(emu_kernel_rules PRIVATE "${KIND}_PTX=\"${ptx}\""
    "${KIND}_KERNELS=\"$<TARGET_FILE:emu_${kind}_kernels>\"")
endfunction()

add_check_kernels(faulty "${checks}/faulty_kernels.ptx")
add_check_kernels(edge "${checks}/edge_kernels.ptx")
add_check_kernels(mutant "${mutant_ptx}")
target_compile_definitions(emu_kernel_rules PRIVATE "OUR_PTX=\"${our_ptx}\"")
target_link_libraries(emu_kernel_rules PRIVATE m)
add_emulator_test(unknown_ptx "${checks}/unknown_ptx" "${Python3_EXECUTABLE}" "${translator}")
