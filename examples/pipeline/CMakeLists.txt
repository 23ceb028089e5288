cmake_minimum_required(VERSION 3.20)
project(pipeline LANGUAGES C)

if(NOT TARGET ucc::ucc)
  find_package(UCC 1.8 REQUIRED)
endif()

add_executable(pipeline main.c model.c)
target_link_libraries(pipeline PRIVATE ucc::ucc)
