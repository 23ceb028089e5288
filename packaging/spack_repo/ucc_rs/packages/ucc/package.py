"""For Spack 1.0 or later. With libucc's name, it serves whatever depends on libucc."""

from pathlib import Path

from spack.package import depends_on, license, requires, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Ucc(CMakePackage):
    """ucc-rs, a drop-in libucc.so.1 in Rust."""

    # The checkout that this file lies in.
    git = Path(__file__).resolve().parents[5].as_uri()

    license("BSD-3-Clause")
    version("1.9.0", branch="main")
    requires("platform=linux")

    variant("ucx", default=True, description="Reach other hosts through UCX")

    depends_on("c", type="build")
    depends_on("cmake@3.20:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("rust@1.89:", type="build")
    depends_on("hwloc@2:")
    # It is opened at run time, through the library's run path.
    depends_on("ucx@1.13:", when="+ucx")

    def cmake_args(self) -> list[str]:
        """Builds the C libraries alone. Clients compile the Fortran module from its source."""
        return [self.define("BUILD_TESTING", False), self.define("UCC_FORTRAN", False)]
