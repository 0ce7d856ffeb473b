"""Kernels with no reduction: the residual sum, SwiGLU and RoPE."""

from __future__ import annotations

import math
from collections.abc import Callable

from ptxcore import InputError
from ptxcore_llm.builder import Builder
from ptxcore_llm.builder_values import Float, Int
from ptxcore_llm.dimensions import Dimensions
from ptxcore_llm.kernels.idioms import LOG2_E, own_rows, pieces, require_multiple, row_shape

_THREADS = 256
_MAX_HEAD_DIM = 4096  # the module holds a frequency for each pair


def residual_add(b: Builder, d: Dimensions, batch: int | None = None) -> None:
    _combine(b, ("x", "residual"), d.hidden, batch, Float.__add__)


def swiglu(b: Builder, d: Dimensions, batch: int | None = None) -> None:
    def gated(gate: Float, up: Float) -> Float:
        return gate * ((gate * -LOG2_E).exp2() + 1).reciprocal() * up

    _combine(b, ("gate", "up"), d.intermediate, batch, gated)


def rope(b: Builder, d: Dimensions, batch: int | None = None) -> None:
    """Rotates elements `i` and `i + head_dim / 2` of each head, as GPT-NeoX and Qwen do."""
    require_multiple("head_dim", d.head_dim, 2, "RoPE rotates pairs of elements")
    if d.head_dim > _MAX_HEAD_DIM:
        raise InputError(f"head_dim must be at most {_MAX_HEAD_DIM}, not {d.head_dim}")
    if d.theta < 1:
        raise InputError(f"theta must be at least 1, not {d.theta}: the frequencies must not rise")
    if d.position >= 2**32:
        raise InputError(f"position must fit in 32 bits, and {d.position} does not")
    half = d.head_dim // 2
    b.launch(threads=_THREADS, blocks_x=pieces(d.heads * half, _THREADS), blocks_y=batch or 1)
    shape = row_shape(batch, d.heads, d.head_dim)
    x, y = b.input("x", "f32", *shape), b.output("y", "f32", *shape)
    if batch is None:
        position = b.scalar("position", d.position)
    else:
        position = (b.input("positions", "u32", batch, fill=d.position) + b.block("y")).load(Int)
    x, y = own_rows(b, batch, d.heads * d.head_dim, x, y)

    # In f32, position * frequency loses a digit for each digit of the position. As a 64-bit
    # fraction of a turn, the product wraps round to an angle from -pi to pi with no loss.
    frequencies = (d.theta ** (-i / half) / math.tau for i in range(half))
    turns = b.table("turns_per_position", [round(turn * 2**64) for turn in frequencies])
    pair = b.block("x") * _THREADS + b.thread()
    with b.when(pair < d.heads * half):
        within = pair % half
        low, high = (turns + within).load_vector(Int, 2)
        phase = position * high + position.high_product(low)
        angle = phase.to_float(signed=True) * (math.tau / 2**32)
        sine, cosine = angle.sin(), angle.cos()
        index = pair // half * d.head_dim + within
        x, y = x + index, y + index
        first, second = x.load(Float), (x + half).load(Float)
        y.store(first.fma(cosine, -(second * sine)))
        (y + half).store(second.fma(cosine, first * sine))


def _combine(
    b: Builder,
    names: tuple[str, str],
    length: int,
    batch: int | None,
    operation: Callable[[Float, Float], Float],
) -> None:
    """y = operation(left, right). The rows of a batch are adjacent, so they are one long row."""
    shape = row_shape(batch, length)
    count = math.prod(shape)
    width = math.gcd(count, 4)
    b.launch(threads=_THREADS, blocks_x=pieces(count, _THREADS * width))
    inputs = [b.input(name, "f32", *shape) for name in names]
    y = b.output("y", "f32", *shape)
    index = (b.block("x") * _THREADS + b.thread()) * width
    with b.when(index < count):
        left, right = ((buffer + index).load_vector(Float, width) for buffer in inputs)
        (y + index).store(*map(operation, left, right))
