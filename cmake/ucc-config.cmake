# find_package(UCC) gives the targets ucc::ucc and ucc::mpi, UCC_INCLUDE_DIRS and UCC_LIBRARIES.
# A project that has enabled Fortran also gets ucc::fortran and ucc::fortran_mpi.

include("${CMAKE_CURRENT_LIST_DIR}/ucc-targets.cmake")

get_target_property(UCC_INCLUDE_DIRS ucc::ucc INTERFACE_INCLUDE_DIRECTORIES)
get_target_property(UCC_LIBRARIES ucc::ucc IMPORTED_LOCATION)

include("${CMAKE_CURRENT_LIST_DIR}/ucc-fortran.cmake")
_ucc_add_fortran("${UCC_INCLUDE_DIRS}/../share/ucc/fortran")
