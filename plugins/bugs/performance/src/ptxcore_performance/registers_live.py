"""How many registers are live along a function."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from ptxcore.flow import overwrites, reads, writes
from ptxcore.ptx import TYPE_BITS, Function, Instruction, Register, Variable
from ptxcore_performance.needs import for_each_function

if TYPE_CHECKING:
    from ptxcore import Context


class Peak(NamedTuple):
    """The highest count, and the index of the first instruction after which it is reached."""

    most: int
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


@for_each_function
def pressure_of(function: Function, context: Context) -> Pressure:
    facts = context.facts(function)
    instructions = function.instructions
    written = [writes(instruction) for instruction in instructions]
    free = _free(function, written)
    # A value that is only ever written under a guard looks live from the entry, but needs no
    # register before its first write.
    unset = facts.liveness.live_in(facts.graph.entry)
    born = {r: n for n in reversed(range(len(written))) for r in written[n] if r in unset}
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
        if born:
            after = {r for r in after if born.get(r, -1) < block.stop}
        for register in live ^ after:
            account(register, 1 if register in after else -1)
        live = after
        for index in reversed(range(block.start, block.stop)):
            counts[index] = total, held, predicates
            for register in written[index]:
                ends = born.get(register) == index or overwrites(instructions[index], register)
                if ends and register in live:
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


def _free(function: Function, written: list[list[Register]]) -> set[Register]:
    """Registers that hold one constant or kernel argument all their life."""
    times = Counter(register for registers in written for register in registers)
    found: set[Register] = set()
    for instruction, registers in zip(function.instructions, written, strict=True):
        if _only_copies(instruction, function) and found.issuperset(reads(instruction)):
            found.update(register for register in registers if times[register] == 1)
    return found


def _only_copies(instruction: Instruction, function: Function) -> bool:
    opcode = instruction.opcode
    if opcode.name == "ld":
        return "const" in opcode.spaces or ("param" in opcode.spaces and function.is_kernel)
    return opcode.name in ("mov", "cvta")
