"""What was learnt of one kernel, and how that travels from a forked helper to its owner."""

from __future__ import annotations

import bisect
import enum
import functools
import io
import pickle
import types
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ptxcore.ptx import Instruction, Module

if TYPE_CHECKING:
    from ptxcore.checking.overlap import Found
    from ptxcore.report import KernelReport, SkippedRule
    from ptxcore.rules import Rule

# Pickle finds these again by name.
_NAMED = (type, enum.Enum, types.FunctionType, types.BuiltinFunctionType, types.NoneType)


@dataclass(frozen=True, kw_only=True)
class Examined:
    """`executed` has only the instructions of the functions that the kernel calls."""

    report: KernelReport
    static: list[Found]
    traced: list[Found]
    crashes: dict[Rule, str]
    skipped: list[SkippedRule]
    tracer_failures: list[str]
    meter_failures: list[str]
    executed: Collection[Instruction]
    options_read: Collection[str]


class TreeCodec:
    """Pickles rules and nodes as references, since a fork has the same ones at the same addresses.

    Any other object that only equals itself is refused: a copy could fold differently.
    """

    def __init__(self, module: Module, rules: Iterable[Rule]) -> None:
        self._module = module
        self._rules = rules

    def dumps(self, result: object) -> bytes:
        stream = io.BytesIO()
        _Pickler(stream, self).dump(result)
        return stream.getvalue()

    def loads(self, data: bytes) -> Any:
        return _Unpickler(io.BytesIO(data), self).load()

    def reference(self, part: object) -> int | None:
        """An address, or for an instruction the complement of its offset."""
        if isinstance(part, Instruction) and self._instruction_at(part.start) is part:
            return ~part.start
        if type(part).__hash__ is not object.__hash__ or isinstance(part, _NAMED):
            return None
        if id(part) not in self._by_address:
            raise pickle.PicklingError(f"a {type(part).__name__} has no equal in another process")
        return id(part)

    def referent(self, reference: int) -> object:
        return self._instruction_at(~reference) if reference < 0 else self._by_address[reference]

    def _instruction_at(self, start: int) -> Instruction | None:
        function = self._module.function_at(start)
        instructions = function.instructions if function else []
        index = bisect.bisect_left(instructions, start, key=lambda each: each.start)
        return instructions[index] if index < len(instructions) else None

    @functools.cached_property
    def _by_address(self) -> dict[int, object]:
        module = self._module
        parts: list[object] = [*self._rules, *module.directives, *module.variables]
        for each in module.functions:
            parts += (each, *each.returns, *each.parameters, *each.directives, *each.variables)
            parts += (*each.labels, *each.target_lists, *each.prototypes)
        return {id(part): part for part in parts}


class _Pickler(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, codec: TreeCodec) -> None:
        super().__init__(stream)
        self._codec = codec

    def persistent_id(self, part: object) -> int | None:
        return self._codec.reference(part)


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, codec: TreeCodec) -> None:
        super().__init__(stream)
        self._codec = codec

    def persistent_load(self, reference: int) -> object:
        return self._codec.referent(reference)
