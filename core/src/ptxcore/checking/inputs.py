"""Finds the inputs that some paths stand for, and reads them."""

# `os.path` answers False where pathlib raises: a name too long, a folder that may not be read.
# ruff: noqa: PTH110, PTH113

from __future__ import annotations

import codecs
import fnmatch
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from ptxcore.errors import InputError
from ptxcore.inputs import Input, KnownLaunch
from ptxcore.ptx import limits

_NOT_PROJECT_FOLDERS = (".*", "__pycache__", "node_modules", "site-packages")
_CUDA_SUFFIXES = (".cu", ".cuh")
_BINARY_KINDS = {
    b"\x7fELF": "an ELF binary (a cubin, object or library)",
    b"\x50\xed\x55\xba": "a binary fatbin",
    b"\x1f\x8b": "binary gzip data",
}


@dataclass(frozen=True)
class Source:
    """One input. `data` holds its bytes when there is no file to read them from."""

    name: str
    data: bytes | None = field(default=None, repr=False)
    launches: tuple[KnownLaunch, ...] = ()

    @classmethod
    def of(cls, given: Input) -> Source:
        return cls(given.name, given.ptx, tuple(given.launches))

    @classmethod
    def at(cls, path: str) -> Source:
        """The input at a path. A pipe is read now, because it can be read only once."""
        if path.lower().endswith(_CUDA_SUFFIXES) and os.path.isfile(path):
            raise InputError(
                "this is CUDA C++, not PTX; compile it with `nvcc -ptx -lineinfo`, or check it "
                "with the toolkit plugin installed"
            )
        source = cls(path)
        return source if os.path.isfile(path) else cls(path, source.read())

    @property
    def size(self) -> int:
        """In bytes; 0 for a file that has gone, which reading will report."""
        try:
            return Path(self.name).stat().st_size if self.data is None else len(self.data)
        except OSError:
            return 0

    def read(self) -> bytes:
        if self.data is not None:
            return self.data
        try:
            with Path(self.name).open("rb") as stream:
                _require_size(os.fstat(stream.fileno()).st_size)
                return read_bounded(stream)
        except OSError as error:
            raise InputError(error.strerror or str(error)) from error


def read_bounded(stream: BinaryIO) -> bytes:
    data = stream.read(limits.MAX_INPUT_BYTES + 1)
    _require_size(len(data))
    return data


def text_of(data: bytes) -> str:
    """Decode an input, or say why it is not text."""
    _require_size(len(data))
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        raise InputError("this is UTF-32 text, which ptxas refuses; save it as ASCII")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or _lacks_utf16_mark(data):
        raise InputError("this is UTF-16 text, which ptxas refuses; save it as ASCII")
    for magic, kind in _BINARY_KINDS.items():
        if data.startswith(magic):
            raise InputError(f"this is {kind}, not PTX text")
    nul = data.find(b"\0")
    if nul >= 0 and data[nul:].strip(b"\0\r\n"):  # NVRTC ends its output with one
        raise InputError(f"this is binary data, not PTX text (a NUL at byte {nul})")
    return data.decode("utf-8", errors="replace")


def ptx_files_under(folder: str, on_error: Callable[[OSError], None]) -> Iterator[str]:
    """Every `.ptx` file in a folder and below, except in hidden and installed packages' folders."""
    for parent, folders, names in os.walk(folder, onerror=on_error):
        folders[:] = sorted(
            name
            for name in folders
            if not any(fnmatch.fnmatch(name, pattern) for pattern in _NOT_PROJECT_FOLDERS)
        )
        for name in sorted(names):
            path = Path(parent, name)
            # A dangling link is kept so that it is reported; a pipe would wait for ever.
            if path.suffix.lower() == ".ptx" and (os.path.isfile(path) or not os.path.exists(path)):
                yield str(path)


def _lacks_utf16_mark(data: bytes) -> bool:
    even, odd = data[:64:2], data[1:64:2]
    return len(data) >= 8 and ((all(even) and not any(odd)) or (all(odd) and not any(even)))


def _require_size(size: int) -> None:
    if size > limits.MAX_INPUT_BYTES:
        raise InputError(f"larger than the limit of {limits.MAX_INPUT_BYTES // 2**20} MiB")
