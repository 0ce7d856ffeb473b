"""What the targets share of porting host code. Entry points import this file, so it stays light."""

from __future__ import annotations

import posixpath
from importlib.util import find_spec

# Compilers know few of these in upper case, and take `.C` for C++.
_CPP_SUFFIXES = {each: each for each in (".cc", ".cpp", ".cxx", ".c++")}


def renamed(path: str, *, source: str = ".cpp", header: str = ".hpp") -> str:
    """`Target.rename`, by default for a target whose host code is plain C++."""
    stem, suffix = posixpath.splitext(path)
    suffixes = {".cu": source, ".cuh": header, **_CPP_SUFFIXES}
    return stem + (".cpp" if suffix == ".C" else suffixes.get(suffix.lower(), suffix))


def lacks_libclang() -> str | None:
    """`Target.lacks` for a target that reads device code with its types."""
    if find_spec("clang"):
        return None
    return "libclang is not installed; run `pip install 'libclang-ng>=22.1,<23'`"
