"""Pairs the accesses that touch one cell and that something has to order.

Plain writes to a cell must be ordered among themselves, so any other access needs comparing with
just the write before it and the write after it. That keeps the pairs in step with the accesses.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ptxcore_correctness.races.arrays import Array, count
from ptxcore_correctness.races.history import History, Rows, unpack


class Pairs(NamedTuple):
    """An earlier access, and the row of a later one. `row` is -1 for one from a summary."""

    row: Array
    thread: Array
    time: Array
    writes: Array
    later: Array

    def where(self, chosen: Array) -> Pairs:
        return Pairs(*(column[chosen] for column in self))


def conflicts(history: History, rows: Rows) -> Pairs:
    writes = rows.of_entries(lambda entry: entry.use.kind != "read")
    strong = rows.of_entries(lambda entry: entry.use.strong)
    asynchronous = any(entry.use.asynchronous for entry in rows.entries)
    if not (history.summaries or asynchronous) and _are_private(rows, writes):
        return Pairs(*[np.zeros(0, np.intp)] * len(Pairs._fields))
    times = rows.of_entries(lambda entry: entry.time)
    earlier, later = _neighbours(rows.cell, writes, strong)
    apart = rows.thread[earlier] != rows.thread[later]
    if asynchronous:
        apart |= rows.of_entries(lambda entry: entry.use.asynchronous)[earlier]
    earlier, later = earlier[apart], later[apart]
    found = [Pairs(earlier, rows.thread[earlier], times[earlier], writes[earlier], later)]
    for name, summary in history.summaries.items():
        stamps = summary[rows.cell]
        later = np.flatnonzero(stamps if name == "write" else stamps * writes)
        thread, time, was_strong = unpack(stamps[later])
        wrote = np.full(len(later), name == "write")
        pairs = Pairs(np.full(len(later), -1), thread, time, wrote, later)
        harmless = (was_strong & strong[later]) | (thread == rows.thread[later])
        found.append(pairs.where(~harmless & (time < times[later])))
    return Pairs(*map(np.concatenate, zip(*found, strict=True))) if len(found) > 1 else found[0]


def _are_private(rows: Rows, writes: Array) -> bool:
    """The usual case, which needs no sort: no other thread touches a cell that one writes."""
    if not len(rows.cell) or (size := rows.cell.item(rows.cell.argmax()) + 1) > 16 * len(rows.cell):
        return False
    owners = np.full(size, -1)
    owners[rows.cell[writes]] = rows.thread[writes]
    found = owners[rows.cell]
    return not count((found >= 0) & (found != rows.thread))


def _neighbours(cells: Array, writes: Array, strong: Array) -> tuple[Array, Array]:
    nothing = np.zeros(0, np.intp)
    if not count(writes) or count(strong) == len(strong):
        return nothing, nothing
    written = cells[writes]
    low, high = written.min(), written.max()
    kept = np.flatnonzero((cells >= low) & (cells <= high))
    keys = cells[kept] - low
    # NumPy sorts 16-bit keys by radix, which is several times quicker.
    order = kept[
        np.argsort(keys.astype(np.uint16) if high - low < 1 << 16 else keys, kind="stable")
    ]
    cells = cells[order]
    if not count(cells[1:] == cells[:-1]):
        return nothing, nothing
    writes, strong = writes[order], strong[order]
    plain_writes, plain_reads, strong_writes = writes & ~strong, ~(writes | strong), writes & strong
    searches = [(np.ones(len(cells), bool), plain_writes, 1), (~plain_writes, plain_writes, -1)]
    if count(strong_writes) and count(plain_reads):
        # Atomics are not ordered among themselves, so the search is made from both sides.
        for side in (1, -1):
            searches += [(plain_reads, strong_writes, side), (strong_writes, plain_reads, side)]
    earlier, later = [], []
    for seekers, sought, side in searches:
        own, other = (
            order[::side][each] for each in _last(cells[::side], seekers[::side], sought[::side])
        )
        earlier.append(other if side == 1 else own)
        later.append(own if side == 1 else other)
    return np.concatenate(earlier), np.concatenate(later)


def _last(cells: Array, seekers: Array, sought: Array) -> tuple[Array, Array]:
    """Each seeker that has a sought row before it in its cell, and the last such row."""
    last = np.maximum.accumulate(np.where(sought, np.arange(len(cells)), -1))[:-1]
    found = np.flatnonzero(seekers[1:] & (last >= 0) & (cells[last] == cells[1:]))
    return found + 1, last[found]
