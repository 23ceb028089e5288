# A project that fetches ucc-rs by the manual's lines, which are in the file FETCH.
cmake_minimum_required(VERSION 3.20)
project(parent LANGUAGES C)
enable_testing()

add_executable(program ../consumer/main.c)
include("${FETCH}")
target_link_libraries(program ${CMAKE_DL_LIBS})

add_executable(by_layer ../consumer/main.c)
target_link_libraries(by_layer ucc::mpi ${CMAKE_DL_LIBS})

add_executable(by_static_target ../consumer/main.c)
target_link_libraries(by_static_target ucc::static)
