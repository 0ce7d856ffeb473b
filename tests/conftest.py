"""Fixtures for the whole suite, and the handling of tests that need compilers."""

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
# What each marker needs. nvcc preprocesses with the host compiler.
TOOLS = {"toolkit": ("ptxas", "nvcc", "g++"), "ports": ("hipcc", "make", "g++")}


def pytest_configure():
    if WHEEL_TOOLS.is_dir():
        os.environ["PATH"] = f"{WHEEL_TOOLS}{os.pathsep}{os.environ['PATH']}"


def pytest_runtest_setup(item):
    for marker, tools in TOOLS.items():
        for tool in tools if item.get_closest_marker(marker) else ():
            if not shutil.which(tool):
                # A skip would let CI pass without ever consulting the oracle.
                required = os.environ.get(f"PTXCORE_REQUIRE_{marker.upper()}")
                (pytest.fail if required else pytest.skip)(f"{tool} is not installed")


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
