"""A ptxcore plugin that finds a debugging printf left in a kernel."""

from collections.abc import Iterator

from ptxcore import Context, Finding, Rule, Severity, hookimpl
from ptxcore.ptx import Function, Symbol

DEVICE_PRINTF = Rule(
    "device-printf",
    group="performance",
    severity=Severity.WARNING,
    explanation="""A kernel calls printf.

    The call costs registers and a stack frame even when it is not taken. Remove it.""",
)


@DEVICE_PRINTF.on_function
def find_printf(function: Function, context: Context) -> Iterator[Finding]:
    for instruction in function.instructions:
        names = {operand.name for operand in instruction.operands if isinstance(operand, Symbol)}
        if instruction.opcode.name == "call" and "vprintf" in names:
            yield Finding(instruction, "printf is called here", help="remove it before release")


@hookimpl
def ptxcore_rules() -> list[Rule]:
    return [DEVICE_PRINTF]
