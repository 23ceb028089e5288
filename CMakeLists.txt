# Cargo compiles. CMake lays the results out as libucc's installation, and runs the tests.
cmake_minimum_required(VERSION 3.20)
project(ucc-rs LANGUAGES C)
# The version of the API, which is what find_package and pkg-config are asked about. Given to
# project(), it would become the version of a parent project that has none.
set(PROJECT_VERSION 1.9.0)

# Inside another project, as with FetchContent, there are no tests and no packages.
string(COMPARE EQUAL "${PROJECT_SOURCE_DIR}" "${CMAKE_SOURCE_DIR}" top_level)

set(UCC_CARGO_PROFILE release CACHE STRING "Cargo's profile: release, or dev for quick builds")
set(UCC_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where Cargo builds")
option(UCC_INSTALL "Have cmake --install install ucc-rs" ${top_level})

include(cmake/cargo.cmake)
include(cmake/ucc-mpi.cmake)
_ucc_add_mpi("${UCC_MPI_LAYER}" "${PROJECT_SOURCE_DIR}/include" GLOBAL)
add_dependencies(ucc::mpi ucc_cargo)
if(UCC_INSTALL)
  include(cmake/install.cmake)
endif()
include(cmake/fortran.cmake)
if(NOT top_level)
  return()
endif()

include(cmake/cpack.cmake)

set(UCC_PEERS_PREFIX "" CACHE PATH "A conda prefix with libucc 1.8 and Open MPI, for tests")
option(BUILD_TESTING "Build the tests" ON)
# The published crate has none.
if(BUILD_TESTING AND EXISTS "${PROJECT_SOURCE_DIR}/c_tests")
  enable_testing()
  include(cmake/tests.cmake)
  add_subdirectory(c_tests/abi)
  add_subdirectory(c_tests/install)
  add_subdirectory(c_tests/emulator)
  add_subdirectory(c_tests)
endif()
