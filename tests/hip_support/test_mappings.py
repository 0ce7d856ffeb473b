"""The lookup, and the tables against the vendors' headers."""

import os
import re
from pathlib import Path

import pytest

from ptxcore_hip.mappings import lookup, mappings


@pytest.mark.parametrize("name", ["cudnnCreate", "cublasLtMatmul", "cudaNoSuchCall", "cuMemcpy"])
def test_unmapped_names_are_reported_not_guessed(name):
    assert lookup(name).hip is None
    assert lookup(name).advice


@pytest.mark.parametrize("name", ["current", "cube", "CUTOFF", "threadIdx", "__syncthreads"])
def test_other_names_are_left_alone(name):
    assert lookup(name) is None


@pytest.mark.ports
def test_both_vendors_declare_each_name():
    folders = os.environ.get("PTXCORE_VENDOR_HEADERS")
    if not folders:
        pytest.skip("PTXCORE_VENDOR_HEADERS is not set; see docs/hip.md")
    declared = set()
    for folder in folders.split(os.pathsep):
        for path in Path(folder).rglob("*"):
            if path.suffix in {".h", ".pxd"} and "cccl" not in path.parts:
                declared.update(re.findall(r"\w+", path.read_text(encoding="latin-1")))
    libraries = {"runtime", "driver", "NVRTC", "cuBLAS", "cuFFT", "cuRAND", "cuSPARSE"}
    listed = [m for m in mappings("name") if m.library in libraries]
    assert len(listed) > 3000
    assert {name for m in listed for name in (m.cuda, m.hip)} - declared == set()
