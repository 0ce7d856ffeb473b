from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from ptxcore import Context, Finding, Note, Rule, Severity
from ptxcore.flow import Effect, Facts, addresses, effects, writes
from ptxcore.ptx import (
    TYPE_BITS,
    Function,
    Indexed,
    Instruction,
    Integer,
    Register,
    Sum,
    Symbol,
    Variable,
)
from ptxcore_correctness.analysis.tracing import Passage, Trace
from ptxcore_correctness.analysis.values import MAX_STEPS, Value, ingredients, value_at
from ptxcore_correctness.observers import report_faults

_EXAMPLE = """\
.shared .align 4 .b8 tile[128];
.reg .b64 %address;
mov.u64 %address, tile;
{}st.u32 [%address+4], 1;
"""
RULE = Rule(
    "address-space",
    group="correctness",
    severity=Severity.WARNING,
    explanation="""\
An address from one state space is used in another.

`mov` of a variable and `cvta.to` give an offset within one space; `cvta` gives a generic address.
`ld.shared` and its kind need the offset, and an access that names no space needs the generic
address. ptxas accepts either, and the access then faults or touches other memory. Convert the
address with `cvta` or `cvta.to`, or name the right space in the access.
""",
    bad=_EXAMPLE.format(""),
    good=_EXAMPLE.format("cvta.shared.u64 %address, %address;\n"),
)
report_faults(RULE, "convert the address with cvta, or name the space that it is in")

_SPACES = ("global", "shared", "local", "const")
_ADDITIVE = frozenset({"mov", "cvt", "selp", "add", "sub", "neg", "not", "and", "or", "xor"})


class _Kind(NamedTuple):
    """Where an address points, and whether it is generic or an offset in that space."""

    space: str
    generic: bool

    def fits(self, wanted: str) -> bool:
        # Global addresses are the same in both forms, and compilers rely on it.
        if self.space == "global":
            return wanted in ("global", "generic")
        return wanted == ("generic" if self.generic else self.space)

    def __str__(self) -> str:
        if self.generic and self.space != "global":
            return f"a generic address of {self.space} memory"
        return _noun(self.space)


@RULE.on_function
def check(function: Function, context: Context) -> Iterator[Finding]:
    facts = context.facts(function)
    instructions = function.instructions
    seeds: dict[_Kind, list[Value]] = {}
    for index, instruction in enumerate(instructions):
        if instruction.opcode.name in ("mov", "cvta") and (made := _kind_made(instruction)):
            seeds.setdefault(made, []).extend((result, index) for result in writes(instruction))
    opcodes = {instruction.opcode for instruction in instructions}
    only_global = {space for opcode in opcodes for space in opcode.spaces} <= {"global", "param"}
    for kind, values in seeds.items():
        if kind.space == "global" and only_global:
            continue
        misuse = partial(_misuse, instructions, kind)
        # Telling an offset from a second address is dear, so first see whether it matters.
        if not Trace(facts, values, partial(_passage, instructions), misuse).may_harm:
            continue
        reported = set()
        trace = Trace(facts, values, partial(_checked_passage, facts), misuse)
        for index, register, trail in trace.hits():
            origin = trail.seed[1]
            if index not in reported and isinstance(origin, int):
                reported.add(index)
                wanted = misuse(index, register)
                verb = "can hold" if trail.path else "holds"
                yield Finding(
                    instructions[index],
                    f"`{register.name}` {verb} {kind}, but is used as {_noun(wanted)}",
                    help=_repair(kind, wanted, instructions[index]),
                    related=[Note(instructions[origin], "the address is made here")],
                    cause=(kind, wanted),
                )


def _kind_made(instruction: Instruction) -> _Kind | None:
    opcode, operands = instruction.opcode, instruction.operands
    if len(operands) != 2 or not isinstance(operands[0], Register):
        return None
    if opcode.name == "cvta":
        known = opcode.spaces and opcode.spaces[0] in _SPACES
        return _Kind(opcode.spaces[0], "to" not in opcode.modifiers) if known else None
    match operands[1]:
        case Symbol(_, named) | Sum(Symbol(_, named)) | Indexed(Symbol(_, named)):
            if isinstance(named, Variable) and named.space in _SPACES:
                return _Kind(named.space, False)
    return None


