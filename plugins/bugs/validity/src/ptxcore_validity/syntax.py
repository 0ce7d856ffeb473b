from __future__ import annotations

from collections.abc import Iterator

from ptxcore import Context, Finding, Rule, Severity
from ptxcore.ptx import Module

RULE = Rule(
    "syntax",
    group="validity",
    severity=Severity.ERROR,
    explanation="""\
The text is not PTX.

ptxas stops at the first such mistake. ptxcore reads on at the next statement, but the flow rules
leave out the function that holds the mistake, so this rule cannot be switched off.
""",
    bad=".reg .b32 %r;\nmov.u32 %r, 1\nret;\n",
    good=".reg .b32 %r;\nmov.u32 %r, 1;\nret;\n",
    mandatory=True,
)


@RULE.on_module
def check(module: Module, context: Context) -> Iterator[Finding]:
    for problem in module.syntax_errors:
        yield Finding(problem, problem.message)
