"""The kernels that can be generated, and how a name finds one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from difflib import SequenceMatcher

from ptxcore import InputError
from ptxcore_llm.builder import Builder, Generated
from ptxcore_llm.dimensions import Dimensions


@dataclass(frozen=True)
class Entry:
    """A kernel. `dimensions` names the fields of Dimensions that change it or its launch."""

    name: str
    summary: str
    dimensions: tuple[str, ...]
    write: Callable[[Builder, Dimensions], None]
    aliases: tuple[str, ...] = ()

    def generate(self, dimensions: Dimensions, arch: str | None = None) -> Generated:
        """For `arch`, or else sm_75. Raises InputError for what the kernel cannot take."""
        raise NotImplementedError


ENTRIES: tuple[Entry, ...] = ()


def find(name: str) -> Entry:
    """The kernel with this name or alias, whatever its case, `-` and `_`."""
    wanted = _plain(name)

    def likeness(entry: Entry) -> float:
        spellings = (_plain(known) for known in (entry.name, *entry.aliases))
        return max(SequenceMatcher(None, wanted[:100], known).ratio() for known in spellings)

    for entry in ENTRIES:
        if wanted in map(_plain, (entry.name, *entry.aliases)):
            return entry
    known = ", ".join(entry.name for entry in sorted(ENTRIES, key=likeness, reverse=True))
    raise InputError(f"there is no kernel {name!r}; the kernels, nearest first: {known}")


def _plain(name: str) -> str:
    return name.casefold().replace("-", "").replace("_", "")
