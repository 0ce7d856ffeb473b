"""A quantised matrix times one vector or a batch of them, with a warp for each row."""

from __future__ import annotations

from ptxcore_llm.builder import WARP, Builder
from ptxcore_llm.builder_values import Float
from ptxcore_llm.dimensions import Dimensions
from ptxcore_llm.kernels.idioms import add_lane, butterfly, pieces, require_multiple, row_shape
from ptxcore_llm.kernels.quants import BLOCK_WEIGHTS, Quant

_WARPS = 4
_MAX_VECTORS = 8  # that share one decoding of the weights; each takes registers


def gemv(b: Builder, d: Dimensions, batch: int | None = None, *, quant: Quant) -> None:
    """y = x @ weights.T."""
    reason = f"a row of {quant.name} is made of blocks of {BLOCK_WEIGHTS} weights"
    require_multiple("hidden", d.hidden, BLOCK_WEIGHTS, reason)
    rows, blocks, vectors = d.rows or d.intermediate, d.hidden // BLOCK_WEIGHTS, batch or 1
    tiles = pieces(vectors, _MAX_VECTORS)
    tile = pieces(vectors, tiles)
    b.launch(threads=_WARPS * WARP, blocks_x=pieces(rows, _WARPS), blocks_y=tiles)
    # Declared random bytes are below 100, so no f16 factor among them is infinite or NaN.
    weights = b.input("weights", "u8", rows, blocks * quant.block_bytes)
    x = b.input("x", "f32", *row_shape(batch, d.hidden))
    y = b.output("y", "f32", *row_shape(batch, rows))

    thread = b.thread()
    lane, row = thread % WARP, b.block("x") * _WARPS + thread // WARP
    first = b.block("y") * tile if tiles > 1 else 0
    members = [first + offset for offset in range(tile)]
    # The last tile may overhang the batch. It then reads the last vector again, and drops the sum.
    whole = vectors - (tiles - 1) * tile
    inputs = [
        x + (member if isinstance(member, int) else member.at_most(vectors - 1)) * d.hidden
        for member in members
    ]
    with b.when(row < rows):
        weights += row * (blocks * quant.block_bytes)
        sums = [b.real(0) for _ in members]
        with b.loop(0, blocks) as block:
            column, runs = quant.decode(weights + block * quant.block_bytes, lane)
            column += block * BLOCK_WEIGHTS
            for total, vector in zip(sums, inputs, strict=True):
                start = vector + column
                for distance, run in runs.items():
                    values = (start + distance).load_vector(Float, len(run))
                    for weight, value in zip(run, values, strict=True):
                        total.add_product(weight, value)
        sums = [butterfly(total, add_lane) for total in sums]
        leader, y = lane.equals(0), y + row
        for offset, (member, total) in enumerate(zip(members, sums, strict=True)):
            overhangs = offset >= whole
            with b.when(leader & (b.integer(member) < vectors) if overhangs else leader):
                (y + member * rows).store(total)
