"""Dominator trees, by Lengauer and Tarjan's algorithm with path compression."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ptxcore.flow.graph import Block, FlowGraph, post_order

_Edges = Callable[[Block], Sequence[Block]]


class DominatorTree:
    """A block dominates another when every path from the root to the other passes through it.

    For post-dominators the root is the exit and paths run backwards. Unreachable blocks are in
    neither tree.
    """

    def __init__(self, root: Block, forward: _Edges, backward: _Edges) -> None:
        self._parents = _immediate_dominators(root, forward, backward)
        children: dict[Block, list[Block]] = {}
        for block, parent in self._parents.items():
            children.setdefault(parent, []).append(block)
        # Numbered in preorder, the blocks that one dominates are a range.
        upwards = post_order([root], lambda block: children.get(block, ()))
        sizes = dict.fromkeys(upwards, 1)
        for block in upwards[:-1]:
            sizes[self._parents[block]] += sizes[block]
        self._spans = {
            block: range(number, number + sizes[block])
            for number, block in enumerate(reversed(upwards))
        }

    def parent(self, block: Block) -> Block | None:
        """The nearest other block that dominates this one."""
        return self._parents.get(block)

    def dominates(self, above: Block, below: Block) -> bool:
        """In constant time. A block dominates itself."""
        spans = self._spans
        return above in spans and below in spans and spans[below].start in spans[above]

    def span(self, block: Block) -> range:
        """The preorder numbers of the blocks that a reachable block dominates, its own first."""
        return self._spans[block]


def dominators(graph: FlowGraph) -> DominatorTree:
    return DominatorTree(graph.entry, lambda b: b.successors, lambda b: b.predecessors)


def post_dominators(graph: FlowGraph) -> DominatorTree:
    # An endless cycle gets a pretended edge to the exit, so that the branches in it still meet.
    ends = dict.fromkeys(cycle[-1] for cycle in graph.endless_cycles)
    return DominatorTree(
        graph.exit,
        lambda block: [*block.predecessors, *ends] if block is graph.exit else block.predecessors,
        lambda block: [*block.successors, graph.exit] if block in ends else block.successors,
    )


def _immediate_dominators(root: Block, forward: _Edges, backward: _Edges) -> dict[Block, Block]:
    numbers: dict[Block, int] = {}
    parent: list[int] = []
    stack = [(root, 0)]
    while stack:
        block, source = stack.pop()
        if block not in numbers:
            numbers[block] = number = len(parent)
            parent.append(source)
            stack += [(following, number) for following in forward(block)]
    blocks = list(numbers)
    semi = list(range(len(blocks)))
    best, dominator, ancestor = semi.copy(), semi.copy(), [-1] * len(blocks)
    waiting: dict[int, list[int]] = {}

    def lowest(start: int) -> int:
        """The vertex of least semidominator on the path that has been linked above `start`."""
        path, vertex = [], start
        while ancestor[vertex] >= 0 and ancestor[ancestor[vertex]] >= 0:
            path.append(vertex)
            vertex = ancestor[vertex]
        for vertex in reversed(path):
            above = ancestor[vertex]
            if semi[best[above]] < semi[best[vertex]]:
                best[vertex] = best[above]
            ancestor[vertex] = ancestor[above]
        return best[start]

    for vertex in range(len(blocks) - 1, 0, -1):
        for block in backward(blocks[vertex]):
            semi[vertex] = min(semi[vertex], semi[lowest(numbers[block])])
        waiting.setdefault(semi[vertex], []).append(vertex)
        ancestor[vertex] = parent[vertex]
        for other in waiting.pop(parent[vertex], ()):
            low = lowest(other)
            dominator[other] = low if semi[low] < semi[other] else parent[vertex]
    for vertex in range(1, len(blocks)):
        if dominator[vertex] != semi[vertex]:
            dominator[vertex] = dominator[dominator[vertex]]
    return {blocks[vertex]: blocks[dominator[vertex]] for vertex in range(1, len(blocks))}
