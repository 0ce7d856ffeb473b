"""Loads and stores of `.param` variables, whose legality depends on the variable's role."""

from __future__ import annotations

from collections.abc import Iterator

from ptxcore.ptx import Address, Function, Instruction, Symbol, Variable
from ptxcore_validity.instructions.kinds import kind_of
from ptxcore_validity.instructions.operands import OPERAND_TYPE
from ptxcore_validity.instructions.problem import Problem


def misuses(instruction: Instruction, function: Function) -> Iterator[Problem]:
    """What the table cannot tell. It already refuses a store to a kernel's parameter."""
    name = instruction.opcode.name
    for operand in instruction.operands:
        symbol = operand.base if isinstance(operand, Address) else None
        if not (isinstance(symbol, Symbol) and isinstance(symbol.declaration, Variable)):
            continue
        role, is_result = kind_of(symbol, function), symbol.declaration in function.returns
        if role == "own" and name == "st" and not is_result:
            yield Problem(OPERAND_TYPE, f"the input parameter `{symbol.name}` cannot be written")
        elif is_result and name == "ld":
            yield Problem(OPERAND_TYPE, f"the return parameter `{symbol.name}` cannot be read")
        elif role == "param" and instruction.guard and name in ("ld", "st"):
            message = f"an access to the call parameter `{symbol.name}` cannot have a guard"
            yield Problem(OPERAND_TYPE, message, "put the guard on the `call` alone")
