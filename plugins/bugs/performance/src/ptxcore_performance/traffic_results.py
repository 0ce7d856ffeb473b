"""What one launch of a kernel executes and moves. None stands for unknown."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class SpaceTraffic:
    """Accesses to one state space, counted for each thread. Atomics read and write their bytes."""

    loads: int = 0
    stores: int = 0
    atomics: int = 0
    read_bytes: int = 0
    written_bytes: int = 0


@dataclass(frozen=True, kw_only=True)
class AccessFigures:
    """One instruction's accesses to one space. A request is one execution by one warp.

    `coalescing` is the fewest sectors that could hold the bytes over those touched, and
    `conflict_degree` the passes through the banks over the fewest possible: 1 is best for both.
    `remark` says why a figure is unknown, or which guess it rests on.
    """

    line: int
    opcode: str
    space: str
    kind: str
    size_bytes: int
    requests: int
    sectors_per_request: float | None = None
    coalescing: float | None = None
    conflict_degree: float | None = None
    remark: str | None = None


@dataclass(frozen=True, kw_only=True)
class LineWork:
    """How many warps and threads executed the instructions of one line of the PTX."""

    line: int
    warps: int
    threads: int
    flops: int


@dataclass(frozen=True, kw_only=True)
class CutLoop:
    """A loop that was left after at most `trips` trips, at the branch on `line`."""

    line: int
    trips: int


@dataclass(frozen=True, kw_only=True)
class Traffic:
    """Totals are for the whole `grid`, scaled up when `blocks_run` is less than that.

    `totals` is `exact`, `scaled` (from blocks that all did the same), `lower-bound` (loops were
    cut, or the run ended early) or `estimate` (samples decided branches, or the blocks differed).
    `mix` has warp instructions by class.
    `flops` is by precision: with the keys of `KnownDevice.flops_per_second`.
    `global_bytes` is what threads ask of global memory, and `unique_bytes` the distinct bytes
    read plus those written, which no cache can save.
    """

    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    guessed: tuple[str, ...]
    blocks_run: int
    totals: str
    warp_instructions: int
    thread_instructions: int
    mix: dict[str, int]
    flops: dict[str, int] | None
    spaces: dict[str, SpaceTraffic]
    global_bytes: int | None
    unique_bytes: int | None
    accesses: tuple[AccessFigures, ...]
    lines: tuple[LineWork, ...]
    cut_loops: tuple[CutLoop, ...]
    assumptions: tuple[str, ...]
