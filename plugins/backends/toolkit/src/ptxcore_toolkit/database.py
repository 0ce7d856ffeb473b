"""A source's flags, from compile_commands.json."""

from __future__ import annotations

from pathlib import Path

from ptxcore import CompileCommand, InputError
from ptxcore_toolkit.flags import Flags

FILE_NAME = "compile_commands.json"


def flags_for(source: Path, location: str) -> Flags:
    """The flags of the first command for `source`. `location` is the database or its folder."""
    database = Path(location, FILE_NAME) if Path(location).is_dir() else Path(location)
    command = CompileCommand.find(source, database)
    if command is None:
        raise InputError(f"{database} has no command for this file")
    flags = Flags(files_read=[str(database)])
    flags.take(command)
    return flags
