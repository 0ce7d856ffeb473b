"""Finds NVIDIA's programs and runs them under a time limit."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import site
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ptxcore import InputError, Option

TIMEOUT = Option(
    flags=("--compile-timeout",),
    metavar="SECONDS",
    help="the longest that one run of an NVIDIA tool may take; default: 300",
)
MAX_OUTPUT_BYTES = 2**30

_DEFAULT_SECONDS = "300"
_LONGEST_SECONDS = 10**6
_WHEEL_FOLDERS = ("nvidia/cu13/bin", "nvidia/cuda_nvcc/bin")


class Finished(NamedTuple):
    status: int
    output: bytes
    log: str

    def last_words(self) -> str:
        """The end of the log on one line, for a failure that no diagnostic explains."""
        return " ".join(self.log.split())[-400:] or f"exit status {self.status}"


def package_folders() -> list[str]:
    user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return [*user, *site.getsitepackages()]


def find(name: str) -> str:
    """A program from NVIDIA's wheels, PATH or a toolkit's folder, in that order."""
    folders = [str(Path(root, wheel)) for root in package_folders() for wheel in _WHEEL_FOLDERS]
    folders += os.get_exec_path()
    homes = (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda")
    folders += [str(Path(home, "bin")) for home in homes if home]
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return str(Path(found).absolute())
    raise InputError(
        f'this needs NVIDIA\'s {name}; run `pip install ".[toolkit]"` in a clone of ptxcore, '
        "or put a CUDA toolkit on PATH"
    )


def timeout_of(options: Mapping[str, Sequence[str]]) -> float:
    text = options.get(TIMEOUT.flags[-1], [_DEFAULT_SECONDS])[-1]
    with contextlib.suppress(ValueError):
        if float(text) > 0:
            return min(float(text), _LONGEST_SECONDS)
    raise InputError(f"--compile-timeout takes a positive number of seconds, not '{text}'")


def run(command: Sequence[str], *, seconds: float, folder: Path) -> Finished:
    """Run a program in the scratch `folder`. Neither it nor a child of it outlives the call."""
    import subprocess

    name = Path(command[0]).name
    output, log = folder / "stdout", folder / "stderr"
    # Files, not pipes: a surviving grandchild cannot then keep us waiting.
    with output.open("wb") as output_stream, log.open("wb") as log_stream:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output_stream,
            stderr=log_stream,
            cwd=folder,
            # A killed nvcc leaves its intermediate files, so they go where we clean up.
            env=os.environ | {"TMPDIR": str(folder), "LC_ALL": "C"},
            start_new_session=True,
        )
    try:
        status = process.wait(seconds)
    except subprocess.TimeoutExpired:
        raise InputError(
            f"{name} was stopped after {seconds:g} s; --compile-timeout allows more"
        ) from None
    finally:
        if process.returncode is None:  # also on Ctrl-C, which its own session does not get
            if sys.platform == "win32":
                kill = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
                subprocess.run(kill, capture_output=True, check=False, timeout=30)
            else:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    if output.stat().st_size > MAX_OUTPUT_BYTES:
        raise InputError(f"{name} gave more than the limit of {MAX_OUTPUT_BYTES // 2**20} MiB")
    return Finished(status, output.read_bytes(), log.read_text("utf-8", errors="replace"))


def scratch() -> contextlib.AbstractContextManager[str]:
    import tempfile

    return tempfile.TemporaryDirectory(prefix="ptxcore-")
