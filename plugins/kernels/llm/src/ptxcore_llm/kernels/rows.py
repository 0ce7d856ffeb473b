"""Kernels in which one block reduces a row: RMSNorm, softmax and argmax."""

from __future__ import annotations

import math

from ptxcore import InputError
from ptxcore_llm.builder import Builder
from ptxcore_llm.builder_values import Float, Int
from ptxcore_llm.dimensions import Dimensions
from ptxcore_llm.kernels.idioms import (
    LOG2_E,
    add_lane,
    block_reduce,
    own_rows,
    row_shape,
    sweep,
    vector_width,
)

_THREADS = 256
_F32_RANGE = (2.0**-149, 2.0**127)


def rmsnorm(b: Builder, d: Dimensions, batch: int | None = None, *, vectors: bool = True) -> None:
    """y = x / sqrt(mean(x * x) + epsilon) * weight."""
    if d.epsilon and not _F32_RANGE[0] <= d.epsilon <= _F32_RANGE[1]:
        raise InputError(f"epsilon must be in the range of a positive f32, not {d.epsilon}")
    b.launch(threads=_THREADS, blocks_y=batch or 1)
    x = b.input("x", "f32", *row_shape(batch, d.hidden))
    weight = b.input("weight", "f32", d.hidden)
    y = b.output("y", "f32", *row_shape(batch, d.hidden))
    x, y = own_rows(b, batch, d.hidden, x, y)
    widest = vector_width(d.hidden, batch) if vectors else 1

    squares = b.real(0)
    for index, width in sweep(b, d.hidden, widest):
        for value in (x + index).load_vector(Float, width):
            squares.add_product(value, value)
    scale = block_reduce(b, "sums", squares, add_lane).fma(1 / d.hidden, d.epsilon).rsqrt()
    for index, width in sweep(b, d.hidden, widest):
        values, gains = ((row + index).load_vector(Float, width) for row in (x, weight))
        (y + index).store(*(v * scale * gain for v, gain in zip(values, gains, strict=True)))


def softmax(b: Builder, d: Dimensions) -> None:
    """Over each head's attention scores. A score of -inf, as a mask leaves, gives 0."""
    b.launch(threads=_THREADS, blocks_x=d.heads)
    x = b.input("x", "f32", d.heads, d.sequence)
    y = b.output("y", "f32", d.heads, d.sequence)
    start = b.block("x") * d.sequence
    x, y = x + start, y + start
    widest = vector_width(d.sequence, d.heads)

    peak = b.real(-math.inf)
    for index, width in sweep(b, d.sequence, widest):
        for value in (x + index).load_vector(Float, width):
            peak.assign(peak.maximum(value))
    peak = block_reduce(b, "peaks", peak, _larger_of_lanes)

    def exponentials(index: Int, width: int) -> list[Float]:
        return [((v - peak) * LOG2_E).exp2() for v in (x + index).load_vector(Float, width)]

    total = b.real(0)
    for index, width in sweep(b, d.sequence, widest):
        total.assign(sum(exponentials(index, width), total))
    scale = block_reduce(b, "sums", total, add_lane).reciprocal()
    for index, width in sweep(b, d.sequence, widest):
        (y + index).store(*(value * scale for value in exponentials(index, width)))


def argmax(b: Builder, d: Dimensions) -> None:
    """The first index of the largest logit. NaN never wins, and with no winner it is 0."""
    b.launch(threads=1024)
    logits = b.input("logits", "f32", d.vocab)
    token = b.output("token", "u32", 1)

    best, place = b.real(-math.inf), b.integer(0)
    for index, width in sweep(b, d.vocab, 4):
        for offset, value in enumerate((logits + index).load_vector(Float, width)):
            better = best < value
            best.assign(better.select(value, best))
            place.assign(better.select(index + offset, place))
    peak = block_reduce(b, "peaks", best, _larger_of_lanes)
    candidate = best.equals(peak).select(place, b.integer(d.vocab))
    winner = block_reduce(b, "places", candidate, _lower_of_lanes)
    with b.when(b.thread().equals(0)):
        token.store(winner)


def _larger_of_lanes(own: Float, mask: int) -> Float:
    return own.maximum(own.from_lane_xor(mask))


def _lower_of_lanes(own: Int, mask: int) -> Int:
    return own.at_most(own.from_lane_xor(mask))
