"""Fixtures for the whole suite, and the handling of tests that need NVIDIA's compilers."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

# NVIDIA's wheels put the compilers here. They are the pinned release, so they go before the
# system's own.
WHEEL_TOOLS = Path(sysconfig.get_path("purelib"), "nvidia", "cu13", "bin")


def pytest_configure():
    if WHEEL_TOOLS.is_dir():
        os.environ["PATH"] = f"{WHEEL_TOOLS}{os.pathsep}{os.environ['PATH']}"


def pytest_runtest_setup(item):
    if not item.get_closest_marker("toolkit"):
        return
    for tool in ("ptxas", "nvcc", "g++"):  # nvcc preprocesses with the host compiler
        if not shutil.which(tool):
            # A skip would let CI pass without ever consulting the oracle.
            stop = pytest.fail if os.environ.get("PTXCORE_REQUIRE_TOOLKIT") else pytest.skip
            stop(f"{tool} is not installed")


@pytest.fixture(scope="session")
def repository():
    """The root of the checkout."""
    return Path(__file__).parent.parent


@pytest.fixture
def ptxcore_command(tmp_path):
    """Run `ptxcore` in a new process, in `tmp_path`. Keywords go to `subprocess.run`."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "ptxcore", *map(str, arguments)]
        defaults = {"cwd": tmp_path, "capture_output": True, "encoding": "utf-8", "timeout": 120}
        return subprocess.run(command, check=False, **defaults | options)

    return run
