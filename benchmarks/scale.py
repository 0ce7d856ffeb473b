#!/usr/bin/env python3
"""How `ptxcore check` grows with its input: peak memory, and CPU time at a tenth and at full size.

Both shapes of a large module are tried: many small kernels, and a single huge one.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from common import HEADER, alarms, finish

PROLOGUE = """\
.visible .entry k{index}(.param .u64 data, .param .u32 count)
{{
\t.reg .pred %p<{steps}>;
\t.reg .b32 %n, %i<{steps}>;
\t.reg .b64 %base, %o<{steps}>, %a<{steps}>;
\t.reg .f32 %sum, %x<{steps}>, %y<{steps}>, %z<{steps}>;
\tld.param.u64 %base, [data];
\tld.param.u32 %n, [count];
\tcvta.to.global.u64 %base, %base;
\tmov.f32 %sum, 0f00000000;
"""
# A small loop with registers of its own, as a compiler's unrolled output has.
STEP = """\
\tmov.u32 %i{n}, %tid.x;
$L{n}:
\tmul.wide.u32 %o{n}, %i{n}, 4;
\tadd.s64 %a{n}, %base, %o{n};
\tld.global.f32 %x{n}, [%a{n}+{offset}];
\tmul.f32 %y{n}, %x{n}, 0f3FB8AA3B;
\tex2.approx.f32 %z{n}, %y{n};
\tfma.rn.f32 %sum, %x{n}, %z{n}, %sum;
\tadd.s32 %i{n}, %i{n}, 256;
\tsetp.lt.u32 %p{n}, %i{n}, %n;
\t@%p{n} bra $L{n};
"""
EPILOGUE = "\tred.global.add.f32 [%base], %sum;\n\tret;\n}\n"
# The last lines of the module, so that a run that gives up early cannot score.
PLANTED = ".visible .entry planted()\n{\n\tnonesuch;\n}\n"
STEPS_IN_SMALL_KERNEL = 20
MAXRSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


def module(lines: int, *, one_kernel: bool) -> Iterator[str]:
    all_steps = max(lines // STEP.count("\n"), STEPS_IN_SMALL_KERNEL)
    steps = all_steps if one_kernel else STEPS_IN_SMALL_KERNEL
    yield HEADER
    for index in range(all_steps // steps):
        yield PROLOGUE.format(index=index, steps=steps)
        yield from (STEP.format(n=n, offset=4 * n) for n in range(steps))
        yield EPILOGUE
    yield PLANTED


def measure(lines: int, flags: list[str], *, one_kernel: bool) -> tuple[float, float]:
    """The CPU seconds and the peak megabytes of one check."""
    with tempfile.TemporaryDirectory() as scratch:
        path, output = Path(scratch, "large.ptx"), Path(scratch, "report.json")
        with path.open("w") as file:
            file.writelines(module(lines, one_kernel=one_kernel))
        command = ["ptxcore", "check", "--no-cache", "--jobs=1", "--json", *flags, str(path)]
        with output.open("w") as stdout, subprocess.Popen(command, stdout=stdout) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if (code := os.waitstatus_to_exitcode(status)) != 1:
            sys.exit(f"ptxcore exited {code}, not 1")
        (report,) = json.loads(output.read_text())["files"]
    if (flagged := {finding["kernel"] for finding in alarms(report)}) != {"planted"}:
        sys.exit(f"expected the planted fault alone, but {len(flagged)} kernels were flagged")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * MAXRSS_UNIT_BYTES / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000, help="of the full-size module")
    parser.add_argument("--select", help="passed on to `check`; must include validity")
    parser.add_argument("--megabytes", type=float, default=500, help="largest peak memory")
    parser.add_argument("--growth", type=float, default=12, help="largest time ratio")
    args = parser.parse_args()

    flags = ["--select", args.select] if args.select else []
    peaks, growths = [], []
    for shape, one_kernel in (("many kernels", False), ("one kernel", True)):
        small, _ = measure(args.lines // 10, flags, one_kernel=one_kernel)
        large, peak = measure(args.lines, flags, one_kernel=one_kernel)
        print(f"{shape}: {small:.1f} s, then {large:.1f} s and {peak:.0f} MB", flush=True)
        peaks.append(peak)
        growths.append(large / small)
    finish(
        max(peaks) <= args.megabytes and max(growths) <= args.growth,
        f"{args.lines} lines: at most {max(peaks):.0f} MB, "
        f"and {max(growths):.1f}x the time of a tenth",
    )


if __name__ == "__main__":
    main()
