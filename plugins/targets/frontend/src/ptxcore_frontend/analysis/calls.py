"""Who calls whom."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from ptxcore_frontend.ir.expressions import Call
from ptxcore_frontend.ir.program import Function
from ptxcore_frontend.ir.walk import Node, walk, with_children

_Fact = TypeVar("_Fact")


class CallGraph:
    def __init__(self) -> None:
        self._nodes: dict[Function, list[Node]] = {}
        self._callees: dict[Function, tuple[Function, ...]] = {}
        self._reaches_cycle: dict[Function, bool] = {}

    def nodes(self, function: Function) -> list[Node]:
        """Every statement and expression of the function's own body."""
        if function not in self._nodes:
            self._nodes[function] = list(walk(function.body)) if function.body else []
        return self._nodes[function]

    def callees(self, function: Function) -> tuple[Function, ...]:
        if function not in self._callees:
            called = (node.function for node in self.nodes(function) if isinstance(node, Call))
            self._callees[function] = tuple(dict.fromkeys(called))
        return self._callees[function]

    def reached(
        self, roots: Iterable[Function], known: Container[Function] = ()
    ) -> tuple[Function, ...]:
        """The roots and all that they call; but for recursion, each follows its callees.

        The search stops short of those that are `known`.
        """
        order: list[Function] = []
        seen: set[Function] = set()
        stack: list[tuple[Function | None, Iterator[Function]]] = [(None, iter(roots))]
        while stack:
            caller, callees = stack[-1]
            if callee := next((f for f in callees if f not in seen and f not in known), None):
                seen.add(callee)
                stack.append((callee, iter(self.callees(callee))))
            else:
                stack.pop()
                order += [caller] if caller else []
        return tuple(order)

    def is_recursive(self, function: Function) -> bool:
        reaches = self._reaches_cycle
        for each in self.reached([function], reaches):
            reaches[each] = any(reaches.get(callee, True) for callee in self.callees(each))
        return reaches[function] and function in self.reached(self.callees(function))

    def gathered(
        self,
        function: Function,
        known: dict[Function, _Fact],
        own: Callable[[Function], _Fact],
        combine: Callable[[list[_Fact]], _Fact],
    ) -> _Fact:
        """The `own` facts of all that the function reaches, combined. Each result is kept in
        `known` and used for the callers, so that a deep chain of calls costs linear time.
        """
        for each in () if function in known else self.reached([function], known):
            if all(callee in known for callee in self.callees(each)):
                known[each] = combine([*(known[f] for f in self.callees(each)), own(each)])
            else:
                known[each] = combine([own(f) for f in self.reached([each])])
        return known[function]

    def roots(self, functions: list[Function]) -> list[Function]:
        """The kernels, and the functions that only other units can call."""
        called = {callee for each in functions for callee in self.callees(each)}
        return [each for each in functions if each.kernel or each not in called]


def with_callees(node: Any, callee: Callable[[Function], Function]) -> Any:
    """A copy of `node` that calls what `callee` gives for each function."""
    node = with_children(node, lambda each: with_callees(each, callee))
    return replace(node, function=callee(node.function)) if isinstance(node, Call) else node
