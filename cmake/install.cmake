# libucc's layout. It is lib/ on every system, where clients' configure scripts look, and no
# installed file names the prefix, so the installation can be moved.

include(CMakePackageConfigHelpers)

set(package "${PROJECT_BINARY_DIR}/package")
write_basic_package_version_file("${package}/ucc-config-version.cmake"
  COMPATIBILITY AnyNewerVersion)

install(PROGRAMS "${UCC_LIBRARY}.0.0" DESTINATION lib)
install(FILES "${PROJECT_BINARY_DIR}/lib/libucc.a" DESTINATION lib OPTIONAL)
install(FILES "${UCC_LIBRARY}" "${PROJECT_BINARY_DIR}/lib/libucc.so" DESTINATION lib)
install(PROGRAMS "${UCC_MPI_LAYER}" DESTINATION lib)
install(FILES "${PROJECT_BINARY_DIR}/lib/libucc_mpi.so" DESTINATION lib)
install(PROGRAMS ${UCC_PROGRAMS} DESTINATION bin)
install(DIRECTORY include/ucc DESTINATION include)
install(FILES cmake/ucc-config.cmake cmake/ucc-mpi.cmake "${package}/ucc-config-version.cmake"
  DESTINATION lib/cmake/ucc)
install(FILES LICENSE DESTINATION share/doc/ucc-rs)

# These are filled in where they land, as only the build tells what libucc.a needs.
install(FILES cmake/ucc.pc.in DESTINATION lib/pkgconfig RENAME ucc.pc)
install(FILES cmake/ucc-mpi.pc.in DESTINATION lib/pkgconfig RENAME ucc-mpi.pc)
install(FILES cmake/ucc-targets.cmake.in DESTINATION lib/cmake/ucc RENAME ucc-targets.cmake)
configure_file(cmake/finish-install.cmake.in "${package}/finish-install.cmake" @ONLY)
install(SCRIPT "${package}/finish-install.cmake")
