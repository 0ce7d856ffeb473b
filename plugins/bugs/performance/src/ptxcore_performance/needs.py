"""What a kernel's text says that each of its blocks needs, registers apart."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ptxcore.ptx import Function, Integer, Symbol, reached_variables

if TYPE_CHECKING:
    from ptxcore import Context
    from ptxcore.ptx import Module

_ALL_BARRIERS = 16


def is_debug(module: Module) -> bool:
    """Whether ptxas is told not to optimise the module."""
    target = module.directive("target")
    return target is not None and "debug" in target.values


def number_of(kernel: Function, directive: str) -> int | None:
    """The product of a directive's numbers: the threads of `.reqntid 32, 8`."""
    found = kernel.directive(directive)
    values = found.values if found else ()
    return math.prod(n for n in values if isinstance(n, int)) or None if values else None


def threads_of(kernel: Function, context: Context) -> int | None:
    """The size of the block where it is certain: from `.reqntid`, or a known launch."""
    launch = context.launches.get(kernel.name)
    return math.prod(launch.block) if launch and launch.block else number_of(kernel, "reqntid")


def with_callees(kernel: Function) -> list[Function]:
    """A kernel, then the functions with a body that it calls by name, directly or not."""
    functions = {kernel: None}
    pending = [kernel]
    for function in pending:
        for callee in callees(function):
            if callee not in functions:
                functions[callee] = None
                pending.append(callee)
    return pending


def callees(function: Function) -> list[Function]:
    calls = (found for found in function.instructions if found.opcode.name == "call")
    named = (part.declaration for call in calls for part in call.operands if type(part) is Symbol)
    found = (each.definition or each for each in named if isinstance(each, Function))
    return [each for each in found if each.body and each.intact]


def static_shared_bytes(kernel: Function, context: Context) -> int:
    """The size of the `.shared` variables that a kernel is charged for, with their padding."""
    module = context.module
    found = {each for each in kernel.variables if each.space == "shared"}
    owners: list[Module | Function] = [module, *(f for f in module.functions if not f.is_kernel)]
    # Following the names reads every operand, which few modules give cause for.
    if any(v.space == "shared" and v.size_bytes for owner in owners for v in owner.variables):
        found.update(each for each in reached_variables(kernel) if each.space == "shared")
    size = 0
    for variable in sorted(found, key=lambda variable: variable.start):
        if variable.size_bytes:
            size += -size % variable.alignment_bytes + variable.size_bytes
    return size


def barriers_of(kernel: Function) -> int:
    """How many named barriers a block is given: all of them if a register chooses one."""
    count = 0
    for function in with_callees(kernel):
        for instruction in function.instructions:
            opcode = instruction.opcode
            if opcode.name in ("bar", "barrier") and {"warp", "cluster"}.isdisjoint(
                opcode.modifiers
            ):
                for number in instruction.operands["red" in opcode.modifiers :][:1]:
                    used = number.value + 1 if isinstance(number, Integer) else _ALL_BARRIERS
                    count = max(count, used)
    return min(count, _ALL_BARRIERS)
