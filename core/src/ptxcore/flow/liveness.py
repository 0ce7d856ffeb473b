"""Which registers hold a value that may still be read."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterator

from ptxcore.flow.definitions import Definitions
from ptxcore.flow.graph import Block, FlowGraph
from ptxcore.flow.roles import overwrites, reads_and_writes, writes
from ptxcore.flow.solver import solve
from ptxcore.ptx import Function, Instruction, Register

# Only registers that cross blocks get a bit. They are numbered in text order and solved in
# batches, each over the blocks where it is live: one bitset of them all in every block would
# grow with the square of a long function.
_BATCH = 2048


class Liveness:
    """A register is live where some path reads it before overwriting it.

    Results in registers are live at the exit. Nothing is live in an unreachable block.
    """

    def __init__(self, function: Function, graph: FlowGraph, definitions: Definitions) -> None:
        self._instructions = function.instructions
        used: dict[int, dict[Block, int]] = defaultdict(lambda: defaultdict(int))
        killed: dict[int, dict[Block, int]] = defaultdict(lambda: defaultdict(int))
        crossing = definitions._read_from_other_blocks()
        if results := set(function.returns):
            for register in {each for found in self._instructions for each in writes(found)}:
                if register.variable in results:
                    crossing.setdefault(register, []).append(graph.exit)
        for number, (register, blocks) in enumerate(crossing.items()):
            batch, bit = number // _BATCH, 1 << number % _BATCH
            for block in blocks:
                used[batch][block] |= bit
            for index in definitions._overwriters(register):
                killed[batch][graph.block_of(index)] |= bit

        self._registers = list(crossing)
        self._at_start: dict[Block, dict[int, int]] = defaultdict(dict)
        for batch in list(used):
            self._solve(batch, used.pop(batch), killed.pop(batch, {}))

    def live_in(self, block: Block) -> set[Register]:
        """The registers that are live at the start of a block."""
        live = set()
        for batch, bits in self._at_start.get(block, {}).items():
            rest = bits
            while rest:
                bit = rest.bit_length() - 1
                live.add(self._registers[batch * _BATCH + bit])
                rest ^= 1 << bit
        return live

    def live_out(self, block: Block) -> set[Register]:
        """The registers that are live at the end of a block."""
        if not block.reachable:
            return set()
        return set().union(*map(self.live_in, block.successors or [block]))

    def backwards(self, block: Block) -> Iterator[tuple[int, set[Register]]]:
        """Each index of a reachable block, last first, with the registers that are live after it.

        The one set is updated in place: copy it to keep it.
        """
        live = self.live_out(block)
        for index in reversed(range(block.start, block.stop)):
            yield index, live
            _step_back(self._instructions[index], live)

    def _solve(self, batch: int, used: dict[Block, int], killed: dict[Block, int]) -> None:
        def transfer(block: Block, bits: int) -> int | None:
            if block in killed:
                bits &= ~killed[block]
            if block in used:
                bits |= used[block]
            if bits:
                self._at_start[block][batch] = bits
            return bits or None

        solve(dict.fromkeys(used, 0), transfer=transfer, join=operator.or_, backward=True)


def _step_back(instruction: Instruction, live: set[Register]) -> None:
    """Turn what is live after an instruction into what is live before it."""
    read, written = reads_and_writes(instruction)
    for register in written:
        if overwrites(instruction, register):
            live.discard(register)
    live.update(read)
