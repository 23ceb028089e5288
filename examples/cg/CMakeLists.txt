# cmake -S . -B build -DCMAKE_PREFIX_PATH=<where ucc-rs is installed> && cmake --build build
cmake_minimum_required(VERSION 3.20)
project(cg LANGUAGES C)

find_package(UCC 1.8 REQUIRED)
find_package(MPI REQUIRED COMPONENTS C)

add_executable(cg cg.c)
# The MPI's folder may hold another libucc, so ours comes first on the program's search path.
target_link_options(cg PRIVATE "LINKER:-rpath,$<TARGET_FILE_DIR:ucc::ucc>")
target_link_libraries(cg PRIVATE ucc::ucc MPI::MPI_C m)
