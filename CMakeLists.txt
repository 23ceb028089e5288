# Cargo compiles. CMake lays the results out as libucc's installation, and runs the tests.
cmake_minimum_required(VERSION 3.20)
# The version is that of the API, which is what find_package and pkg-config are asked about.
project(ucc-rs VERSION 1.8.0 LANGUAGES C)

set(UCC_CARGO_PROFILE release CACHE STRING "Cargo's profile: release, or dev for quick builds")
set(UCC_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where Cargo builds")
set(UCC_PEERS_PREFIX "" CACHE PATH "A conda prefix with libucc 1.8 and Open MPI, for tests")
option(BUILD_TESTING "Build the tests" ON)

include(cmake/cargo.cmake)
include(cmake/install.cmake)

if(BUILD_TESTING)
  enable_testing()
  include(cmake/tests.cmake)
  add_subdirectory(c_tests/abi)
  add_subdirectory(c_tests/install)
  add_subdirectory(c_tests/emulator)
  add_subdirectory(c_tests)
endif()
