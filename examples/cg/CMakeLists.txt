# cmake -S . -B build -DCMAKE_PREFIX_PATH=<where ucc-rs is installed> && cmake --build build
cmake_minimum_required(VERSION 3.20)
project(cg LANGUAGES C)

find_package(UCC 1.8 REQUIRED)
find_package(MPI REQUIRED COMPONENTS C)

add_executable(cg cg.c)
# The MPI's folder may hold another libucc. Ours goes first, and as an RPATH, because mpirun may
# put that folder on the LD_LIBRARY_PATH of other hosts.
target_link_options(cg PRIVATE "LINKER:--disable-new-dtags,-rpath,$<TARGET_FILE_DIR:ucc::ucc>")
target_link_libraries(cg PRIVATE ucc::ucc MPI::MPI_C m)
