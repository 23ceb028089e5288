"""The installed wheel: what it holds, what it needs and what it exports."""

import os
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
WHEEL = metadata.distribution("ucc-rs")
FILES = {str(file) for file in WHEEL.files}
EXTENSION = WHEEL.locate_file("ucc_rs/_core.abi3.so")


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def test_one_wheel_serves_every_python():
    assert re.findall(r"^Tag: (\w+-\w+)-", WHEEL.read_text("WHEEL"), re.MULTILINE) == ["cp310-abi3"]


def test_it_has_the_sources_and_stubs_and_nothing_else():
    python = ROOT / "python"
    sources = {str(file.relative_to(python)) for file in python.glob("ucc_rs/**/*.py*") if file.suffix != ".pyc"}
    installed = {file for file in FILES if ".dist-info/" not in file and not file.endswith(".pyc")}
    assert installed == sources | {"ucc_rs/py.typed", "ucc_rs/_core.pyi", "ucc_rs/_core.abi3.so"}


def test_it_has_the_licence_of_each_crate():
    licences = {match[1] for file in FILES if (match := re.search(r"\.dist-info/licenses/([^/]+)", file))}
    crates = {line.split()[0] for line in WHEEL.read_text("licenses/crates").splitlines()}
    assert crates >= {"pyo3", "hwloc2"}
    assert licences >= crates | {"ucc-rs"}


def test_it_needs_only_the_c_library_and_has_hwlocs_licence():
    if not Path(output("pkg-config", "--variable=libdir", "hwloc").strip(), "libhwloc.a").exists():
        pytest.skip("the system has no libhwloc.a")
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", output("readelf", "--dynamic", EXTENSION))
    assert needed and [it for it in needed if not re.match(r"lib(c|m|dl|rt|pthread|gcc_s)\.so|ld-linux", it)] == []
    assert "Redistribution" in WHEEL.read_text("licenses/hwloc")


def test_it_shares_no_symbol_with_another_libucc_or_hwloc():
    symbols = [line.split()[:2] for line in output("nm", "--dynamic", "--portability", EXTENSION).splitlines()]
    assert [name for name, kind in symbols if kind not in "Uwv"] == ["PyInit__core"]
    assert [name for name, _ in symbols if name.startswith("ucc")] == []


def test_it_needs_no_other_package(tmp_path):
    assert [it for it in WHEEL.requires or [] if "extra ==" not in it] == []
    (tmp_path / "ucc_rs").symlink_to(EXTENSION.parent)
    program = "import ucc_rs; print(len(ucc_rs.pack_sequences([3, 5, 4, 4], 8)))"
    assert output(sys.executable, "-S", "-c", program, cwd=tmp_path, env={}) == "2\n"


def test_a_build_without_hwloc_names_the_package(tmp_path):
    # The check comes before any use of maturin, which only pip's build environment has.
    (tmp_path / "maturin.py").touch()
    variables = {
        "PYTHONPATH": f"{tmp_path}:{ROOT}/packaging",
        "PKG_CONFIG_LIBDIR": str(tmp_path),
        "PKG_CONFIG_PATH": "",
    }
    command = [sys.executable, "-c", "import wheel_backend; wheel_backend.build_wheel('.')"]
    build = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, check=False)
    assert build.returncode == 1 and b"apt install pkg-config libhwloc-dev" in build.stderr
    assert not (ROOT / "packaging" / "__pycache__").exists()
