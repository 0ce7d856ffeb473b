"""Reads a compilation unit's device code with libclang, and lowers it to the IR."""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from ptxcore import PtxcoreError

if TYPE_CHECKING:
    from ptxcore.porting import CompilationUnit
    from ptxcore_frontend.ir.program import Program

__all__ = ["read"]

_programs: WeakKeyDictionary[CompilationUnit, Program] = WeakKeyDictionary()


def read(unit: CompilationUnit) -> Program:
    """What cannot be lowered exactly is an obstacle. Raises PtxcoreError without libclang."""
    if unit not in _programs:
        if find_spec("clang") is None:
            raise PtxcoreError(
                "this target needs libclang, which is not installed; "
                'run `pip install ".[port]"` in a clone of ptxcore'
            )
        from ptxcore_frontend.lowering.program import lower_unit

        _programs[unit] = lower_unit(unit)
    return _programs[unit]
