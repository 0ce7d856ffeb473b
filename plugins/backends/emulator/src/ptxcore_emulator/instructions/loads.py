"""Loads and stores."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ptxcore_emulator.engine.access import Reach
from ptxcore_emulator.engine.constants import integer
from ptxcore_emulator.engine.operands import Decode, Decoder
from ptxcore_emulator.engine.transfers import load, store
from ptxcore_emulator.engine.values import Key
from ptxcore_emulator.instructions.modifiers import (
    take_address,
    take_hints,
    take_ordering,
    take_vector,
)
from ptxcore_emulator.semantics.forms import UnmodelledError, dtype_of

if TYPE_CHECKING:
    from ptxcore_emulator.engine.code import Step
    from ptxcore_emulator.engine.groups import Group


def _access(decoder: Decoder, *, writes: bool) -> tuple[Reach, Key, int, str, np.dtype[Any]]:
    form = decoder.form
    base, offset, space = take_address(decoder, 0 if writes else 1)
    take_hints(form)
    ordering, scope = take_ordering(form, "weak")
    type_name = form.need(*form.opcode.types)
    dtype = dtype_of(type_name)
    size = dtype.itemsize * take_vector(form)
    reach = Reach(decoder.instruction, space, size, size, writes, ordering, scope)
    return reach, base, offset, type_name, dtype


def _ld(decoder: Decoder) -> Step:
    reach, base, offset, _, dtype = _access(decoder, writes=False)
    writers = decoder.writers(0)
    polls = reach.ordering != "weak"
    if len(writers) * dtype.itemsize != reach.size:
        raise UnmodelledError(f"`{decoder.form.opcode.text}` with these operands")

    def step(group: Group) -> None:
        registers = group.registers
        values = load(group, reach, registers[base], offset, dtype)
        for write, value in zip(writers, values, strict=True):
            write(registers, value)
        group.polled |= polls

    return step


def _st(decoder: Decoder) -> Step:
    reach, base, offset, type_name, dtype = _access(decoder, writes=True)
    keys = decoder.sources(1, type_name)
    if len(keys) * dtype.itemsize != reach.size:
        raise UnmodelledError(f"`{decoder.form.opcode.text}` with these operands")

    def step(group: Group) -> None:
        registers = group.registers
        store(group, reach, registers[base], offset, [registers[key] for key in keys], dtype)

    return step


def hint(decoder: Decoder) -> Step:
    """An instruction that changes nothing but speed."""
    decoder.form.remaining.clear()
    return lambda group: None


def _create_policy(decoder: Decoder) -> Step:
    """A cache policy is opaque, and only hints use it."""
    decoder.form.remaining.clear()
    (write,), policy = decoder.writers(0), integer(0, "u64")
    return lambda group: write(group.registers, policy)


DECODERS: dict[str, Decode] = {
    "createpolicy": _create_policy,
    "ld": _ld,
    "ldu": _ld,
    "st": _st,
    **dict.fromkeys(["prefetch", "prefetchu", "applypriority", "discard"], hint),
}
