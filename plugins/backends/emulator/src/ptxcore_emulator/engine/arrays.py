"""Small operations on arrays of blocks by threads, either axis of which may be broadcast."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from ptxcore.trace import WARP_SIZE
from ptxcore_emulator.semantics.forms import UNSIGNED, Array

FULL_WARP = 0xFFFF_FFFF
# Several times quicker than `any` and `all` on small arrays, and twice again without dispatching.
count: Callable[[Array], int] = inspect.unwrap(np.count_nonzero)


@functools.cache
def carrier(size_bytes: int) -> np.dtype[Any]:
    """A type of this size whose bits survive copying."""
    return UNSIGNED.get(size_bytes) or np.dtype(f"V{size_bytes}")


def scalar(value: object, dtype: np.dtype[Any] | type) -> Array:
    """One value for all threads."""
    return np.array([[value]], dtype)


def bits_of(data: Array) -> Array:
    return data.view(carrier(data.itemsize))


def cast(data: Array, dtype: np.dtype[Any]) -> Array:
    """The same bits as another type: cut short, or extended with zeros."""
    if data.dtype is dtype:
        return data
    if data.itemsize == dtype.itemsize:
        return data.view(dtype)
    return bits_of(data).astype(UNSIGNED[dtype.itemsize]).view(dtype)


def widened(data: Array, size_bytes: int) -> Array:
    """A result as a wider register holds it."""
    return (data if data.dtype.kind == "i" else bits_of(data)).astype(UNSIGNED[size_bytes])


def spread(data: Array, shape: tuple[int, ...]) -> Array:
    """The array with its broadcast axes written out."""
    if data.shape == shape:
        return data
    whole = np.empty(shape, data.dtype)
    whole[...] = data
    return whole


def common_shape(*arrays: Array) -> tuple[int, int]:
    rows = columns = 1
    for each in arrays:
        shape = each.shape
        if rows == 1:
            rows = shape[0]
        if columns == 1:
            columns = shape[1]
    return rows, columns


def by_thread(data: Array, width: int) -> Array:
    """The array with a column for every thread."""
    return spread(data, (data.shape[0], width))


def stacked(elements: list[Array]) -> Array:
    """Arrays of one type, side by side along a third axis."""
    if len(elements) == 1:
        return elements[0][..., None]
    whole = np.empty((*common_shape(*elements), len(elements)), elements[0].dtype)
    for position, element in enumerate(elements):
        whole[..., position] = element
    return whole


def first(mask: Array) -> tuple[int, int]:
    """The row and column of the first thread in a mask."""
    return divmod(int(mask.argmax()), int(mask.shape[1]))


def at(data: Array, row: int, column: int) -> Any:
    """One thread's value, as a Python number."""
    return data.item(row if data.shape[0] > 1 else 0, column if data.shape[1] > 1 else 0)


def ballot(mask: Array, width: int) -> Array:
    """For each thread, the lanes of its warp that are in the mask, as bits."""
    packed = np.packbits(by_thread(mask, width), axis=1, bitorder="little")
    return np.ascontiguousarray(packed).view(np.uint32).repeat(WARP_SIZE, axis=1)


def same_bits(left: Array, right: Array) -> bool:
    return left is right or (left.shape == right.shape and left.tobytes() == right.tobytes())
