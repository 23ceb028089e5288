# All the C examples. Each folder is also a project of its own; cuda borrows c/job.h.
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=<where ucc-rs is installed> && cmake --build build
cmake_minimum_required(VERSION 3.20)
project(ucc_examples LANGUAGES C)

add_subdirectory(c)
add_subdirectory(pipeline)

find_package(MPI COMPONENTS C)
if(MPI_FOUND)
  add_subdirectory(cg)
else()
  message(STATUS "Leaving out cg, which needs MPI")
endif()

find_path(CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_INCLUDE_DIR)
  add_subdirectory(cuda)
else()
  message(STATUS "Leaving out cuda, which needs a CUDA toolkit: set CUDA_HOME")
endif()
