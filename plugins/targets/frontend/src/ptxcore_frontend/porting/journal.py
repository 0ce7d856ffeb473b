"""What a port is about to write, kept until the report has it.

A port that is killed, or fills the disk, writes no report. Without this the next one would take
its files for someone's edits, or for sources.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from ptxcore import PtxcoreError

FILE_NAME = ".ptxcore-unfinished"


def add(folder: Path, path: str, digest: str) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / FILE_NAME).open("a", encoding="ascii") as stream:
            # The line end comes first, in case the last entry was cut short.
            stream.write(f"\n{json.dumps([path, digest])}")
    except OSError as error:
        raise PtxcoreError(f"cannot write in {folder}: {error.strerror}") from error


def entries(folder: Path) -> Iterator[tuple[str, str]]:
    """Each path with its digest."""
    journal = folder / FILE_NAME
    for line in journal.read_bytes().splitlines() if journal.is_file() else ():
        with contextlib.suppress(ValueError, TypeError):
            path, digest = json.loads(line)
            yield str(path), str(digest)


def clear(folder: Path) -> None:
    (folder / FILE_NAME).unlink(missing_ok=True)
