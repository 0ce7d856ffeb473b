"""What a CUDA name or header is called in HIP. The facts are in the files under tables/."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# A ported file includes this, after <hip/hip_runtime.h>, if a `Mapping` of it has `support` set.
SUPPORT_HEADER = Path(__file__).with_name("ptxcore_hip.h")


@dataclass(frozen=True, slots=True)
class Mapping:
    """One CUDA name or header."""

    cuda: str
    hip: str | None
    """None if there is no mapping: the name stays, and `advice` is a warning."""
    library: str
    advice: str = ""
    """What to do. Beside a `hip` name it says how the meaning changes, and is a warning too."""
    support: bool = False
    """The `hip` name comes from SUPPORT_HEADER."""
    newer: bool = False
    """ROCm 5.2 lacks the `hip` name, and recent releases have it."""
    link: str = ""
    """The library to link, as in `-lhipblas`, without the `-l`."""


def lookup(name: str) -> Mapping | None:
    """An identifier that does not follow `.` or `->`; None if it is not CUDA's or needs no edit.

    A name that only looks like CUDA's (`cudaCheck`) comes back with no `hip`: the caller leaves
    out those that the project declares itself.
    """
    return None


def lookup_field(name: str) -> Mapping | None:
    """An identifier that follows `.` or `->`, such as `warpSize` in `properties.warpSize`."""
    return None


def lookup_scope(name: str) -> Mapping | None:
    """A namespace, before `::` or after `using namespace`: `cub`, `nvcuda`, `cuda`."""
    return None


def lookup_header(path: str) -> Mapping | None:
    """The text between the quotes or brackets of an `#include` that is not a project file."""
    return None


def mappings() -> Iterator[Mapping]:
    """Every name and header that the tables list."""
    yield from ()
