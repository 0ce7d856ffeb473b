"""The table of instructions whose results depend on their operands alone."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from ptxcore.ptx import Opcode
from ptxcore_emulator.semantics.forms import Form


@dataclass(frozen=True, slots=True)
class Operation:
    """`compute` takes an array for each of `sources` and gives one for each of `results`.

    Both name PTX types, in operand order, with the elements of `{a, b}` and `d|p` in line. A
    single result is given bare, and several as a tuple; results without an operand are dropped.
    The carry flag is one more `pred`, last. Arrays have two axes, blocks and threads, which
    broadcast; they are shared, and so never changed in place. Threads that take no part hold
    anything. An operation `across_warp` is given every thread's column. `first`, if there is one,
    gives the first result alone, for less work.
    """

    results: tuple[str, ...]
    sources: tuple[str, ...]
    compute: Callable[..., Any]
    reads_carry: bool = False
    writes_carry: bool = False
    across_warp: bool = False
    first: Callable[..., Any] | None = None


Builder: TypeAlias = Callable[[Form], Operation]

FLOATS = ("f16", "f16x2", "bf16", "bf16x2", "f32", "f32x2", "f64")

# Each module has `BUILDERS: dict[str, Builder]`, and is imported when one of its names is met.
FAMILIES: dict[str, str] = {
    "floats": "add sub mul mad div abs neg min max fma copysign rcp sqrt rsqrt sin cos lg2 ex2"
    " tanh",
    "integers": "add sub mul mad div abs neg min max addc subc madc mul24 mad24 rem sad dp2a dp4a",
    "bits": "and or xor not cnot lop3 shl shr shf popc clz bfind fns brev bfe bfi szext bmsk prmt",
    "comparisons": "set setp selp slct testp",
    "conversions": "cvt",
    "video": "vadd vsub vabsdiff vmin vmax vshl vshr vset vadd2 vsub2 vavrg2 vabsdiff2 vmin2 vmax2"
    " vset2 vadd4 vsub4 vavrg4 vabsdiff4 vmin4 vmax4 vset4 vmad",
    "matrix": "mma wmma movmatrix",
}


@functools.lru_cache(maxsize=8192)
def operation_for(opcode: Opcode, operand_count: int) -> Operation | None:
    """None for an instruction of no family here. Raises UnmodelledError for an unknown form."""
    for family, names in FAMILIES.items():
        if family == "floats" and not any(kind in FLOATS for kind in opcode.types):
            continue
        if opcode.name in names.split():
            form = Form(opcode, operand_count)
            module = importlib.import_module(f"{__package__}.{family}")
            operation: Operation = module.BUILDERS[opcode.name](form)
            form.finish()
            return operation
    return None
