from __future__ import annotations

from ptxcore import Rule, Severity
from ptxcore_correctness.observers import report_faults

RULE = Rule(
    "trap",
    group="correctness",
    severity=Severity.WARNING,
    explanation="""\
A thread fails an assertion or executes `trap`, which ends the kernel.

This is reported for real arguments only: samples and guesses need not meet a kernel's own
preconditions. Correct the input, or the assertion.
""",
    bad="trap;",
    good="ret;",
)
report_faults(RULE, "correct the input, or the condition that leads here")
