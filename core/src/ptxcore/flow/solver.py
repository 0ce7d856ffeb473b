"""The worklist solver for forward and backward, may and must problems."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Mapping
from typing import TypeVar

from ptxcore.flow.graph import Block

_Fact = TypeVar("_Fact")


def solve(
    seeds: Mapping[Block, _Fact],
    *,
    transfer: Callable[[Block, _Fact], _Fact | None],
    join: Callable[[_Fact, _Fact], _Fact],
    backward: bool = False,
) -> dict[Block, _Fact]:
    """The fact that flows into each block: at its start, or at its end when going `backward`.

    `seeds` gives the first facts. `transfer` carries one through a block, or returns None when
    nothing comes out; it must be monotone. Blocks that nothing flows into cost nothing and are
    left out, so a must problem needs no value for "everything".
    """
    facts = {block: fact for block, fact in seeds.items() if block.reachable}
    sign = -1 if backward else 1
    # Work goes in sweeps. What a back edge changes waits for the next one, or each loop would
    # send a wave of its own through the rest of the function.
    queue = [(0, sign * block.rank, block) for block in facts]
    heapq.heapify(queue)
    queued = set(facts)
    while queue:
        sweep, place, block = heapq.heappop(queue)
        queued.remove(block)
        result = transfer(block, facts[block])
        if result is None:
            continue
        for neighbour in block.predecessors if backward else block.successors:
            joined = result
            if neighbour in facts:
                joined = join(facts[neighbour], result)
                if joined == facts[neighbour]:
                    continue
            facts[neighbour] = joined
            if neighbour not in queued:
                queued.add(neighbour)
                rank = sign * neighbour.rank
                heapq.heappush(queue, (sweep + (rank <= place), rank, neighbour))
    return facts
