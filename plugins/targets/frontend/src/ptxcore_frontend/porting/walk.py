"""Lists the files of a project's folder that a port concerns."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from ptxcore import InputError, PtxcoreError
from ptxcore_frontend.encoding import narrowed
from ptxcore_frontend.porting import journal, report

UNITS = frozenset(".cu .c .cc .cpp .cxx .c++".split())
SOURCES = UNITS | frozenset(".cuh .h .hh .hpp .hxx .h++ .inl .ipp .tpp .tcc".split())
MAX_BYTES = 32 * 2**20

# A folder that holds one of these was made by a tool.
_GENERATED = ("CMakeCache.txt", "pyvenv.cfg", "conda-meta", journal.FILE_NAME)


def files_under(root: Path, out: Path) -> Iterator[Path]:
    """In a fixed order, without hidden folders, build folders and earlier ports."""
    seen = {os.path.realpath(root), *_ports_in(out)}

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}")

    for folder, folders, names in os.walk(root, onerror=refuse, followlinks=True):
        if report.FILE_NAME in names:
            seen.update(_ports_in(Path(folder)))
        entered = []
        for name in sorted(folders):
            path = Path(folder, name)
            real = Path(os.path.realpath(path))
            # A link within the project is a second name for what the walk reaches anyway.
            alias = path.is_symlink() and (real.is_relative_to(root) or root.is_relative_to(real))
            if alias or str(real) in seen or name.startswith(".") or name == "CMakeFiles":
                continue
            if not any(os.path.lexists(path / marker) for marker in _GENERATED):
                seen.add(str(real))
                entered.append(name)
        folders[:] = entered
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def read(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"the file is larger than the limit of {MAX_BYTES >> 20} MiB")
        if not path.is_file():
            raise InputError("this is not a regular file")
        return narrowed(path.read_bytes())
    except OSError as error:
        raise InputError(f"the file cannot be read: {error.strerror}") from error


def _ports_in(folder: Path) -> list[str]:
    try:
        return [os.path.realpath(folder / name) for name in report.read(folder)]
    except PtxcoreError:  # some other tool's file; in OUT, the command has already refused it
        return []
