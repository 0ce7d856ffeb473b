"""Reads compile_commands.json. No command in it is ever run."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass
from pathlib import Path

from ptxcore import InputError
from ptxcore_toolkit.flags import Flags, split

FILE_NAME = "compile_commands.json"


@dataclass(frozen=True)
class _Entry:
    directory: str
    file: str
    command: str = ""
    arguments: tuple[str, ...] = ()


def flags_for(source: Path, location: str) -> Flags:
    """The flags of the first command for `source`. `location` is the database or its folder."""
    database = Path(location, FILE_NAME) if Path(location).is_dir() else Path(location)
    status = database.stat()
    entries = _entries(database.absolute(), status.st_size, status.st_mtime_ns)
    entry = entries.get(os.path.realpath(source))
    if entry is None:
        raise InputError(f"{database} has no command for this file")
    words = entry.arguments or split(entry.command)
    flags = Flags(files_read=[str(database)])
    from_clang = any("clang" in Path(word).name for word in words[:2] if word[:1] != "-")
    flags.take(words, database.absolute().parent / entry.directory, from_nvcc=not from_clang)
    return flags


@functools.lru_cache(maxsize=1)
def _entries(database: Path, *_stamp: int) -> dict[str, _Entry]:
    import pydantic

    try:
        text = database.read_text(encoding="utf-8-sig")
        entries = pydantic.TypeAdapter(list[_Entry]).validate_json(text)
    except UnicodeDecodeError as error:
        raise InputError(f"{database} is not UTF-8 text; save it as UTF-8") from error
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")
        raise InputError(f"{database} is not a compilation database: {problem}") from error
    return {
        os.path.realpath(database.parent / entry.directory / entry.file): entry
        for entry in reversed(entries)
    }
