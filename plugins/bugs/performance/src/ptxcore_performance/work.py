"""What an instruction does: its class, its floating-point operations, and its kind of access."""

from __future__ import annotations

import functools
import math
import re
from typing import NamedTuple

from ptxcore.ptx import Opcode
from ptxcore.trace import WARP_SIZE, Taint

# An address that rests on one of these says nothing of a real launch.
UNKNOWABLE = Taint.DATA | Taint.UNMODELLED
_CLASSES = {
    name: kind
    for kind, names in {
        "memory": "ld ldu st atom red cp ldmatrix stmatrix tex tld4 suld sust sured multimem "
        "prefetch prefetchu",
        "control": "bra brx call ret exit trap",
        "synchronisation": "bar barrier membar fence mbarrier",
        "warp": "shfl vote match redux elect activemask movmatrix",
        "conversion": "cvt",
        "move": "mov cvta selp slct prmt",
        "comparison": "setp set testp",
        "tensor": "mma wmma wgmma tcgen05",
    }.items()
    for name in names.split()
}
_FLOPS = {
    **dict.fromkeys("add sub mul div rcp sqrt rsqrt ex2 lg2 sin cos tanh".split(), 1),
    **dict.fromkeys(("fma", "mad"), 2),
}
_FLOAT = re.compile(r"(f16|bf16|f32|f64)(x2)?")
_SHAPE = re.compile(r"\.m(\d+)n(\d+)k(\d+)\b")
_FACTORS = {
    **dict.fromkeys(("e4m3", "e5m2", "e3m2", "e2m3"), "f8"),
    **dict.fromkeys(("s8", "u8"), "i8"),
    **dict.fromkeys(("s4", "u4"), "i4"),
    "e2m1": "f4",
}
_WARPGROUP_SIZE = 4 * WARP_SIZE


class Work(NamedTuple):
    """`flops` are for one thread, and None where the instruction does not show them."""

    kind: str
    precision: str = ""
    flops: int | None = 0


@functools.lru_cache(maxsize=8192)
def work_of(opcode: Opcode) -> Work:
    name, modifiers = opcode.name, opcode.modifiers
    if name == "mma" or {"mma", "mma_async"} & set(modifiers):
        return _product(opcode)
    kind = _CLASSES.get(name)
    if "param" in opcode.spaces:
        return Work("move")  # parameters are in registers or constants once compiled
    if name == "wmma":
        return Work("memory")
    number = next(filter(None, map(_FLOAT.fullmatch, opcode.types)), None)
    if number is None:
        return Work(kind or ("integer" if opcode.types else "other"))
    flops = _FLOPS.get(name, 0)
    if name in ("atom", "red") and "add" in modifiers:
        flops = next((int(each[1]) for each in modifiers if each in ("v2", "v4", "v8")), 1)
    return Work(kind or "float", number[1], flops * (2 if number[2] else 1))


@functools.lru_cache(maxsize=8192)
def has_lane_addresses(opcode: Opcode) -> bool:
    """Whether a trace shows the very addresses that the lanes send to memory. How the hardware
    splits up a bulk copy, or the matrices of `wmma` and `wgmma`, is not documented.
    """
    if opcode.name == "cp":
        return not {"bulk", "mbarrier"} & set(opcode.modifiers)
    return opcode.name in ("ld", "ldu", "st", "atom", "red", "ldmatrix", "stmatrix")


def moves_unseen_bytes(opcode: Opcode) -> bool:
    """Whether it reaches global memory through a texture, a surface or a tensor map."""
    if opcode.name == "cp":
        return "tensor" in opcode.modifiers and "prefetch" not in opcode.modifiers
    return opcode.name in ("tex", "tld4", "suld", "sust", "sured", "multimem")


def _product(opcode: Opcode) -> Work:
    shape, types = _SHAPE.search(opcode.text), opcode.types
    if shape is None or len(types) < 2:
        return Work("tensor", flops=None)
    sizes = tuple(map(int, shape.groups()))
    # A `wmma` of halves names only the types of its accumulators.
    factor = "f16" if len(types) == 2 else _FACTORS.get(types[1], types[1])
    flops = 2 * math.prod(sizes)
    if opcode.name == "mma" and sizes == (8, 8, 4) and factor == "f16":
        flops *= 4  # each quarter of the warp has a product of its own
    if any(each.partition("::")[0] == "sp" for each in opcode.modifiers):
        flops //= 2  # the zeros are skipped, so these compare with the dense peak
    threads = _WARPGROUP_SIZE if opcode.name == "wgmma" else WARP_SIZE
    return Work("tensor", f"tensor_{factor}", flops // threads)
