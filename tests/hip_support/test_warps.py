"""Warp programs, renamed by the tables, run on a CPU double of HIP at both wavefront widths."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from ptxcore_hip.mappings import SUPPORT_HEADER, lookup, lookup_header

pytestmark = pytest.mark.ports
HERE = Path(__file__).parent
PROGRAMS = sorted((HERE / "programs").glob("*.cu"))


def renamed(source, find=lookup):
    def hip(mapping, name):
        return (mapping and mapping.hip) or name

    source = re.sub(r"(?<=#include <)[^>]+", lambda m: hip(lookup_header(m[0]), m[0]), source)
    return re.sub(r"\w+", lambda m: hip(find(m[0]), m[0]), source)


def output(source, width, folder):
    source = re.sub(r"(\w+)<<<(.*?)>>>", r"cpu::launch(\1, \2)", source)
    flags = [f"-DWAVE={width}", f"-I{HERE / 'double'}", "-include", SUPPORT_HEADER, "-O0"]
    command = ["g++", "-std=c++17", *flags, "-xc++", "-", "-o", folder / "app"]
    subprocess.run(command, input=source, text=True, check=True)
    return subprocess.run([folder / "app"], capture_output=True, timeout=60, check=False).stdout


@pytest.mark.parametrize("width", [32, 64])
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_port_passes(program, width, tmp_path):
    assert output(renamed(program.read_text()), width, tmp_path) == b"PASS\n"


@pytest.mark.parametrize(("width", "expected"), [(32, b"PASS\n"), (64, b"FAIL\n")])
def test_naive_port_is_wrong_on_64_lanes(width, expected, tmp_path):
    source = (HERE / "programs/05_warp_filter.cu").read_text()
    source = source.replace("_sync(FULL_MASK, ", "(")
    source = renamed(source, lambda name: lookup(name) if name.startswith("cuda") else None)
    assert output(source, width, tmp_path) == expected


@pytest.fixture
def masks(tmp_path):
    path = tmp_path / "masks.cpp"
    source = renamed((HERE / "programs/masks.cu").read_text())
    path.write_text(f'#include "{SUPPORT_HEADER}"\n{source}')
    return path


def test_header_builds_with_hipcc(masks, monkeypatch):
    monkeypatch.setenv("HIP_PLATFORM", "amd")
    subprocess.run(["hipcc", "--offload-arch=gfx90a", "-c", masks], cwd=masks.parent, check=True)


def test_header_compiles_with_recent_hip(masks):
    folder = os.environ.get("PTXCORE_RECENT_HIP")
    if not folder:
        pytest.skip("PTXCORE_RECENT_HIP is not set; see docs/hip.md")
    flags = ["-xhip", "--offload-arch=gfx90a", "-nogpulib", "-nogpuinc", "-fsyntax-only"]
    includes = ["-include", "__clang_hip_runtime_wrapper.h", f"-I{folder}"]
    subprocess.run(["clang++-19", *flags, *includes, masks], check=True)
