# cpack makes a tarball and, where dpkg is, a .deb. Both are stripped, and carry the licences of
# all that is linked in.

# A package has the version of the release, not of the API.
file(STRINGS Cargo.toml release REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9][^\"]*" CPACK_PACKAGE_VERSION "${release}")

set(CPACK_GENERATOR TGZ)
find_program(UCC_DPKG_SHLIBDEPS dpkg-shlibdeps)
if(UCC_DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()

set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_FILE_NAME "ucc-rs-${CPACK_PACKAGE_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_CONTACT "The ucc-rs authors" CACHE STRING "The maintainer that a .deb names")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "drop-in libucc.so.1 for collective communication")
set(CPACK_PACKAGE_DESCRIPTION "\
Collectives over shared memory, UCX and NCCL, with the API and ABI of UCC 1.9.
This package has the libraries, the layer that serves an MPI's collectives, the
headers, and the programs ucc_info, ucc_run and ucc_perftest.")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_UCC_CARGO "${UCC_CARGO_PROGRAM}")
set(CPACK_PRE_BUILD_SCRIPTS "${PROJECT_SOURCE_DIR}/packaging/add-licenses.cmake")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# It is opened at run time, and only for the C API's peers on other hosts.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libucx0 (>= 1.13)")
# The loader would take another libucc.so.1 first, so this package stands in for theirs.
set(others libucc1 libucc-dev ucc)
list(JOIN others ", " CPACK_DEBIAN_PACKAGE_CONFLICTS)
list(JOIN others ", " CPACK_DEBIAN_PACKAGE_REPLACES)
list(TRANSFORM others APPEND " (= ${PROJECT_VERSION})")
list(JOIN others ", " CPACK_DEBIAN_PACKAGE_PROVIDES)
# What is built against us may use our extensions, and so depends on us.
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${PROJECT_SOURCE_DIR}/packaging/shlibs")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

include(CPack)
