"""The parts of a compiler's command line that decide the PTX.

A command line from a file is data. Only the flags that the core knows are taken from it, so
none can name a program, a plugin or an output file.
"""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass, field

from ptxcore import CompileCommand, InputError

_PLAIN_VALUE = re.compile(r"[\w+-]+")
_ARCH = re.compile(r"(?:sm|compute)_([0-9]+[af]?)")


@dataclass
class Flags:
    """`preprocessor` holds -I, -isystem, -D and -U in order, and `nvcc` the rest."""

    preprocessor: list[tuple[str, str]] = field(default_factory=list)
    nvcc: list[str] = field(default_factory=list)
    archs: list[str] = field(default_factory=list)
    files_read: list[str] = field(default_factory=list)

    @property
    def include_folders(self) -> list[str]:
        return [value for flag, value in self.preprocessor if flag in ("-I", "-isystem")]

    def take(self, command: CompileCommand) -> None:
        """Add what matters in a command's arguments."""
        folder = command.directory
        for name, value in command.flags():
            if value is None:
                self.nvcc.append(f"-{name}")
            elif name in ("I", "isystem"):
                self.preprocessor.append((f"-{name}", str(folder / value)))
            elif name in ("D", "U"):
                self.preprocessor.append((f"-{name}", value))
            elif name == "include":
                # A name that is not beside the command is looked for on the include path.
                path = folder / value if (folder / value).exists() else value
                self.nvcc.append(f"--pre-include={shell_safe(str(path))}")
            elif name in ("arch", "gencode"):
                self.archs += [f"sm_{number}" for number in _ARCH.findall(value)[:1]]
            elif name == "optf":
                self.files_read.append(str(folder / value))
            elif _PLAIN_VALUE.fullmatch(value):
                self.nvcc.append(f"-{name}={value.replace('gnu++', 'c++')}")


def shell_safe(path: str) -> str:
    """nvcc hands paths to a shell between double quotes, where these characters still act."""
    if re.search(r'[$`"\n\0]' if sys.platform == "win32" else r'[$`"\n\0\\]', path):
        raise InputError(f'nvcc cannot be given a path with $, `, " or \\ in it: {path}')
    return path
