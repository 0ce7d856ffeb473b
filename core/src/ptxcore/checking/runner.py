"""Runs the planned rules on one module."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from ptxcore.checking import names
from ptxcore.checking.faults import describe_crash, require_finding
from ptxcore.checking.folding import fold
from ptxcore.checking.plan import Plan
from ptxcore.checking.suppressions import UNUSED_SUPPRESSION, Suppressions
from ptxcore.context import Context, FunctionTooLargeError
from ptxcore.inputs import KnownLaunch
from ptxcore.plugins import Plugins
from ptxcore.ptx import Comment, Function, Module
from ptxcore.report import Failure, FileReport, KernelReport, SkippedRule
from ptxcore.rules import Finding, Rule, Severity

NOT_EXECUTED = "not executed: only static rules ran"
NOT_INTACT = "not analysed: a statement does not parse or a name does not resolve"

_Subject = TypeVar("_Subject", Module, Function)


@dataclass(frozen=True)
class Outcome:
    """What became of one input. There is no `file` when it could not be read."""

    file: FileReport | None
    failures: tuple[Failure, ...] = ()
    skipped: tuple[SkippedRule, ...] = ()


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """A tree is millions of live objects, which the cyclic collector would scan again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Runner:
    """One module's run. With `propagate`, a faulty check's exception reaches the caller."""

    def __init__(
        self,
        module: Module,
        plan: Plan,
        plugins: Plugins,
        *,
        launches: Iterable[KnownLaunch] = (),
        propagate: bool = False,
        obeys_comments: bool = True,
    ) -> None:
        self._module = module
        self._plan = plan
        self._plugins = plugins
        self._propagate = propagate
        self._obeys_comments = obeys_comments
        self._rules = [plugins.rules[name] for name in plan.rules]
        self._context = Context(
            module,
            architectures=plugins.architectures,
            arch=plugins.architectures[plan.arch] if plan.arch else None,
            cuda=plan.cuda,
            launches=launches,
        )
        self._unpicked = {
            kernel
            for kernel in module.kernels
            if plan.entries and not any(names.matches(kernel.name, glob) for glob in plan.entries)
        }
        self._bodies = [f for f in module.functions if f.body and f not in self._unpicked]
        self._found: list[tuple[Rule, Finding]] = []
        self._crashes: dict[Rule, str] = {}
        self._skipped: list[SkippedRule] = []

    def run(self, path: str) -> Outcome:
        module = self._module
        for rule in self._rules:
            for module_check in rule.module_checks:
                self._run_check(rule, module_check, module)
        # Function by function, so that all rules share its facts before they are dropped.
        for function in self._bodies:
            for rule in self._rules if function.intact else ():
                for function_check in rule.function_checks:
                    self._run_check(rule, function_check, function)

        kept, suppressed = self._without_suppressed()
        file = FileReport(
            path=path,
            lines=module.line_count,
            kernels=tuple(
                KernelReport(
                    name=kernel.name,
                    coverage="none",
                    reason=NOT_EXECUTED if kernel.intact else NOT_INTACT,
                    assumptions=tuple(_assumptions(self._context.launches.get(kernel.name))),
                )
                for kernel in self._bodies
                if kernel.is_kernel
            ),
            findings=fold(module, kept),
            suppressed=suppressed,
        )
        messages = [*self._crashes.values(), *self._silent_gaps(kept)]
        failures = [Failure(message=message, path=path) for message in messages]
        # A rule may give up on a broken module before it looks at the options.
        if not (failures or any(_severity(*pair) == Severity.ERROR for pair in self._found)):
            failures += [
                Failure(message=f"no rule that ran answers --{option}; the validity rules do")
                for option in self._plan.must_answer
                if option not in self._context._options_read
            ]
        return Outcome(file, tuple(failures), tuple(self._skipped))

    def _run_check(
        self, rule: Rule, check: Callable[[_Subject, Context], Iterable[Finding]], subject: _Subject
    ) -> None:
        try:
            for finding in check(subject, self._context):
                require_finding(finding, self._module)
                self._found.append((rule, finding))
        except (Exception, SystemExit) as error:
            if self._propagate:
                raise
            if isinstance(error, FunctionTooLargeError):
                self._skipped.append(SkippedRule(rule=rule.id, needs=(str(error),)))
            elif rule not in self._crashes:
                self._crashes[rule] = describe_crash(rule, check, error, self._plugins)

    def _without_suppressed(self) -> tuple[list[tuple[Rule, Finding]], int]:
        suppressions = Suppressions(self._module)
        # Comments see even the findings that are not wanted, or they would seem unused.
        judged = [
            (*pair, self._obeys_comments and suppressions.covers(*pair)) for pair in self._found
        ]
        if self._plan.reports_unused_suppressions:
            judged += [(UNUSED_SUPPRESSION, f, False) for f in suppressions.unused(self._why_idle)]
        kept = []
        suppressed = 0
        for rule, finding, covered in judged:
            function = self._module.function_at(finding.at.start)
            if not self._plan.wants(rule, finding):
                continue
            if function in self._unpicked and not rule.mandatory:
                continue
            if covered or self._plan.allows(rule, function):
                suppressed += 1
            else:
                kept.append((rule, finding))
        return kept, suppressed

    def _why_idle(self, name: str, comment: Comment) -> str | None:
        named = [rule for rule in self._plugins.rules.values() if name in (rule.id, rule.group)]
        if not named:
            return "no installed rule or group has this name"
        if all(rule.mandatory for rule in named):
            return "this rule cannot be suppressed"
        function = self._module.function_at(comment.start)
        cut_short = {*(rule.id for rule in self._crashes), *(skip.rule for skip in self._skipped)}
        # A rule that only watches traces has not run here, and the sanitizer may need the comment.
        cut_short |= {
            rule.id
            for rule in named
            if rule.trace_checks and not (rule.module_checks or rule.function_checks)
        }
        ran = all(rule in self._rules and rule.id not in cut_short for rule in named)
        return (
            "there is no such finding here" if ran and (not function or function.intact) else None
        )

    def _silent_gaps(self, kept: list[tuple[Rule, Finding]]) -> Iterator[str]:
        """What went unchecked although no finding says so, and must not pass for clean."""
        module = self._module
        if any(_severity(*pair) == Severity.ERROR for pair in kept):
            return
        if module.syntax_errors and not any(rule.mandatory for rule, _ in self._found):
            first = module.syntax_errors[0]
            yield f"cannot be checked: line {module.position(first.start)[0]}: {first.message}"
        elif any(rule.function_checks for rule in self._rules) and not self._plan.ignores_errors:
            explained = {module.function_at(finding.at.start) for _, finding in self._found}
            for function in self._bodies:
                if not function.intact and function not in explained:
                    yield f"{function.name} was {NOT_INTACT}; the validity rules say which"


def _assumptions(launch: KnownLaunch | None) -> Iterator[str]:
    if launch and launch.block:
        yield f"block {','.join(map(str, launch.block))} ({launch.origin})"
    if launch and launch.dynamic_shared_bytes is not None:
        yield f"dynamic shared memory {launch.dynamic_shared_bytes} bytes ({launch.origin})"


def _severity(rule: Rule, finding: Finding) -> Severity:
    return finding.severity or rule.severity
