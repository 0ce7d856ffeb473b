"""GGML's K-quants: how the lanes of a warp decode one block of 256 weights, eight each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ptxcore_llm.builder_memory import Pointer
from ptxcore_llm.builder_values import Float, Int

BLOCK_WEIGHTS = 256
Runs = dict[int, list[Float]]


@dataclass(frozen=True)
class Quant:
    """A block format.

    `decode(block, lane)` gives the lane's first column in the block, and its runs of adjacent
    weights by their distance from that column.
    """

    name: str
    block_bytes: int
    decode: Callable[[Pointer, Int], tuple[Int, Runs]]


def _decode_with_minimums(block: Pointer, lane: Int, *, fifth_bit: bool) -> tuple[Int, Runs]:
    """Q4_K and Q5_K: two f16 factors, 12 bytes of scales, Q5_K's 32 of top bits, 128 of nibbles.

    Each 32 bytes of nibbles hold two groups of 32 weights, and a lane takes one word of them.
    """
    pair, word = lane // 8, lane % 8 * 4
    factors, *packed = block.load_vector(Int, 4)
    nibbles = (block + lane * 4 + (48 if fifth_bit else 16)).load(Int)
    top_bits = (block + word + 16).load(Int) >> pair * 2 if fifth_bit else None

    # The first four scales and minimums have six bits of a byte each. The last four have a
    # nibble in the third word, and the two bits that the first four leave.
    shift, early = pair % 2 * 16, pair < 2
    first, second, third = (part >> shift for part in packed)
    scales = early.select(first & 0x3F3F, third & 0x0F0F | first >> 2 & 0x3030)
    minimums = early.select(second & 0x3F3F, third >> 4 & 0x0F0F | second >> 2 & 0x3030)
    scale_factor, minimum_factor = factors.half(0), -factors.half(1)

    runs = {}
    for group in range(2):
        levels = nibbles >> 4 * group & 0x0F0F0F0F
        if top_bits is not None:
            levels |= top_bits << 4 - group & 0x10101010
        step = scale_factor * scales.byte(group).to_float()
        floor = minimum_factor * minimums.byte(group).to_float()
        runs[32 * group] = [levels.byte(i).to_float().fma(step, floor) for i in range(4)]
    return pair * 64 + word, runs


def _decode_q6k(block: Pointer, lane: Int) -> tuple[Int, Runs]:
    """128 bytes of nibbles, 64 of top bits, 16 signed scales and an f16 factor.

    Blocks of 210 bytes are aligned to two only, so no load is wider than that. Half a warp takes
    128 weights, in which four that lie 32 apart share a byte of top bits.
    """
    half, column = lane // 16, lane % 16 * 2
    low = block + (half * 64 + column)
    nibbles = [(low + offset).load_narrow("u16") for offset in (0, 32)]
    top_bits = (block + (half * 32 + column) + 128).load_narrow("u16")
    scales = block + (half * 8 + column // 16) + 192
    factor = (block + 208).load_narrow("u16").half(0)

    runs = {}
    for group in range(4):
        levels = nibbles[group % 2] >> group // 2 * 4 & 0x0F0F
        levels |= (top_bits >> 2 * group & 0x0303) << 4
        step = factor * (scales + 2 * group).load_narrow("s8").to_float(signed=True)
        floor = step * -32
        runs[32 * group] = [levels.byte(i).to_float().fma(step, floor) for i in range(2)]
    return half * 128 + column, runs


Q4_K = Quant("Q4_K", 144, partial(_decode_with_minimums, fifth_bit=False))
Q5_K = Quant("Q5_K", 176, partial(_decode_with_minimums, fifth_bit=True))
Q6_K = Quant("Q6_K", 210, _decode_q6k)
