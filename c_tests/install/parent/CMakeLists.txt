# A project that fetches ucc-rs from the git repository at UCC_URL.
cmake_minimum_required(VERSION 3.20)
project(parent LANGUAGES C)
enable_testing()

include(FetchContent)
FetchContent_Declare(ucc GIT_REPOSITORY "${UCC_URL}" GIT_TAG main)
FetchContent_MakeAvailable(ucc)

add_executable(by_target ../consumer/main.c)
target_link_libraries(by_target ucc::ucc ${CMAKE_DL_LIBS})

add_executable(by_layer ../consumer/main.c)
target_link_libraries(by_layer ucc::mpi ${CMAKE_DL_LIBS})

add_executable(by_static_target ../consumer/main.c)
target_link_libraries(by_static_target ucc::static)
