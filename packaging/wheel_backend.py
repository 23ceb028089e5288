"""The build backend that pip runs. It is maturin, and also:

- names what the machine lacks, before anything is compiled;
- builds outside the source tree, unless CARGO_TARGET_DIR says where;
- puts the licences of all that is linked in into the wheel.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import maturin

Settings = dict[str, Any] | None

# Importing this module has just cached its bytecode in the source tree.
shutil.rmtree(Path(__file__).with_name("__pycache__"), ignore_errors=True)
os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: Settings = None
) -> str:
    with _building():
        return str(maturin.prepare_metadata_for_build_wheel(metadata_directory, config_settings))


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    with _building() as scratch:
        name: str = maturin.build_wheel(str(scratch), config_settings, metadata_directory)
        wheel = [sys.executable, "-m", "wheel"]
        subprocess.run([*wheel, "unpack", scratch / name, "--dest", scratch / "files"], check=True)
        [metadata] = scratch.glob("files/*/*.dist-info")
        script = Path(__file__).with_name("licenses")
        subprocess.run(["bash", script, metadata / "licenses", "python/Cargo.toml"], check=True)
        subprocess.run([*wheel, "pack", metadata.parent, "--dest-dir", wheel_directory], check=True)
    return name


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    with _building():
        return str(maturin.build_editable(wheel_directory, config_settings, metadata_directory))


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    with _scratch():
        return str(maturin.build_sdist(sdist_directory, config_settings))


@contextlib.contextmanager
def _scratch() -> Iterator[Path]:
    """A temporary folder, which is also where Cargo builds. Each hook runs in a new process."""
    if not shutil.which("cargo"):
        sys.exit("ucc-rs: cargo is not on PATH: install Rust, for instance from https://rustup.rs")
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("CARGO_TARGET_DIR", f"{folder}/cargo")
        yield Path(folder)


@contextlib.contextmanager
def _building() -> Iterator[Path]:
    with _scratch() as folder:
        if not (_hwloc_folder() / "libhwloc.a").exists():
            print("ucc-rs: there is no libhwloc.a, so this wheel will need libhwloc.so")
            os.environ.setdefault("UCC_HWLOC_NOTICE", "")
        yield folder


def _hwloc_folder() -> Path:
    query = [os.environ.get("PKG_CONFIG", "pkg-config"), "--variable=libdir", "hwloc >= 2"]
    try:
        return Path(subprocess.check_output(query, text=True).strip())
    except (OSError, subprocess.CalledProcessError):
        sys.exit(
            "ucc-rs: building needs pkg-config, and hwloc 2 with its headers. Install them:\n"
            "  Debian, Ubuntu: apt install pkg-config libhwloc-dev\n"
            "  Fedora, RHEL:   dnf install pkgconf hwloc-devel\n"
            "  conda:          conda install -c conda-forge pkg-config libhwloc"
        )
