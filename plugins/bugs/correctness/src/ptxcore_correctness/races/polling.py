"""Tells a volatile flag that threads wait on from volatile data that they merely exchange."""

from __future__ import annotations

from ptxcore.flow import Facts, addresses
from ptxcore.ptx import Address


def polled_addresses(facts: Facts) -> set[Address]:
    """The operands of volatile loads in loops that store nothing."""
    found: set[Address] = set()
    instructions = facts.function.instructions
    for loop in facts.loops:
        if loop.children:
            continue
        body = [each for block in loop.blocks() for each in instructions[block.start : block.stop]]
        if not any(each.opcode.name == "st" and "local" not in each.opcode.spaces for each in body):
            loads = (each for each in body if "volatile" in each.opcode.modifiers)
            found.update(address for load in loads for address, _ in addresses(load))
    return found
