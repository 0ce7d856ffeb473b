"""Runs the trace checks of some rules on one launch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from ptxcore.checking.faults import require_finding

if TYPE_CHECKING:
    from ptxcore.context import Context
    from ptxcore.rules import Finding, ObserverFactory, Rule
    from ptxcore.trace import Event, Launch, Observer

# Is told the rule, the code of it that failed, and the exception.
OnCrash: TypeAlias = "Callable[[Rule, object, BaseException], None]"


class TraceChecks:
    """An observer that feeds those of the rules. Ask for `findings` when the launch has ended.

    An observer that raises is dropped with the checks that named it, and the others go on.
    """

    def __init__(
        self, rules: Iterable[Rule], launch: Launch, context: Context, on_crash: OnCrash
    ) -> None:
        self._context = context
        self._on_crash = on_crash
        self._checks = [(rule, *pair) for rule in rules for pair in rule.trace_checks]
        self._observers: dict[ObserverFactory[Any], Observer] = {}
        for factory in dict.fromkeys(factory for _, factory, _ in self._checks):
            try:
                self._observers[factory] = factory(launch, context)
            except (Exception, SystemExit) as error:  # noqa: BLE001 - a plugin may raise anything
                self._drop(factory, error)

    def observe(self, events: Sequence[Event]) -> None:
        for factory, observer in list(self._observers.items()):
            try:
                observer.observe(events)
            except (Exception, SystemExit) as error:  # noqa: BLE001
                self._drop(factory, error)

    def findings(self) -> Iterator[tuple[Rule, Finding]]:
        for rule, factory, check in self._checks:
            if factory in self._observers:
                try:
                    for finding in check(self._observers[factory], self._context):
                        require_finding(finding, self._context.module)
                        yield rule, finding
                except (Exception, SystemExit) as error:  # noqa: BLE001
                    self._on_crash(rule, check, error)

    def _drop(self, factory: ObserverFactory[Any], error: BaseException) -> None:
        self._observers.pop(factory, None)
        for rule, named, _ in self._checks:
            if named == factory:
                self._on_crash(rule, factory, error)
