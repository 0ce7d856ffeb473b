"""Code that counts on a warp running in lock-step, and passes values through volatile memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ptxcore_frontend.analysis.uniformity import constant_of, is_volatile
from ptxcore_frontend.ir import expressions as ex
from ptxcore_frontend.ir import statements as st
from ptxcore_frontend.ir.program import Function
from ptxcore_frontend.ir.source import Obstacle
from ptxcore_frontend.ir.types import Array
from ptxcore_frontend.ir.walk import Node, children, walk

if TYPE_CHECKING:
    from ptxcore_frontend.analysis.facts import Analysis

_PLACES = ex.Use | ex.Member | ex.Index | ex.Deref


@dataclass(frozen=True, slots=True)
class ImplicitSync:
    """A store that other lanes read, or overwrite what they read, with no barrier between.

    `statement` is the store's own statement, if it has one to itself. The `first` in a function
    may read what its caller has just stored.
    """

    function: Function
    store: ex.Assign | ex.Step
    statement: st.Evaluate | None
    first: bool

    def obstacle(self) -> Obstacle:
        return Obstacle(
            place=self.store.place,
            construct="volatile",
            message="this store counts on the lanes of a warp running in lock-step",
            help="read into a variable, call __syncwarp(), store, and call __syncwarp() again",
        )


@dataclass(frozen=True, slots=True)
class _Access:
    """`lane_and_address` is equal for two accesses in which each lane meets only itself."""

    store: ex.Assign | ex.Step | None
    lane_and_address: object


def implicit_syncs(analysis: Analysis, function: Function) -> Iterator[ImplicitSync]:
    nodes = analysis.graph.nodes(function)
    if not function.body or not any(_is_exchange(analysis, node) for node in nodes):
        return
    stores: dict[ex.Assign | ex.Step, None] = {}
    pending: list[_Access] = []
    reads_fresh_value = False
    for access in _accesses(analysis, function.body, function.body):
        if access is None:
            pending = []
            continue
        for earlier in pending:
            store = access.store or earlier.store
            mixed = bool(access.store) != bool(earlier.store)
            if store and mixed and access.lane_and_address != earlier.lane_and_address:
                stores[store] = None
                reads_fresh_value |= not access.store
        if access not in pending:
            pending.append(access)
    statements = {node.expression: node for node in nodes if isinstance(node, st.Evaluate)}
    for index, store in enumerate(stores if reads_fresh_value else ()):
        yield ImplicitSync(function, store, statements.get(store), first=not index)


def _is_exchange(analysis: Analysis, node: Node) -> bool:
    if not isinstance(node, _PLACES) or isinstance(node.type, Array) or not is_volatile(node):
        return False
    return analysis.spaces.may_be_shared(node)


def _accesses(analysis: Analysis, node: Node, block: Node) -> Iterator[_Access | None]:
    """In the order in which they run, with each loop twice. None is a barrier."""
    parts = list(children(node))
    if isinstance(node, ex.Assign | ex.Step) and _is_exchange(analysis, node.target):
        for part in parts[1:]:
            yield from _accesses(analysis, part, block)
        yield _Access(node, (block, _outline(node.target)))
        return
    if isinstance(node, ex.AddressOf):
        return
    branches = isinstance(node, st.If | st.Switch)
    found = [a for part in parts for a in _accesses(analysis, part, part if branches else block)]
    yield from found
    if isinstance(node, st.For | st.While):
        yield from found
    elif _is_exchange(analysis, node):
        yield _Access(None, (block, _outline(node)))
    elif analysis.synchronises(node, warps=False) or _is_warp_barrier(analysis, node):
        yield None


def _is_warp_barrier(analysis: Analysis, node: Node) -> bool:
    if isinstance(node, ex.Call):
        return "__syncwarp" in analysis.needs(node.function).primitives
    return isinstance(node, ex.Primitive) and node.name == "__syncwarp"


def _outline(node: Node) -> object:
    """Equal for expressions that are spelled alike."""
    details = "variable", "constant", "operator", "name", "axis", "field", "function"
    return tuple(
        (type(each), constant_of(each), *(getattr(each, name, None) for name in details))
        for each in walk(node)
    )
