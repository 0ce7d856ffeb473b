"""One run of `nvcc -ptx`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ptxcore import InputError
from ptxcore.jit import CompileError, JitLog
from ptxcore_toolkit import tools
from ptxcore_toolkit.flags import Flags, shell_safe

# The host preprocessor's errors in a plain header, which a mixed build log cannot attribute.
_HEADER_ERROR = re.compile(r"^(.+?):(\d+)(?::\d+)?: (?:fatal )?error: ", re.MULTILINE)


def compile_to_ptx(
    source: Path, flags: Flags, arch: str | None, seconds: float
) -> tuple[bytes, list[str]]:
    """The PTX, and every file that went into it."""
    nvcc = tools.find("nvcc")
    with tools.scratch() as name:
        folder = Path(name)
        # nvcc would pass these through a shell, and split them at commas. A response file goes
        # to the host preprocessor untouched.
        (folder / "flags").write_bytes(os.fsencode("\n".join(_quoted(flags))))
        command = [nvcc, "-ptx", "-lineinfo", "-x", "cu", "-Xcompiler", "@flags", *flags.nvcc]
        command += [f"-arch={arch.replace('sm_', 'compute_')}"] if arch else []
        command += ["-MD", "-MF", "out.d", "-o", "out.ptx", shell_safe(str(source))]
        done = tools.run(command, seconds=seconds, folder=folder)
        if done.status:
            log = _HEADER_ERROR.sub(r"\1(\2): error: ", done.log) + os.fsdecode(done.output)
            if "nvcc fatal   : Failed to preprocess host compiler" in log:
                raise InputError(
                    f"nvcc needs a host C++ compiler, such as g++: {done.last_words()}"
                )
            raise CompileError(f"nvcc failed: {done.last_words()}", log=JitLog(error=log))
        rule = os.fsdecode((folder / "out.d").read_bytes())
        return (folder / "out.ptx").read_bytes(), [nvcc, *_prerequisites(rule)]


def _quoted(flags: Flags) -> Iterator[str]:
    for flag, value in flags.preprocessor:
        escaped = value.replace("\\", "\\\\").replace('"', '\\"')
        if value:  # joined to its flag, so that it can never be read as a flag or an @file
            yield f'"{flag}{escaped}"'


def _prerequisites(rule: str) -> Iterator[str]:
    """nvcc writes one on each line, and escapes only spaces."""
    for line in rule.partition(" : ")[2].splitlines():
        if path := line.removesuffix("\\").strip().replace("\\ ", " "):
            yield path
