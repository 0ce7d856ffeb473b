"""What a CUDA name or header is called in HIP. The facts are in the files under tables/.

A table holds rules. A rule puts the prefixes `cuda` and `hip` before each of its `names`, where
`A=B` is a name whose rest differs; with no `hip`, the names have no mapping. `also` is an ending
that the CUDA names may have. A `pattern` stands for all the names of a library that no rule lists.
"""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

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
    return _find("name", name)


def lookup_field(name: str) -> Mapping | None:
    """An identifier that follows `.` or `->`, such as `warpSize` in `properties.warpSize`."""
    return _find("field", name)


def lookup_scope(name: str) -> Mapping | None:
    """A namespace, before `::` or after `using namespace`: `cub`, `nvcuda`, `cuda`."""
    return _find("scope", name)


def lookup_header(path: str) -> Mapping | None:
    """The text between the quotes or brackets of an `#include` that is not a project file."""
    return _find("header", path)


def mappings(*kinds: str) -> Iterator[Mapping]:
    """What the tables list: all of it, or only each "name", "field", "scope" or "header"."""
    for kind, entries in _tables().listed.items():
        if kind in kinds or not kinds:
            yield from (_mapping(cuda, *entry) for cuda, entry in entries.items())


_Rule = dict[str, Any]


@dataclass(frozen=True, slots=True)
class _Tables:
    """Both are by kind. A `Mapping` is made only for a name that is asked for."""

    listed: dict[str, dict[str, tuple[str | None, _Rule]]]
    patterns: dict[str, list[tuple[re.Pattern[str], _Rule]]]


@cache
def _tables() -> _Tables:
    kinds = ("name", "field", "scope", "header")
    tables = _Tables({kind: {} for kind in kinds}, {kind: [] for kind in kinds})
    for path in sorted(Path(__file__).with_name("tables").glob("*.toml")):
        shared = tomllib.loads(path.read_text(encoding="utf-8"))
        for own in shared.pop("rule"):
            rule = shared | own
            kind = rule.get("kind", "name")
            if "pattern" in rule:
                tables.patterns[kind].append((re.compile(rule["pattern"], re.VERBOSE), rule))
            for word in rule.get("names", "").split():
                rest, _, hip_rest = word.partition("=")
                hip = rule["hip"] + (hip_rest or rest) if "hip" in rule else None
                for ending in ("", rule.get("also", "")):
                    tables.listed[kind][rule.get("cuda", "") + rest + ending] = hip, rule
    return tables


@lru_cache(maxsize=1 << 14)
def _find(kind: str, cuda: str) -> Mapping | None:
    tables = _tables()
    if entry := tables.listed[kind].get(cuda):
        return _mapping(cuda, *entry)
    for pattern, rule in tables.patterns[kind]:
        if pattern.fullmatch(cuda):
            return _mapping(cuda, cuda if "hip" in rule else None, rule)
    return None


def _mapping(cuda: str, hip: str | None, rule: _Rule) -> Mapping:
    details = {key: rule[key] for key in ("advice", "support", "newer", "link") if key in rule}
    return Mapping(cuda, hip, rule["library"], **details)
