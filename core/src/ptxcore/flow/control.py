"""Control dependence: which branches decide whether a block runs (Ferrante et al.)."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ptxcore.flow.dominators import DominatorTree
from ptxcore.flow.graph import Block, FlowGraph

# Jumps into the middle of one another's arms make the relation quadratic. Past this many
# branches, a question gets no list.
_MAX_BRANCHES = 256


class Control:
    """A branch, named by its block, decides the blocks that only some of its sides must pass."""

    def __init__(self, graph: FlowGraph, post_dominators: DominatorTree) -> None:
        self._deciders: dict[Block, list[Block]] = {}
        self._tangled: set[Block] = set()
        skip: dict[Block, Block | None] = {}
        for branch in reversed(graph.order):
            for side in branch.successors if len(branch.successors) > 1 else ():
                block: Block | None = side
                passed = []
                while block and (block is branch or not post_dominators.dominates(block, branch)):
                    if block in skip:
                        passed.append(block)
                        block = skip[block]
                        continue
                    deciders = self._deciders.setdefault(block, [])
                    deciders.append(branch)
                    above = post_dominators.parent(block)
                    if len(deciders) > _MAX_BRANCHES:
                        self._tangled.add(block)
                        skip[block] = above
                    block = above
                skip.update(dict.fromkeys(passed, block))

    def deciders(self, block: Block) -> list[Block]:
        """The branches that decide a block directly, the latest first."""
        return self._deciders.get(block, [])

    def is_tangled(self, block: Block) -> bool:
        """Whether it has more deciders than are listed."""
        return block in self._tangled

    def choosers(
        self, ends: Iterable[Block], within: Callable[[Block], bool]
    ) -> list[Block] | None:
        """The branches `within` a region that choose among edges out of `ends`, if few enough."""
        found = list(dict.fromkeys(ends))
        seen = set(found)
        limit = len(found) + _MAX_BRANCHES
        for block in found:
            if block in self._tangled or len(found) > limit:
                return None
            for branch in self.deciders(block):
                if branch not in seen and within(branch):
                    seen.add(branch)
                    found.append(branch)
        return [block for block in found if len(block.successors) > 1]
