"""Who calls whom."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from ptxcore_frontend.ir.expressions import Call
from ptxcore_frontend.ir.program import Function
from ptxcore_frontend.ir.walk import Node, walk, with_children


class CallGraph:
    def __init__(self) -> None:
        self._nodes: dict[Function, list[Node]] = {}
        self._callees: dict[Function, tuple[Function, ...]] = {}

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

    def reached(self, roots: Iterable[Function]) -> tuple[Function, ...]:
        """The roots and all that they call; but for recursion, each follows its callees."""
        order: list[Function] = []
        seen: set[Function] = set()
        stack: list[tuple[Function | None, Iterator[Function]]] = [(None, iter(roots))]
        while stack:
            caller, callees = stack[-1]
            if callee := next((each for each in callees if each not in seen), None):
                seen.add(callee)
                stack.append((callee, iter(self.callees(callee))))
            else:
                stack.pop()
                order += [caller] if caller else []
        return tuple(order)

    def is_recursive(self, function: Function) -> bool:
        return function in self.reached(self.callees(function))

    def roots(self, functions: list[Function]) -> list[Function]:
        """The kernels, and the functions that only other units can call."""
        called = {callee for each in functions for callee in self.callees(each)}
        return [each for each in functions if each.kernel or each not in called]


def with_callees(node: Any, callee: Callable[[Function], Function]) -> Any:
    """A copy of `node` that calls what `callee` gives for each function."""
    node = with_children(node, lambda each: with_callees(each, callee))
    return replace(node, function=callee(node.function)) if isinstance(node, Call) else node
