from __future__ import annotations

from collections.abc import Iterator

from ptxcore import Context, Finding, Rule, Severity
from ptxcore.ptx import Function

_EXAMPLE = """\
.reg .b32 %t;
.reg .pred %p;
mov.u32 %t, %tid.x;
setp.ge.u32 %p, %t, 20;
{}
{}
"""
RULE = Rule(
    "exit-before-barrier",
    group="correctness",
    severity=Severity.ADVICE,
    opt_in=True,
    explanation="""\
Some threads may exit while others go on to a block barrier.

From sm_70 on, a barrier does not wait for threads that have exited, but their share of a tile is
never written. Earlier GPUs can hang, and for those `divergent-barrier` warns of the same code. Keep
every thread alive up to the last barrier, and put the condition around its loads and stores.
""",
    bad=_EXAMPLE.format("@%p ret;", "bar.sync 0;"),
    good=_EXAMPLE.format("bar.sync 0;", "@%p ret;"),
)


@RULE.on_function
def check(function: Function, context: Context) -> Iterator[Finding]:
    from ptxcore_correctness.analysis.early_exits import early_exits

    return early_exits(function, context)
