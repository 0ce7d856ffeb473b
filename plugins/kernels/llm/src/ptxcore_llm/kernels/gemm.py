"""A tiled matrix product on tensor cores: f16 operands and f32 sums."""

from __future__ import annotations

import math
from itertools import product

from ptxcore_llm.builder import WARP, Builder
from ptxcore_llm.builder_memory import Pointer
from ptxcore_llm.builder_values import Float, Int
from ptxcore_llm.dimensions import Dimensions
from ptxcore_llm.kernels.idioms import pieces, require_multiple

_TILE = 64  # a block's outputs each way, and the depth that it takes at a time
_THREADS = 128  # four warps, with 32 by 32 outputs each
_CHUNK = 8  # the f16 in 16 bytes
_PITCH = _TILE + _CHUNK  # padded, so that the eight rows of a matrix lie in different banks
_ROWS_AT_ONCE = _THREADS * _CHUNK // _TILE

# A warp's 16x8 tiles of sums, by their row and column among the tiles.
_Sums = dict[tuple[int, int], list[Float]]


def gemm(b: Builder, d: Dimensions) -> None:
    """y = x @ weights.T."""
    require_multiple("hidden", d.hidden, _CHUNK, "rows of f16 are read 16 aligned bytes at a time")
    rows = d.rows or d.intermediate
    b.launch(threads=_THREADS, blocks_x=pieces(rows, _TILE), blocks_y=pieces(d.batch, _TILE))
    weights = b.input("weights", "f16", rows, d.hidden)
    x = b.input("x", "f16", d.batch, d.hidden)
    y = b.output("y", "f32", d.batch, rows)
    x_tile, weight_tile = (b.shared(name, "f16", _TILE * _PITCH) for name in ("xs", "ws"))

    thread = b.thread()
    lane, warp = thread % WARP, thread // WARP
    top, left = b.block("y") * _TILE, b.block("x") * _TILE
    warp_top, warp_left = warp // 2 * WARP, warp % 2 * WARP
    copy_row, copy_column = thread // (_TILE // _CHUNK), thread % (_TILE // _CHUNK) * _CHUNK
    slots = [tile + (copy_row * _PITCH + copy_column) for tile in (x_tile, weight_tile)]
    x_row = x_tile + (warp_top + lane) * _PITCH
    weight_row = weight_tile + (warp_left + lane) * _PITCH

    sums = {place: [b.real(0) for _ in range(4)] for place in product(range(2), range(4))}
    with b.loop(0, d.hidden, _TILE) as depth:
        column = depth + copy_column
        fetched = [
            _fetch(b, x, (d.batch, d.hidden), top + copy_row, column),
            _fetch(b, weights, (rows, d.hidden), left + copy_row, column),
        ]
        b.barrier()  # after the fetch, which then overlaps other warps' work on the last tiles
        for slot, chunks in zip(slots, fetched, strict=True):
            for number, chunk in enumerate(chunks):
                (slot + number * _ROWS_AT_ONCE * _PITCH).store(*chunk)
        b.barrier()
        _multiply(b, sums, x_row, weight_row)
    row, column = top + warp_top + lane // 4, left + warp_left + lane % 4 * 2
    _store(b, sums, y, (d.batch, rows), row, column)


def _fetch(
    b: Builder, matrix: Pointer, shape: tuple[int, int], row: Int, column: Int
) -> list[list[Int]]:
    """A thread's chunks of one tile, with zeros for what lies outside the matrix."""
    height, width = shape
    chunks, inside = [], column < width
    for down in range(0, _TILE, _ROWS_AT_ONCE):
        chunks.append([b.integer(0) for _ in range(4)])
        with b.when(inside & ((own_row := row + down) < height)):
            (matrix + (own_row * width + column)).load_into(chunks[-1])
    return chunks


def _multiply(b: Builder, sums: _Sums, x_row: Pointer, weight_row: Pointer) -> None:
    step = 16 if b.arch.number >= 80 else 8
    for depth in range(0, _TILE, step):
        chunks = range(depth, depth + step, _CHUNK)
        xs = [(x_row + chunk).load_matrices() for chunk in chunks]
        ws = [(weight_row + chunk).load_matrices() for chunk in chunks]
        for (down, across), tile in sums.items():
            left = [part for matrices in xs for part in matrices[2 * down : 2 * down + 2]]
            b.mma(tile, left, [matrices[across] for matrices in ws])


def _store(
    b: Builder, sums: _Sums, y: Pointer, shape: tuple[int, int], row: Int, column: Int
) -> None:
    """Of each tile, a lane holds two adjacent sums in one row and two more 8 rows below."""
    height, width = shape
    together = math.gcd(width, 2)
    for down, lower in product(range(2), range(2)):
        with b.when((own_row := row + (16 * down + 8 * lower)) < height):
            start = y + (own_row * width + column)
            for across, part in product(range(4), range(0, 2, together)):
                first = 2 * lower + part
                with b.when(column + (8 * across + part) < width):
                    (start + (8 * across + part)).store(*sums[down, across][first:][:together])
