"""How many registers are live along a function."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from ptxcore.flow import overwrites, reads, writes
from ptxcore.ptx import TYPE_BITS, Function, Instruction, Register, Variable

if TYPE_CHECKING:
    from ptxcore import Context


class Peak(NamedTuple):
    """The highest count, and the index of the first instruction after which it is reached."""

    count: int  # type: ignore[assignment]
    at: int


class Pressure(NamedTuple):
    """`live` has a count of 32-bit registers for each instruction; 0 for an unreachable one.

    `held` is the peak of what ptxas has to keep: it leaves out constants and kernel arguments,
    which an instruction reads in place.
    """

    live: list[int]
    held: Peak
    predicates: Peak


def words(variable: Variable) -> int:
    """How many 32-bit registers one register of this declaration takes; none for a predicate."""
    if variable.type == "pred":
        return 0
    return -(-TYPE_BITS.get(variable.type, 64) * variable.vector // 32)


def pressure_of(function: Function, context: Context) -> Pressure:
    """Computed once, however many rules and callers ask."""
    known = context.once(_pressures)
    if function not in known:
        known[function] = _measure(function, context)
    return known[function]


def _pressures(_: Context) -> dict[Function, Pressure]:
    return {}


def _measure(function: Function, context: Context) -> Pressure:
    facts = context.facts(function)
    instructions = function.instructions
    written = [writes(instruction) for instruction in instructions]
    free = set(_free(function, written))
    sizes = {variable: words(variable) for variable in function.variables}
    counts = [(0, 0, 0)] * len(instructions)
    live: set[Register] = set()
    total = held = predicates = 0

    def account(register: Register, sign: int) -> None:
        nonlocal total, held, predicates
        size = sizes.get(register.variable, 1)
        total += sign * size
        if register not in free:
            held += sign * size
            predicates += sign * (not size)

    for block in reversed(facts.graph.order):
        # Neighbouring blocks share most of what is live, so only the difference is counted.
        after = facts.liveness.live_out(block)
        for register in live ^ after:
            account(register, 1 if register in after else -1)
        live = after
        for index in reversed(range(block.start, block.stop)):
            counts[index] = total, held, predicates
            for register in written[index]:
                if register in live and overwrites(instructions[index], register):
                    live.remove(register)
                    account(register, -1)
            for register in reads(instructions[index]):
                if register not in live:
                    live.add(register)
                    account(register, 1)
    totals, helds, predicate_counts = ([each[n] for each in counts] for n in range(3))
    return Pressure(totals, _peak(helds), _peak(predicate_counts))


def _peak(counts: list[int]) -> Peak:
    most = max(counts, default=0)
    return Peak(most, counts.index(most) if counts else 0)


def _free(function: Function, written: list[list[Register]]) -> Iterator[Register]:
    """Registers that hold one constant or kernel argument all their life."""
    times = Counter(register for registers in written for register in registers)
    found: set[Register] = set()
    for instruction, registers in zip(function.instructions, written, strict=True):
        if _only_copies(instruction, function) and found.issuperset(reads(instruction)):
            found.update(register for register in registers if times[register] == 1)
    return iter(found)


def _only_copies(instruction: Instruction, function: Function) -> bool:
    opcode = instruction.opcode
    if opcode.name == "ld":
        return "const" in opcode.spaces or ("param" in opcode.spaces and function.is_kernel)
    return opcode.name in ("mov", "cvta")
