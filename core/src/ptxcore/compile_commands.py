"""Reads compile_commands.json. No command in it is ever run."""

from __future__ import annotations

import functools
import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ptxcore.checking.files import decoded, read_limited
from ptxcore.errors import InputError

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
_LISTS = ("I", "isystem", "D", "U", "include", "optf")
_COMMA = re.compile(r"(?<!\\),")
_MOST_OPTION_FILES = 100


@dataclass(frozen=True, kw_only=True)
class CompileCommand:
    """A command line of nvcc or clang. Paths in it are relative to `directory`."""

    directory: Path
    arguments: Sequence[str]

    @staticmethod
    def find(source: Path, database: Path) -> CompileCommand | None:
        """The first command for `source`. `database` is a compile_commands.json, or its folder."""
        database = database / "compile_commands.json" if database.is_dir() else database
        status = database.stat()
        entries = _entries(database.absolute(), status.st_size, status.st_mtime_ns)
        entry = entries.get(os.path.realpath(source))
        if entry is None:
            return None
        return CompileCommand(
            directory=database.absolute().parent / entry.directory,
            arguments=entry.arguments or _split(entry.command),
        )

    def flags(self) -> Iterator[tuple[str, str | None]]:
        """The flags that decide what the source means, such as `("D", "N=4")`; None for a switch.

        Each has nvcc's short name and one value. An options file, `optf`, precedes its flags.
        """
        return self._flags(self.arguments, [])

    def _flags(self, words: Sequence[str], read: list[Path]) -> Iterator[tuple[str, str | None]]:
        # nvcc reads `-DA,B` as two macros, and clang as one.
        is_clang = any("clang" in Path(word).name for word in self.arguments[:2] if word[:1] != "-")
        for name, value in _pairs(iter(words)):
            if value is None or name not in _LISTS:
                if name != "skip":
                    yield name, value
                continue
            for part in [value] if is_clang else _COMMA.split(value):
                each = part.replace("\\,", ",")
                yield name, each
                if name == "optf":
                    yield from self._flags(_words_in(self.directory / each, read), read)


@dataclass(frozen=True)
class _Entry:
    directory: str
    file: str
    command: str = ""
    arguments: tuple[str, ...] = ()


@functools.lru_cache(maxsize=1)
def _entries(database: Path, *_stamp: int) -> dict[str, _Entry]:
    import pydantic

    try:
        text = decoded(read_limited(database))
        entries = pydantic.TypeAdapter(list[_Entry]).validate_json(text)
    except UnicodeDecodeError as error:
        raise InputError(f"{database} is not UTF-8 text; save it as UTF-8") from error
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")
        raise InputError(f"{database} is not a compilation database: {problem}") from error
    if bare := next((each for each in entries if not (each.command or each.arguments)), None):
        raise InputError(f"{database}: the entry for {bare.file} has no command or arguments")
    return {
        os.path.realpath(database.parent / entry.directory / entry.file): entry
        for entry in reversed(entries)
    }


def _words_in(file: Path, read: list[Path]) -> list[str]:
    read.append(file)
    if len(read) > _MOST_OPTION_FILES:
        raise InputError(f"{file}: more than {_MOST_OPTION_FILES} options files in one command")
    if not file.is_file():
        raise InputError(f"the compile command needs {file}; configure the build again")
    return _split(os.fsdecode(read_limited(file)))


def _split(command: str) -> list[str]:
    try:
        return shlex.split(command.replace("\\", "\\\\") if sys.platform == "win32" else command)
    except ValueError as error:
        raise InputError(f"a compile command cannot be split into words: {error}") from error


def _pairs(words: Iterator[str]) -> Iterator[tuple[str, str | None]]:
    for word in words:
        name, equals, value = word.lstrip("-").partition("=")
        if word.startswith("@"):
            yield "optf", word[1:]
        elif not word.startswith("-"):
            continue
        elif name in _VALUED:
            yield _VALUED[name], value if equals else next(words, "")
        elif name in _SWITCHES:
            yield name, None
        elif name in ("dc", "device-c"):
            yield "rdc", "true"
        elif word[1:2] in ("I", "D", "U"):
            yield word[1], word[2:]
        elif word.startswith("-isystem"):
            yield "isystem", word.removeprefix("-isystem")
