# cmake -S . -B build -DCMAKE_PREFIX_PATH=<where ucc-rs is installed> && cmake --build build
cmake_minimum_required(VERSION 3.20)
project(ucc_fortran_examples LANGUAGES Fortran)

find_package(UCC REQUIRED)
add_executable(power power.f90)
target_link_libraries(power ucc::fortran)

find_package(MPI)
if(MPI_Fortran_HAVE_F08_MODULE)
  add_executable(pi pi.f90)
  # The MPI's folder may hold another libucc, so ours goes first, and as an RPATH.
  target_link_options(pi PRIVATE "LINKER:--disable-new-dtags,-rpath,$<TARGET_FILE_DIR:ucc::ucc>")
  target_link_libraries(pi ucc::fortran_mpi)
endif()
