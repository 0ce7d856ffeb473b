"""Tries a tracer's replays with real values, so that a command is only shown if it works."""

from __future__ import annotations

import dataclasses
import gc
import itertools
import math
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from ptxcore.checking.folding import witness_of
from ptxcore.checking.inputs import Source
from ptxcore.checking.sanitizer import Sanitizer, sanitizer_plan
from ptxcore.cli.launch_options import launch_spec, parse_flags
from ptxcore.driver.choice import create_backend
from ptxcore.errors import PtxcoreError
from ptxcore.ptx import TYPE_BITS
from ptxcore.report import ReportedFinding, ReportedWitness
from ptxcore.settings import Settings
from ptxcore.specs import Array, LaunchSpec

if TYPE_CHECKING:
    from ptxcore.checking.given import Given
    from ptxcore.checking.overlap import Found
    from ptxcore.plugins import Plugins
    from ptxcore.ptx import Function, Module
    from ptxcore.rules import Finding

MAX_STEPS = 20_000
# Most faults show early, and a launch that is stopped then costs little.
_BUDGETS = (500, 3_000, MAX_STEPS)
MAX_THREADS = 2**16
MAX_BYTES = 64 * 2**20
# About what a launch leaves beside its arrays: decoded code, registers and events.
_LAUNCH_BYTES = 4 * 2**20


class Replayer:
    """Completes the witnesses of one module's findings. With no `backend`, it runs nothing."""

    def __init__(
        self,
        module: Module,
        found: Iterable[Found],
        given: Mapping[Function, Given],
        backend: str | None,
        plugins: Plugins,
    ) -> None:
        self._module = module
        self._found = {id(each.finding): each for each in found}
        self._given = given
        self._backend = backend
        self._plugins = plugins
        self._uncollected = 0
        self._seen: dict[tuple[tuple[str, ...], int], list[ReportedFinding]] = {}

    def witness(self, finding: Finding) -> ReportedWitness | None:
        rule, _, kernel, traced = self._found[id(finding)]
        witness = witness_of(finding)
        if not (kernel and traced):
            return witness
        witness = dataclasses.replace(witness or ReportedWitness(), launch=traced.launch)
        given = self._given[kernel].spec
        replays = traced.replays or [()] * (given.arguments is not None)
        budgets = _BUDGETS[-1:] if rule.id == "infinite-loop" else _BUDGETS
        for steps, replay in itertools.product(budgets, replays):
            if steps == MAX_STEPS and len(budgets) > 1 and replay is not replays[0]:
                break  # a fault this late depends on the trips, and hardly on the data
            flags = ("--entry", kernel.name, *given.flags(), *replay)
            if self._backend and (flags, steps) not in self._seen:
                self._seen[flags, steps] = self._run(flags, self._backend, steps)
            seen = self._seen.get((flags, steps), ())
            if any(each.rule == rule.id and self._is_at(each, finding) for each in seen):
                # Where an endless loop is stopped depends on the budget.
                budget = ("--max-steps", str(MAX_STEPS)) * (rule.id == "infinite-loop")
                return dataclasses.replace(witness, _replay=(*flags, *budget))
        return witness

    def _is_at(self, seen: ReportedFinding, finding: Finding) -> bool:
        place = self._module.position(finding.at.start)
        if any((each.line, each.column) == place for each in (seen.location, *seen.repeats)):
            return True
        # Which access of a race comes first is chance.
        others = [self._module.position(note.at.start) for note in finding.related]
        return (seen.location.line, seen.location.column) in others and any(
            (note.location.line, note.location.column) == place for note in seen.related
        )

    def _run(self, flags: tuple[str, ...], name: str, steps: int) -> list[ReportedFinding]:
        from ptxcore.driver import Device
        from ptxcore.driver.simulation.compiler import vouching_for
        from ptxcore.running.launching import InvalidModuleError, Run
        from ptxcore.running.subject import Subject

        subject = Subject(Source(""), self._module.text.partition("\0")[0], self._module)
        try:
            arguments = parse_flags(flags, "--entry")
            spec = launch_spec(arguments)
            size, threads = _bytes_of(spec), math.prod((*(spec.grid or ()), *(spec.block or ())))
            if size > MAX_BYTES or threads > MAX_THREADS:
                return []
            self._make_room(size + _LAUNCH_BYTES)
            with vouching_for(self._module), create_backend(name, self._plugins) as backend:
                run = Run(Device(backend=backend, sanitize=False), subject, arguments.entry, spec)
                plan = sanitizer_plan(Settings(), self._plugins)
                sanitizer = _Silent(plan, self._plugins)
                sanitizer.max_steps = steps
                return run.launch(sanitizer).findings
        except (PtxcoreError, InvalidModuleError, OSError):  # `ptxcore run` would refuse it too
            return []

    def _make_room(self, size: int) -> None:
        """The collector is paused, and the memory of earlier launches is in cycles."""
        if self._uncollected and self._uncollected + size > MAX_BYTES:
            gc.collect(0)
            self._uncollected = 0
        self._uncollected += size


class _Silent(Sanitizer):
    def write(self, text: str) -> None:
        """Nobody asked to see what the kernel prints."""


def _bytes_of(spec: LaunchSpec) -> int:
    arrays = [each for each in spec.leaves() if isinstance(each, Array)]
    size = sum(math.prod(each.shape) * TYPE_BITS[each.type] // 8 for each in arrays)
    return size + sum(map(os.path.getsize, spec.files()))
