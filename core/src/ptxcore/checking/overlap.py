"""One fault can be seen by a static check and in the traces of several kernels. Keeps it once."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ptxcore.rules import Finding, Rule, Severity

if TYPE_CHECKING:
    from ptxcore.ptx import Function, Module
    from ptxcore.trace import TracedFinding

_RANKS = {Severity.ADVICE: 0, Severity.WARNING: 1, Severity.ERROR: 2}


class Found(NamedTuple):
    """A finding. One from a trace has the `kernel` that was explored, and the tracer's account."""

    rule: Rule
    finding: Finding
    kernel: Function | None = None
    traced: TracedFinding | None = None

    @property
    def severity(self) -> Severity:
        return self.finding.severity or self.rule.severity


def without_twins(module: Module, found: Sequence[Found]) -> list[Found]:
    """Of a static and a traced finding of one fault, the more severe, or else the traced one."""
    traced = [each for each in found if each.traced]
    static: dict[Hashable, list[Found]] = {}
    for each in found if traced else ():
        for key in () if each.traced else _places(module, each):
            static.setdefault(key, []).append(each)
    dropped = set()
    for each in traced:
        twins = [
            twin for key in _places(module, each, mirrored=True) for twin in static.get(key, ())
        ]
        if twins and each.rule.id == "infinite-loop":  # a trace is stuck in only one of them
            twins = [
                min(twins, key=lambda twin: abs(twin.finding.at.start - each.finding.at.start))
            ]
        if any(_RANKS[twin.severity] > _RANKS[each.severity] for twin in twins):
            dropped.add(id(each))
        else:
            dropped.update(map(id, twins))
    return [each for each in found if id(each) not in dropped]


def from_one_kernel(found: Sequence[Found]) -> list[Found]:
    """For a place that several kernels reach, what the first of the worst of them shows."""
    worst: dict[tuple[Rule, int], Found] = {}
    for each in found:
        if each.kernel:
            key = each.rule, each.finding.at.start
            worst[key] = max(worst.get(key, each), each, key=lambda one: _RANKS[one.severity])
    return [
        each
        for each in found
        if not each.kernel or worst[each.rule, each.finding.at.start].kernel is each.kernel
    ]


def _places(module: Module, found: Found, *, mirrored: bool = False) -> list[Hashable]:
    """Two findings are twins if a key of one is a `mirrored` key of the other."""
    rule, start = found.rule.id, found.finding.at.start
    if rule == "infinite-loop":  # a trace ends at any instruction of the loop
        return [(rule, module.function_at(start))]
    places: list[Hashable] = [(rule, start)]
    if rule == "uninitialized-read":  # one stands at the read, and the other at the value's use
        places.append((rule, start, mirrored))
        places += [(rule, note.at.start, not mirrored) for note in found.finding.related]
    return places
