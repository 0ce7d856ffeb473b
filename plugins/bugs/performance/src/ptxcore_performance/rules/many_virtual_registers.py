from __future__ import annotations

from collections.abc import Iterator

from ptxcore import Context, Finding, Rule, Severity
from ptxcore.flow import reads, writes
from ptxcore.ptx import Function
from ptxcore_performance.registers import MOST_REGISTERS
from ptxcore_performance.registers_bounds import declared_bounds

KIND = "overprocessing"


def _example(count: int) -> str:
    loads = (", ".join(f"%r{n}" for n in range(start, start + 8)) for start in range(0, count, 8))
    load = "wmma.load.c.sync.aligned.row.m16n16k16.global.f32 {{{}}}, [%rd];\n"
    start = ".reg .f32 %r<256>;\n.reg .b64 %rd;\nld.param.u64 %rd, [out];\n"
    return start + "".join(map(load.format, loads))


RULE = Rule(
    "many-virtual-registers",
    group="performance",
    severity=Severity.ADVICE,
    explanation="""\
A function uses more than 255 virtual registers.

That is legal and usual in a compiler's output, since ptxas gives one physical register to many
virtual ones; `register-pressure` reports what does not fit. For a generator that means to manage
its own registers, it is a sign that temporaries are not reused. Predicates, and registers that are
only declared, do not count.
""",
    bad=_example(256),
    good=_example(8),
    opt_in=True,
)


@RULE.on_function
def check(function: Function, context: Context) -> Iterator[Finding]:
    if declared_bounds(function, context).words <= MOST_REGISTERS:
        return
    used = {found for each in function.instructions for found in (*reads(each), *writes(each))}
    count = sum(register.variable.type != "pred" for register in used)
    if count > MOST_REGISTERS:
        yield Finding(
            function,
            f"{count} virtual registers are in use, for at most {MOST_REGISTERS} physical ones",
            help="reuse temporaries or unroll less; `ptxcore analyze` shows how many are live",
        )
