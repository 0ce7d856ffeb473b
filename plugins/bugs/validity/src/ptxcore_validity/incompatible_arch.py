from __future__ import annotations

from collections.abc import Iterator

from ptxcore import Context, Finding, Rule, Severity
from ptxcore.ptx import Module, Span
from ptxcore_validity.targets import sm_name, target_number, target_options

RULE = Rule(
    "incompatible-arch",
    group="validity",
    severity=Severity.ERROR,
    explanation="""\
The module will not load on the GPU that `--arch` names.

A plain `.target` builds for that GPU and every later one, an `f` target for the later ones of its
family, and an `a` target only for itself. Generate the PTX again for the GPU in question.
""",
    bad="""\
// check with: --arch sm_75
.version 8.0
.target sm_80
.address_size 64
.visible .entry k() { ret; }
""",
    good="""\
// check with: --arch sm_86
.version 8.0
.target sm_80
.address_size 64
.visible .entry k() { ret; }
""",
    needs=("architectures",),
)


@RULE.on_module
def check(module: Module, context: Context) -> Iterator[Finding]:
    gpu, name = context.arch, module.target
    if not (gpu and name):
        return
    target, number = context.architectures.get(sm_name(name)), target_number(module)
    # A target that the tables lack can still be told to be too new.
    fits = target.runs_on(gpu) if target else number is None or number <= gpu.number
    if fits:
        return
    needed = f"sm_{number} or later"
    if target and target.variant:
        needed = " or ".join(str(a) for a in context.architectures.values() if target.runs_on(a))
    advice = f"generate the PTX for {gpu} or an older target"
    specific = context.architectures.get(f"sm_{gpu.number}a")
    if target and specific and target.runs_on(specific):
        advice = f"it does load on that GPU when built for {specific}: pass `--arch {specific}`"
    yield Finding(
        target_options(module).get(name) or Span(0, 0),
        f"`.target {name}` does not build for {gpu}; it needs {needed}",
        help=advice,
    )
