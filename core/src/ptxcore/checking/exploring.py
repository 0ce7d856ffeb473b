"""Has the tracer explore the kernels of one module, and keeps what it learnt."""

from __future__ import annotations

import gc
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ptxcore.checking.faults import describe_exception, require_finding
from ptxcore.checking.overlap import Found
from ptxcore.checking.tracing import OnCrash, TraceChecks
from ptxcore.context import FunctionTooLargeError
from ptxcore.errors import PtxcoreError
from ptxcore.report import KernelReport
from ptxcore.trace import Exploration, Judge, Launch, TraceRequest

if TYPE_CHECKING:
    from ptxcore.checking.given import Given
    from ptxcore.checking.measuring import Measuring
    from ptxcore.checking.plan import Plan
    from ptxcore.context import Context
    from ptxcore.plugins import Plugins
    from ptxcore.ptx import Function

_KERNELS_PER_COLLECTION = 64


class Explorer:
    """`found` has the findings of the planned rules only. `failures` are for the user."""

    def __init__(
        self,
        context: Context,
        plan: Plan,
        plugins: Plugins,
        given: Mapping[Function, Given],
        on_crash: OnCrash,
        *,
        propagate: bool,
        measuring: Measuring | None = None,
    ) -> None:
        self.found: list[Found] = []
        self.reports: dict[Function, KernelReport] = {}
        self.failures: list[str] = []
        self.tracer = next(iter(plugins.tracers.values()))
        self.given = given
        self._context = context
        self._plan = plan
        self._judges = [plugins.rules[name] for name in plan.judges]
        self._on_crash = on_crash
        self._propagate = propagate
        self._measuring = measuring

    def explore(self, kernel: Function) -> None:
        typical = self._explore(kernel)
        if self._measuring:
            self._measuring.measure(kernel, typical)

    def _explore(self, kernel: Function) -> Launch | None:
        # The collector is paused, and earlier kernels may have left cycles. None of them is alive
        # now, so none moves to an older generation.
        if len(self.reports) % _KERNELS_PER_COLLECTION == _KERNELS_PER_COLLECTION - 1:
            gc.collect(0)
        given = self.given[kernel]
        try:
            if given.problem:
                raise PtxcoreError(given.problem)
            launch = given.launch()
        except PtxcoreError as error:
            if self._propagate:
                raise
            self._fail(kernel, str(error), "the given launch cannot be used")
            return None
        request = TraceRequest(
            kernel=kernel, context=self._context, given=launch, judge=self._judge
        )
        try:
            exploration = self.tracer.explore(request)
            self._keep(kernel, exploration)
        except FunctionTooLargeError as error:
            self._leave(kernel, f"it takes {error}")
            return None
        except (Exception, SystemExit) as error:
            if self._propagate:
                raise
            cause = describe_exception(error)
            message = f"tracer '{self.tracer.name}' failed on {kernel.name}: {cause}"
            self._fail(kernel, message, "the tracer failed")
            return None
        return exploration.typical

    def _judge(self, launch: Launch) -> Judge:
        judge = TraceChecks(self._judges, launch, self._context, self._on_crash)
        return self._measuring.beside(judge, launch) if self._measuring else judge

    def _keep(self, kernel: Function, exploration: Exploration) -> None:
        if not isinstance(exploration, Exploration):
            raise TypeError(f"it must return an Exploration, not {type(exploration).__name__}")
        for traced in exploration.findings:
            require_finding(traced.finding, self._context.module)
            if traced.rule.id in self._plan.rules:
                self.found.append(Found(traced.rule, traced.finding, kernel, traced))
        self._context._executed.update(exploration.executed)
        self.reports[kernel] = KernelReport(
            name=kernel.name,
            coverage=exploration.coverage,
            reason=exploration.reason,
            assumptions=(*exploration.assumptions, *self.given[kernel].remarks),
        )

    def _fail(self, kernel: Function, message: str, reason: str) -> None:
        self.failures.append(message)
        self._leave(kernel, reason)

    def _leave(self, kernel: Function, reason: str) -> None:
        self.reports[kernel] = KernelReport(
            name=kernel.name, coverage="none", reason=f"not executed: {reason}"
        )
