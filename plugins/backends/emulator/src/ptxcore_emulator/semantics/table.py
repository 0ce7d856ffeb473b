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
    anything. An operation `across_warp` is given every thread's column.
    """

    results: tuple[str, ...]
    sources: tuple[str, ...]
    compute: Callable[..., Any]
    reads_carry: bool = False
    writes_carry: bool = False
    across_warp: bool = False


Builder: TypeAlias = Callable[[Form], Operation]

# Each module has `BUILDERS: dict[str, Builder]`, and is imported when one of its names is met.
FAMILIES: dict[str, str] = {}


@functools.lru_cache(maxsize=8192)
def operation_for(opcode: Opcode, operand_count: int) -> Operation | None:
    """None for an instruction of no family here. Raises UnmodelledError for an unknown form."""
    for family, names in FAMILIES.items():
        if opcode.name in names.split():
            form = Form(opcode, operand_count)
            module = importlib.import_module(f"{__package__}.{family}")
            operation: Operation = module.BUILDERS[opcode.name](form)
            form.finish()
            return operation
    return None
