"""A small typed builder of PTX."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Generated:
    """A module with one kernel, and its launch. `args` has an `--arg` spec for each parameter."""

    ptx: str
    entry: str
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    dynamic_shared_bytes: int
    args: tuple[str, ...]


class Builder:
    pass
