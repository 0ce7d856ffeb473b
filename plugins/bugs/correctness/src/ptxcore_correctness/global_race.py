from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ptxcore import Context, Finding, Rule, Severity
from ptxcore_correctness.observers import races
from ptxcore_correctness.race_findings import race_findings

if TYPE_CHECKING:
    from ptxcore_correctness.races.detector import Detector

_EXAMPLE = """\
.reg .b32 %t;
.reg .b64 %out;
ld.param.u64 %out, [out];
mov.u32 %t, %tid.x;
{}
"""
RULE = Rule(
    "global-race",
    group="correctness",
    severity=Severity.WARNING,
    explanation="""\
Two threads touch the same global memory, one writes, and nothing orders them.

Within a block a barrier orders accesses. Between blocks only a fence followed by an atomic or
volatile write does, or a release, once the other thread has read that write. Use an atomic, or give
each thread its own address.
""",
    bad=_EXAMPLE.format("st.global.u32 [%out], %t;"),
    good=_EXAMPLE.format("red.global.max.u32 [%out], %t;"),
)


@RULE.on_trace(races)
def check(detector: Detector, context: Context) -> Iterator[Finding]:
    return race_findings(detector, "global")
