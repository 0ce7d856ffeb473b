"""What the kernels share: dividing up rows, and reductions over a warp or a block."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from ptxcore import InputError
from ptxcore_llm.builder import WARP, Builder
from ptxcore_llm.builder_memory import Pointer
from ptxcore_llm.builder_values import Float, Int, W

LOG2_E = math.log2(math.e)


def pieces(count: int, size: int) -> int:
    return -(-count // size)


def require_multiple(name: str, value: int, unit: int, reason: str) -> None:
    if value % unit:
        raise InputError(f"{name} must be a multiple of {unit}, not {value}: {reason}")


def row_shape(batch: int | None, *shape: int) -> tuple[int, ...]:
    """`batch` is None in the form of a kernel that has none."""
    return shape if batch is None else (batch, *shape)


def own_rows(b: Builder, batch: int | None, length: int, *buffers: Pointer) -> list[Pointer]:
    """Each buffer at this block's row: the batch lies along the grid's y."""
    start = 0 if batch is None else b.block("y") * length
    return [buffer + start for buffer in buffers]


def vector_width(length: int, rows: int | None) -> int:
    """The most floats in one access that leave every row aligned."""
    return 4 if rows in (None, 1) else math.gcd(length, 4)


def sweep(b: Builder, length: int, width: int) -> Iterator[tuple[Int, int]]:
    """Loops in which a block covers a row: by vectors, then by single elements for the rest.

    Gives each loop's index and width, while the caller writes its body.
    """
    thread, whole = b.thread(), length - length % width
    if whole:
        with b.loop(thread * width, whole, b.threads * width) as index:
            yield index, width
    if whole < length:
        with b.when((index := thread + whole) < length):
            yield index, 1


def butterfly(value: W, merge_with_lane: Callable[[W, int], W], lanes: int = WARP) -> W:
    """Reduce over each group of `lanes`, leaving the result in all of them."""
    while lanes := lanes // 2:
        value = merge_with_lane(value, lanes)
    return value


def add_lane(value: Float, mask: int) -> Float:
    return value + value.from_lane_xor(mask)


def block_reduce(b: Builder, name: str, value: W, merge_with_lane: Callable[[W, int], W]) -> W:
    """The result, in every thread. Each call has its own shared array, so one barrier will do."""
    thread, warps = b.thread(), b.threads // WARP
    slots = b.shared(name, "u32", warps)
    partial = butterfly(value, merge_with_lane)
    with b.when((thread % WARP).equals(0)):
        (slots + thread // WARP).store(partial)
    b.barrier()
    return butterfly((slots + thread % warps).load(type(value)), merge_with_lane, warps)
