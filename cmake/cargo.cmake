# Builds lib/ and bin/ in the build tree, and defines:
#   ucc::ucc       the library and its headers
#   ucc::static    the same as an archive
#   UCC_LIBRARY    the path of libucc.so.1
#   UCC_MPI_LAYER  the path of libucc_mpi.so.1
#   UCC_PROGRAMS   the paths of the programs, among them UCC_RUN
#   UCC_CARGO      the command that runs Cargo for this build tree

find_program(UCC_CARGO_PROGRAM NAMES ${CARGO} cargo
  HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin")
if(NOT UCC_CARGO_PROGRAM)
  message(FATAL_ERROR "cargo is not on PATH: install Rust, for instance from https://rustup.rs")
endif()
# Make names its job server to Cargo, but does not let it in.
set(UCC_CARGO "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS --unset=MFLAGS
  "CARGO_TARGET_DIR=${UCC_CARGO_TARGET_DIR}" "${UCC_CARGO_PROGRAM}")

string(REGEX REPLACE "^dev$" debug profile_folder "${UCC_CARGO_PROFILE}")
# conda's compilers name a target, which gets a folder of its own.
string(JOIN / cargo_out "${UCC_CARGO_TARGET_DIR}" $ENV{CARGO_BUILD_TARGET} "${profile_folder}")

set(lib "${PROJECT_BINARY_DIR}/lib")
set(bin "${PROJECT_BINARY_DIR}/bin")
file(MAKE_DIRECTORY "${lib}" "${bin}")
file(CREATE_LINK libucc.so.1.0.0 "${lib}/libucc.so.1" SYMBOLIC)
file(CREATE_LINK libucc.so.1 "${lib}/libucc.so" SYMBOLIC)
set(UCC_LIBRARY "${lib}/libucc.so.1")
file(CREATE_LINK libucc_mpi.so.1 "${lib}/libucc_mpi.so" SYMBOLIC)
set(UCC_MPI_LAYER "${lib}/libucc_mpi.so.1")
set(UCC_RUN "${bin}/ucc_run")

file(GLOB programs CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/src/bin" src/bin/ucc_*)
list(TRANSFORM programs REPLACE "\\.rs$" "")
list(TRANSFORM programs PREPEND "${cargo_out}/" OUTPUT_VARIABLE built_programs)
list(TRANSFORM programs PREPEND "${bin}/" OUTPUT_VARIABLE UCC_PROGRAMS)

# Only Cargo knows what is out of date, so it always runs. Copying only what changed keeps
# everything that depends on the library from being linked again.
#
# The programs and the MPI layer need a second compilation. Beside an rlib, whatever generic code can reach stays
# external, and the C libraries would be optimised less.
add_custom_target(ucc_cargo ALL
  COMMAND ${UCC_CARGO} rustc --locked --profile ${UCC_CARGO_PROFILE} --lib
    --crate-type cdylib,staticlib -- --cfg c_library -C link-arg=-Wl,-soname,libucc.so.1
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_out}/libucc.so" "${lib}/libucc.so.1.0.0"
  COMMAND "${CMAKE_COMMAND}" "-DRUST_ARCHIVE=${cargo_out}/libucc.a" "-DLIB=${lib}"
    "-DCC=${CMAKE_C_COMPILER}" "-DNM=${CMAKE_NM}" "-DOBJCOPY=${CMAKE_OBJCOPY}" "-DAR=${CMAKE_AR}"
    -P "${CMAKE_CURRENT_LIST_DIR}/archive.cmake"
  COMMAND ${UCC_CARGO} build --locked --profile ${UCC_CARGO_PROFILE} --bins
  COMMAND ${UCC_CARGO} rustc --locked --profile ${UCC_CARGO_PROFILE} --example ucc_mpi
    -- -C link-arg=-Wl,-soname,libucc_mpi.so.1
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_out}/examples/libucc_mpi.so" "${UCC_MPI_LAYER}"
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different ${built_programs} "${bin}"
  BYPRODUCTS "${lib}/libucc.so.1.0.0" "${lib}/libucc.a" "${UCC_MPI_LAYER}" ${UCC_PROGRAMS}
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  USES_TERMINAL VERBATIM)

add_library(ucc::ucc SHARED IMPORTED GLOBAL)
set_target_properties(ucc::ucc PROPERTIES
  IMPORTED_LOCATION "${lib}/libucc.so.1.0.0"
  IMPORTED_SONAME libucc.so.1
  INTERFACE_INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/include")
add_dependencies(ucc::ucc ucc_cargo)

# Only the build tells what the archive needs, so the linker reads that from a file.
add_library(ucc::static STATIC IMPORTED GLOBAL)
set_target_properties(ucc::static PROPERTIES
  IMPORTED_LOCATION "${lib}/libucc.a"
  INTERFACE_LINK_LIBRARIES "-Wl,@${lib}/libucc.a.needs"
  INTERFACE_INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/include")
add_dependencies(ucc::static ucc_cargo)
