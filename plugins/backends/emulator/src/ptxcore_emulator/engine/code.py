"""A function, ready to execute: each instruction is decoded when a thread first reaches it."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

from ptxcore.flow import Block, Facts
from ptxcore_emulator.engine.values import Key, keys_of

if TYPE_CHECKING:
    from ptxcore_emulator.engine.groups import Group

# Executes one instruction. It returns True if it has handed the group back to the machine.
Step: TypeAlias = "Callable[[Group], bool | None]"


class Code:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.function = facts.function
        self.graph = facts.graph
        self.instructions = self.function.instructions
        self.steps: list[Step | None] = [None] * len(self.instructions)
        self._live: dict[Block, list[Key]] = {}

    def rank(self, block: Block, latch: Block | None) -> int:
        """A block's turn. A loop's blocks come before all that follows the loop, and threads that
        come back from a `latch` wait at its end, so that each trip starts together.
        """
        forward, backward = self._ranks
        return backward.get(block, forward[block]) if latch else forward[block]

    def live(self, block: Block, index: int) -> list[Key] | None:
        """The registers that may still be read, or None inside a block, where it is not known."""
        if index != block.start:
            return None
        if block not in self._live:
            registers = self.facts.liveness.live_in(block)
            self._live[block] = [key for register in registers for key in keys_of(register)]
        return self._live[block]

    @cached_property
    def _ranks(self) -> tuple[dict[Block, int], dict[Block, int]]:
        loops = self.facts.loops
        nests: dict[object, tuple[float, ...]] = {None: ()}
        turns: list[tuple[tuple[float, ...], bool, Block]] = []
        for each in loops:
            nests[each] = (*nests[each.parent], each.header.rank)
            turns.append(((*nests[each], math.inf), True, each.header))
        turns += [((*nests[loops.innermost(b)], b.rank), False, b) for b in self.graph.order]
        turns.sort(key=lambda turn: turn[0])
        # The exit of a function that never returns has no rank of its own.
        ranks: tuple[dict[Block, int], dict[Block, int]] = ({self.graph.exit: len(turns)}, {})
        for number, (_, is_end, block) in enumerate(turns):
            ranks[is_end][block] = number
        return ranks
