"""Has a command's meter watch the launches of a module's kernels, and measure each."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ptxcore.checking.faults import describe_exception
from ptxcore.context import FunctionTooLargeError
from ptxcore.output.json import public_fields

if TYPE_CHECKING:
    from ptxcore.commands import Meter
    from ptxcore.context import Context
    from ptxcore.ptx import Function
    from ptxcore.rules import Finding, Rule
    from ptxcore.trace import Event, Judge, Launch, Observer


class Measuring:
    """`results` are JSON, so that a fresh one and one from the cache are alike."""

    def __init__(self, meter: Meter, context: Context) -> None:
        self.results: dict[Function, str] = {}
        self.failures: list[str] = []
        self._meter = meter
        self._context = context
        self._watches: dict[Launch, _Watch] = {}

    def beside(self, judge: Judge, launch: Launch) -> Judge:
        self._watches[launch] = _Watch(judge, self._meter.observer(launch, self._context))
        return self._watches[launch]

    def measure(self, kernel: Function, typical: Launch | None = None) -> None:
        watch = self._watches.get(typical) if typical else None
        self._watches.clear()
        try:
            if watch and watch.crash:
                raise watch.crash
            result = self._meter.measure(kernel, self._context, watch and watch.observer)
            self.results[kernel] = json.dumps(result, default=public_fields, allow_nan=False)
        except (Exception, SystemExit) as error:  # noqa: BLE001 - a plugin may raise anything
            too_large = isinstance(error, FunctionTooLargeError)
            cause = f"it takes {error}" if too_large else describe_exception(error)
            self.failures.append(f"could not measure {kernel.name}: {cause}")


class _Watch:
    """A judge with an observer at its side, whose crash does not cost the findings."""

    def __init__(self, judge: Judge, observer: Observer) -> None:
        self.observer = observer
        self.crash: Exception | None = None
        self._judge = judge

    def observe(self, events: Sequence[Event]) -> None:
        self._judge.observe(events)
        if self.crash is None:
            try:
                self.observer.observe(events)
            except Exception as error:  # noqa: BLE001
                self.crash = error

    def findings(self) -> Iterable[tuple[Rule, Finding]]:
        return self._judge.findings()
