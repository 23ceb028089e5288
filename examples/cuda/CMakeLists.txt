# cmake -S . -B build -DCMAKE_PREFIX_PATH=<where ucc-rs is installed> && cmake --build build
cmake_minimum_required(VERSION 3.20)
project(stream LANGUAGES C)

find_package(UCC 1.8 REQUIRED)

# Only the driver's API is used, so there is no need for nvcc, which FindCUDAToolkit insists on.
set(toolkit HINTS ENV CUDA_HOME PATHS /usr/local/cuda REQUIRED)
find_path(CUDA_INCLUDE_DIR cuda.h PATH_SUFFIXES include ${toolkit})
find_library(CUDA_DRIVER cuda PATH_SUFFIXES lib64/stubs lib/stubs ${toolkit})
get_filename_component(driver_folder "${CUDA_DRIVER}" DIRECTORY)

add_executable(stream stream.c)
target_include_directories(stream PRIVATE ../c)
target_include_directories(stream SYSTEM PRIVATE "${CUDA_INCLUDE_DIR}")
# With -L, the folder of a stub stays off the program's search path.
target_link_options(stream PRIVATE "-L${driver_folder}")
target_link_libraries(stream PRIVATE ucc::ucc cuda)
