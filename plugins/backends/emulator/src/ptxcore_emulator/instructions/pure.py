"""Runs an operation of the semantics table on a group's registers."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ptxcore.ptx import Operand, Register
from ptxcore_emulator.engine.arrays import by_thread, cast
from ptxcore_emulator.engine.doubts import carried, require_landed
from ptxcore_emulator.engine.operands import Decoder, elements, register_bytes, source, writer
from ptxcore_emulator.engine.values import CARRY, Key, Value
from ptxcore_emulator.instructions.meetings import converged
from ptxcore_emulator.semantics.forms import UnmodelledError, dtype_of
from ptxcore_emulator.semantics.table import Operation, operation_for

if TYPE_CHECKING:
    from ptxcore.ptx import Instruction
    from ptxcore_emulator.engine.code import Step
    from ptxcore_emulator.engine.groups import Group


def decode_pure(decoder: Decoder) -> Step:
    instruction, operands = decoder.instruction, decoder.operands
    operation = operation_for(instruction.opcode, len(operands))
    if operation is None:
        raise UnmodelledError(f"`{instruction.opcode.text}`")
    given: list[Operand] = []
    for operand in operands[1:]:
        given += elements(operand)
    keys = [source(*pair) for pair in zip(given, operation.sources, strict=True)]
    target = operands[0]
    plain = not (operation.reads_carry or operation.writes_carry or operation.across_warp)
    if (
        plain
        and type(target) is Register
        and (len(operation.results) == 1 or operation.first)
        and register_bytes(target) == _dtypes(operation.results)[0].itemsize
        and 1 <= len(keys) <= len(_QUICK)
    ):
        compute = operation.first or operation.compute
        return _QUICK[len(keys) - 1](
            instruction, compute, target, *keys, *_dtypes(operation.sources)
        )
    step = _general(decoder, operation, keys)
    return converged(decoder, step) if operation.across_warp else step


@functools.cache
def _dtypes(type_names: tuple[str, ...]) -> list[np.dtype[Any]]:
    return [dtype_of(name) for name in type_names]


def _general(decoder: Decoder, operation: Operation, keys: list[Key]) -> Step:
    instruction = decoder.instruction
    writers = [writer(element) for element in elements(decoder.operands[0])]
    keys = keys + [CARRY] * operation.reads_carry
    dtypes = _dtypes(operation.sources + ("pred",) * operation.reads_carry)
    if len(writers) > len(operation.results):
        raise UnmodelledError(f"`{instruction.opcode.text}` with these operands")

    def step(group: Group) -> None:
        registers = group.registers
        values = [registers[key] for key in keys]
        arrays = [cast(value.data, dtype) for value, dtype in zip(values, dtypes, strict=True)]
        taint, doubt = 0, None
        for value in values:
            taint |= value.taint
        if operation.across_warp:
            arrays = [by_thread(array, group.machine.width) for array in arrays]
            # Tiles are padded with rows whose products are thrown away, so doubts end here.
            for value in values:
                require_landed(group, instruction, value)
        elif any(value.doubt for value in values):
            doubt = carried(group, instruction, values)
        results = operation.compute(*arrays)
        results = results if isinstance(results, tuple) else (results,)
        for write, data in zip(writers, results, strict=False):
            write(registers, Value(data, taint, doubt))
        if operation.writes_carry:
            registers[CARRY] = Value(results[-1], taint, doubt)

    return step


# Nearly every step is one of these three, and a loop over the operands would double its cost.


def _unary(instruction: Instruction, compute: Any, target: Key, a: Key, a_type: Any) -> Step:
    def step(group: Group) -> None:
        registers = group.registers
        x = registers[a]
        registers[target] = Value(
            compute(x.data if x.data.dtype is a_type else cast(x.data, a_type)),
            x.taint,
            x.doubt and carried(group, instruction, (x,)),
        )

    return step


def _binary(
    instruction: Instruction, compute: Any, target: Key, a: Key, b: Key, a_type: Any, b_type: Any
) -> Step:
    def step(group: Group) -> None:
        registers = group.registers
        x, y = registers[a], registers[b]
        registers[target] = Value(
            compute(
                x.data if x.data.dtype is a_type else cast(x.data, a_type),
                y.data if y.data.dtype is b_type else cast(y.data, b_type),
            ),
            x.taint | y.taint,
            (x.doubt or y.doubt) and carried(group, instruction, (x, y)),
        )

    return step


def _ternary(instruction: Instruction, compute: Any, target: Key, *operands: Any) -> Step:
    a, b, c, a_type, b_type, c_type = operands

    def step(group: Group) -> None:
        registers = group.registers
        x, y, z = registers[a], registers[b], registers[c]
        registers[target] = Value(
            compute(
                x.data if x.data.dtype is a_type else cast(x.data, a_type),
                y.data if y.data.dtype is b_type else cast(y.data, b_type),
                z.data if z.data.dtype is c_type else cast(z.data, c_type),
            ),
            x.taint | y.taint | z.taint,
            (x.doubt or y.doubt or z.doubt) and carried(group, instruction, (x, y, z)),
        )

    return step


_QUICK: tuple[Callable[..., Step], ...] = (_unary, _binary, _ternary)
