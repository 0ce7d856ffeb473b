"""What the targets share of porting host code. Entry points import this file, so it stays light."""

from __future__ import annotations

import posixpath
from importlib.util import find_spec

_SUFFIXES = {".cu": ".cpp", ".cuh": ".hpp"}


def renamed(path: str) -> str:
    """`Target.rename` for a target whose host code is plain C++."""
    stem, suffix = posixpath.splitext(path)
    return stem + _SUFFIXES.get(suffix.lower(), suffix)


def lacks_libclang() -> str | None:
    """`Target.lacks` for a target that reads device code with its types."""
    if find_spec("clang"):
        return None
    return "libclang is not installed; run `pip install 'libclang-ng>=22.1,<23'`"
