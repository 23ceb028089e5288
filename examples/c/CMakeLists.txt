# cmake -S . -B build -DCMAKE_PREFIX_PATH=<where ucc-rs is installed> && cmake --build build
cmake_minimum_required(VERSION 3.20)
project(allreduce LANGUAGES C)

find_package(UCC 1.8 REQUIRED)

add_executable(allreduce allreduce.c)
target_link_libraries(allreduce PRIVATE ucc::ucc)
