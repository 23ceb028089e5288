# Stand-ins for NVIDIA's libcuda.so.1 and libnccl.so.2, for tests only: see README.md.
# A test links `emu_cuda` or `emu_nccl`, or has UCC_EMULATOR_DIR on its LD_LIBRARY_PATH.

enable_language(CXX)
find_package(Threads REQUIRED)

set(UCC_NVIDIA_PREFIX "" CACHE PATH "A conda prefix with CUDA 12.0's headers and NCCL, for tests")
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
  cuda/ipc.cpp cuda/memory.cpp cuda/module.cpp cuda/pointer.cpp cuda/stream.cpp)

add_library(emu_grid OBJECT kernels/grid.cpp)
set_target_properties(emu_grid PROPERTIES POSITION_INDEPENDENT_CODE ON)

function(add_host_kernels name source)
  add_library(${name} MODULE "${source}" $<TARGET_OBJECTS:emu_grid>)
  set_source_files_properties("${source}" PROPERTIES LANGUAGE CXX)
  target_compile_options(${name} PRIVATE -include kernels/shim.h -fno-strict-aliasing
    -fsanitize=alignment -fno-sanitize-recover=alignment)
  target_link_options(${name} PRIVATE LINKER:-z,defs)
endfunction()

if(EXISTS "${PROJECT_SOURCE_DIR}/src/cuda/kernels.cu")
  add_host_kernels(emu_kernels "${PROJECT_SOURCE_DIR}/src/cuda/kernels.cu")
  add_dependencies(emu_cuda emu_kernels)
endif()
