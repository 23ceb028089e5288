cmake_minimum_required(VERSION 3.20)
project(consumer LANGUAGES C CXX)

find_package(UCC 1.8 REQUIRED)
add_compile_options(-Wall -Wextra -Werror)
configure_file(main.c main.cpp COPYONLY)

add_executable(by_target main.c)
target_link_libraries(by_target ucc::ucc ${CMAKE_DL_LIBS})

add_executable(by_target_cxx main.cpp)
target_link_libraries(by_target_cxx ucc::ucc ${CMAKE_DL_LIBS})

add_executable(by_variables main.c)
target_include_directories(by_variables PRIVATE ${UCC_INCLUDE_DIRS})
target_link_libraries(by_variables ${UCC_LIBRARIES} ${CMAKE_DL_LIBS})

# The layer must win, though it is named last and nothing needs it then.
add_executable(by_layer main.c)
target_link_options(by_layer PRIVATE LINKER:--as-needed)
target_link_libraries(by_layer ucc::ucc ucc::mpi ${CMAKE_DL_LIBS})

add_executable(by_static_target main.c)
target_link_libraries(by_static_target ucc::static)
