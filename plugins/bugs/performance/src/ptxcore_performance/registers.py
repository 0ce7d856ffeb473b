"""A kernel's registers: declared, live at once, and physical."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ptxcore import Context
    from ptxcore.jit import Resources
    from ptxcore.ptx import Function


@dataclass(frozen=True, kw_only=True)
class Registers:
    """Counts for each thread. Live and physical ones are of 32-bit registers: an f64 takes two.

    `declared` has the keys `f32`, `f64`, `b32`, `b64`, `b16` and `pred`, and `b128` if there are
    any. `live_by_line` is what is live after the instructions of each PTX line. `physical` is the
    assembler's count when `source` is `ptxas`, and `estimate` when it is `estimate`; only the
    assembler knows the spills.
    """

    declared: Mapping[str, int]
    peak_live: int
    peak_line: int | None
    peak_live_predicates: int
    live_by_line: Mapping[int, int]
    estimate: int
    physical: int
    source: str
    spill_store_bytes: int | None
    spill_load_bytes: int | None
    stack_bytes: int | None


def registers_of(
    kernel: Function, context: Context, compiled: Resources | None = None
) -> Registers:
    """`compiled` is the kernel's entry in `ptxcore.compiled_resources(module, arch)`, if any."""
    raise NotImplementedError
