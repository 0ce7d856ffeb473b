#!/usr/bin/env python3
"""Peak memory of `ptxcore run` on a large vector add with the sanitizer on, beyond its buffers."""

from __future__ import annotations

import argparse
import json
import resource
import sys
import tempfile
from pathlib import Path

from common import HEADER, child_cpu, finish, run

BLOCK = 256
ADD = """\
.visible .entry add(.param .u64 a, .param .u64 b, .param .u64 c) {
  .reg .b32 %block, %width, %thread, %index;
  .reg .b64 %a, %b, %c;
  .reg .f32 %x, %y;
  mov.u32 %block, %ctaid.x;
  mov.u32 %width, %ntid.x;
  mov.u32 %thread, %tid.x;
  mad.lo.u32 %index, %block, %width, %thread;
  ld.param.u64 %a, [a];
  ld.param.u64 %b, [b];
  ld.param.u64 %c, [c];
  mad.wide.u32 %a, %index, 4, %a;
  mad.wide.u32 %b, %index, 4, %b;
  mad.wide.u32 %c, %index, 4, %c;
  ld.global.f32 %x, [%a];
  ld.global.f32 %y, [%b];
  add.f32 %x, %x, %y;
  st.global.f32 [%c], %x;
  ret;
}
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=int, default=2**16, help=f"of {BLOCK} threads")
    parser.add_argument("--megabytes", type=float, default=1000, help="the most beyond the buffers")
    args = parser.parse_args()
    threads = args.blocks * BLOCK
    with tempfile.TemporaryDirectory() as scratch:
        ptx = Path(scratch, "add.ptx")
        ptx.write_text(HEADER + ADD)
        done = run(
            *("ptxcore", "run", ptx, "--backend", "emulator", "--json"),
            *(f"--grid={args.blocks}", f"--block={BLOCK}"),
            *(f"--arg=f32[{threads}]={fill}" for fill in ("iota", "1", "0")),
        )
    if done.returncode:
        sys.exit(f"ptxcore exited {done.returncode}: {(done.stderr or done.stdout)[-300:]}")
    result = json.loads(done.stdout)["run"]
    sums = result["buffers"][2]
    if not result["sanitized"] or (sums["min"], sums["max"]) != (1, threads):
        sys.exit(f"wrong result: {result}")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    beyond = (peak - 3 * 4 * threads) / 1e6
    finish(
        beyond <= args.megabytes,
        f"{threads} threads: {beyond:.0f} MB beyond the buffers, in {child_cpu():.1f} s",
    )


if __name__ == "__main__":
    main()
