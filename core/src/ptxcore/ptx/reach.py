"""The variables that a kernel can get at."""

from __future__ import annotations

from ptxcore.ptx.nodes import Function, Variable
from ptxcore.ptx.operands import Integer, Register, Symbol, names_in


def reached_variables(kernel: Function) -> list[Variable]:
    """The variables that a kernel names, itself or through the functions that it names."""
    functions = [kernel]
    seen: set[object] = {kernel}
    for function in functions:
        operands = [
            operand
            for found in function.instructions
            for operand in found.operands
            if type(operand) is not Register and type(operand) is not Integer
        ]
        for name in (name for operand in operands for name in names_in(operand)):
            found = name.declaration if isinstance(name, Symbol) else None
            if isinstance(found, Function):
                found = found.definition or found
                if found not in seen and not found.is_kernel:
                    functions.append(found)
            seen.add(found)
    return [found for found in seen if isinstance(found, Variable)]
