"""Reads a compilation unit's device code with libclang, and lowers it to the IR."""

from __future__ import annotations

from importlib import import_module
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
        _programs[unit] = _lowered(unit)
    return _programs[unit]


def _lowered(unit: CompilationUnit) -> Program:
    from concurrent.futures import ThreadPoolExecutor

    from ptxcore_frontend.lowering.parsing import parse

    # The first unit's parse takes about as long as these imports, and clang needs no GIL.
    with ThreadPoolExecutor(1) as beside:
        parsing = beside.submit(parse, unit)
        import_module("ptxcore_frontend.analysis")
        from ptxcore_frontend.lowering.program import lower_unit
    return lower_unit(unit, parsing.result())
