"""Finds the targets and versions under which ptxas takes each use."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from concurrent.futures import Executor

from . import oracle
from .oracle import Setting
from .search import Use

_PLAIN = "10 11 12 13 20 30 32 35 37 50 52 53 60 61 62 70 72 75 80 86 87 88 89 90 90a"
TARGETS = [f"sm_{name}" for name in _PLAIN.split()] + [
    f"sm_{number}{variant}"
    for number in (100, 101, 103, 110, 120, 121)
    for variant in ("", "a", "f")
]
# Under the oldest setting ptxas names every feature that a statement uses. The others bring out
# what is tied to particular GPUs, or is only checked once the instruction itself exists.
_TELLING = [oracle.OLDEST, oracle.NEWEST, Setting("sm_120a", "9.0"), Setting("sm_90", "9.0")]
_TELLING += [Setting("sm_70", "6.0"), Setting("sm_80", "7.0"), Setting("sm_90", "7.8")]


def versions() -> list[str]:
    return oracle.ask("-version-ls").split()


def find_grid(pool: Executor) -> list[Setting]:
    """Every pair of a target and a version that goes together, by target and then version."""
    pairs = [Setting(*pair) for pair in itertools.product(TARGETS, versions())]
    return list(itertools.compress(pairs, pool.map(oracle.accepts_header, pairs, chunksize=20)))


def stand_ins(uses: Sequence[Use]) -> list[str]:
    """For each use, one statement shared by all that draw the same complaints from ptxas."""
    statements = [use.statement for use in uses]
    complaints = [map(hash, oracle.judge(statements, setting)) for setting in _TELLING]
    first: dict[object, str] = {}
    return [
        first.setdefault((use.setting, *errors), statement)
        for use, statement, *errors in zip(uses, statements, *complaints, strict=True)
    ]


def find_gates(statements: list[str], grid: list[Setting], pool: Executor) -> dict[str, str]:
    """Where each statement is legal, as `describe` spells it; empty if nowhere."""
    columns = pool.map(_passes, itertools.repeat(statements), grid)
    rows = list(zip(*columns, strict=True))
    described = {row: describe(grid, list(itertools.compress(grid, row))) for row in set(rows)}
    return {statement: described[row] for statement, row in zip(statements, rows, strict=True)}


def describe(grid: list[Setting], legal: list[Setting]) -> str:
    """`sm_89 8.1..; sm_90+ 7.8..`: targets, then the versions, open-ended if still current."""
    oldest = dict(reversed(grid))
    first = dict(reversed(legal))
    last = {target: version if version != grid[-1].version else "" for target, version in legal}
    groups: list[tuple[list[str], str, str]] = []
    for target in filter(first.__contains__, TARGETS):
        since = max(groups[-1][1], oldest[target]) if groups else None
        if since != first[target] or groups[-1][2] != last[target]:
            groups.append(([], first[target], last[target]))
        groups[-1][0].append(target)
    if groups and (tail := groups[-1][0]) == TARGETS[-len(tail) :] and len(tail) > 2:
        tail[:] = [f"{tail[0]}+"]
    return "; ".join(f"{' '.join(names)} {since}..{until}" for names, since, until in groups)


def _passes(statements: list[str], setting: Setting) -> list[bool]:
    return [not errors for errors in oracle.judge(statements, setting)]