def _misuse(instructions: list[Instruction], kind: _Kind, index: int, register: Register) -> str:
    """The space that an instruction takes a register to be in, when the address is not."""
    instruction = instructions[index]
    opcode = instruction.opcode
    if opcode.name == "tcgen05" and kind.space == "shared":
        return ""  # it can only mean shared memory, and Triton gives it either form
    wanted = [space for address, space in addresses(instruction) if address.base is register]
    if opcode.name == "cvta" and opcode.spaces:
        # Compilers convert to a space ahead of the test that says whether the address is in it.
        wanted = ["generic" if "to" in opcode.modifiers else opcode.spaces[0]]
    return next((space for space in wanted if space != "param" and not kind.fits(space)), "")


def _passage(instructions: list[Instruction], index: int, register: Register) -> Passage:
    instruction = instructions[index]
    name, operands = instruction.opcode.name, instruction.operands
    passes = False
    if name in ("add", "or", "xor"):
        passes = len(operands) == 3 and operands[1] is not operands[2]
    elif name in ("mov", "cvt"):
        passes = len(operands) == 2 and operands[1] is register
    elif name == "sub":
        passes = len(operands) == 3 and operands[2] is not register
    elif name in ("mad", "mad24"):
        passes = len(operands) == 4 and operands[3] is register
    elif name == "and" and len(operands) == 3 and isinstance(mask := operands[2], Integer):
        passes = mask.value >> 12 & 0xFFF == 0xFFF  # aligns the address, and keeps the rest
    elif name == "selp" and len(operands) == 4:
        return Passage.COPY if operands[1] is operands[2] else Passage.SELECT
    return Passage.COPY if passes and isinstance(operands[0], Register) else Passage.NONE


def _checked_passage(facts: Facts, index: int, register: Register) -> Passage:
    """Compilers move an address between spaces by adding the difference of two others."""
    instructions = facts.function.instructions
    instruction = instructions[index]
    if instruction.opcode.name in ("add", "sub", "or", "xor") and not all(
        _is_number(facts, value_at(facts, operand, index))
        for operand in instruction.operands[1:]
        if isinstance(operand, Register) and operand is not register
    ):
        return Passage.NONE
    return _passage(instructions, index, register)


def _is_number(facts: Facts, start: Value) -> bool:
    """Whether a value plainly holds no address."""
    pending, seen = [start], {start}
    for value in pending:
        register, definition = value
        if definition is None or len(seen) > MAX_STEPS:
            return False
        if isinstance(definition, int):
            instruction = facts.function.instructions[definition]
            name = instruction.opcode.name
            if name in ("cvta", "mapa") or (name == "mov" and _kind_made(instruction)):
                return False
            if effects(instruction.opcode) is not Effect.NONE:
                if TYPE_BITS.get(register.variable.type, 64) == 64:
                    return False
                continue
            if name not in _ADDITIVE and name != "mad":
                continue
        fresh = [source for source in ingredients(facts, value) if source not in seen]
        seen.update(fresh)
        pending += fresh
    return True


def _noun(space: str) -> str:
    return "a generic address" if space == "generic" else f"an address in .{space}"


def _repair(kind: _Kind, wanted: str, instruction: Instruction) -> str:
    if instruction.opcode.name == "cvta":
        return f"it is already {kind}: remove or correct this conversion"
    if wanted == "generic":
        return f"convert it with `cvta.{kind.space}`, or add `.{kind.space}` to the access"
    if wanted == kind.space:
        return f"convert it with `cvta.to.{wanted}`, or drop `.{wanted}` from the access"
    return f"it points to {kind.space} memory: access it there, not in `.{wanted}`"
