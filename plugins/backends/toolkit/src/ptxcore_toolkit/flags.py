"""The parts of a compiler's command line that decide the PTX.

A command line from a file is data. Only the flags listed here are taken from it, so none can name
a program, a plugin or an output file.
"""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ptxcore import InputError

_SWITCHES = (
    "use_fast_math expt-relaxed-constexpr expt-extended-lambda extended-lambda restrict "
    "extra-device-vectorization"
).split()
# Each spelling of a flag that takes a value, without its dashes.
_VALUED = {
    spelling: spellings.split()[0]
    for spellings in (
        "I include-path",
        "isystem system-include",
        "D define-macro",
        "U undefine-macro",
        "include pre-include",
        "arch gpu-architecture cuda-gpu-arch offload-arch",
        "gencode generate-code",
        "optf options-file",
        "rdc relocatable-device-code",
        "std",
        "ftz",
        "prec-div",
        "prec-sqrt",
        "fmad",
        "default-stream",
        "skip Xcompiler compiler-options Xptxas ptxas-options Xlinker Xcudafe Xclang o MT MF",
    )
    for spelling in spellings.split()
}
_PLAIN_VALUE = re.compile(r"[\w+-]+")
_ARCH = re.compile(r"(?:sm|compute)_([0-9]+[af]?)")
_COMMA = re.compile(r"(?<!\\),")
_MOST_OPTION_FILES = 100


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

    def take(self, words: Iterable[str], folder: Path, *, from_nvcc: bool = True) -> None:
        """Add what matters in a command's arguments. Paths in them are relative to `folder`."""
        for name, value in _pairs(iter(words)):
            # nvcc reads `-DA,B` as two macros, and clang as one.
            values = _COMMA.split(value) if from_nvcc else [value]
            values = [each.replace("\\,", ",") for each in values]
            if name in ("I", "isystem"):
                self.preprocessor += [(f"-{name}", str(folder / each)) for each in values]
            elif name in ("D", "U"):
                self.preprocessor += [(f"-{name}", each) for each in values]
            elif name == "include":
                # A name that is not beside the command is looked for on the include path.
                paths = (folder / each if (folder / each).exists() else each for each in values)
                self.nvcc += [f"--pre-include={shell_safe(str(path))}" for path in paths]
            elif name in ("arch", "gencode"):
                self.archs += [f"sm_{number}" for number in _ARCH.findall(value)[:1]]
            elif name == "optf":
                for each in values:
                    self.take(self._words_in(folder / each), folder, from_nvcc=from_nvcc)
            elif name in _SWITCHES:
                self.nvcc.append(f"-{name}")
            elif name != "skip" and _PLAIN_VALUE.fullmatch(value):
                self.nvcc.append(f"-{name}={value.replace('gnu++', 'c++')}")

    def _words_in(self, file: Path) -> list[str]:
        self.files_read.append(str(file))
        if len(self.files_read) > _MOST_OPTION_FILES:
            raise InputError(f"{file}: more than {_MOST_OPTION_FILES} options files in one command")
        if not file.is_file():
            raise InputError(f"the compile command needs {file}; configure the build again")
        return split(os.fsdecode(file.read_bytes()))


def split(command: str) -> list[str]:
    try:
        return shlex.split(command.replace("\\", "\\\\") if sys.platform == "win32" else command)
    except ValueError as error:
        raise InputError(f"a compile command cannot be split into words: {error}") from error


def shell_safe(path: str) -> str:
    """nvcc hands paths to a shell between double quotes, where these characters still act."""
    if re.search(r'[$`"\n\0]' if sys.platform == "win32" else r'[$`"\n\0\\]', path):
        raise InputError(f'nvcc cannot be given a path with $, `, " or \\ in it: {path}')
    return path


def _pairs(words: Iterator[str]) -> Iterator[tuple[str, str]]:
    for word in words:
        name, equals, value = word.lstrip("-").partition("=")
        if word.startswith("@"):
            yield "optf", word[1:]
        elif not word.startswith("-"):
            continue
        elif name in _VALUED:
            yield _VALUED[name], value if equals else next(words, "")
        elif name in _SWITCHES:
            yield name, ""
        elif name in ("dc", "device-c"):
            yield "rdc", "true"
        elif word[1:2] in ("I", "D", "U"):
            yield word[1], word[2:]
        elif word.startswith("-isystem"):
            yield "isystem", word.removeprefix("-isystem")
