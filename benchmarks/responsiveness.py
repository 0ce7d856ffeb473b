#!/usr/bin/env python3
"""Wall time of the checks that a user waits for.

start   `check --no-cache` on a kernel of 100 lines, beside `python -c "import numpy"`
repeat  a second `check` of an unchanged corpus, beside the first
"""

from __future__ import annotations

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

from common import finish, ptx_files, require_every_kernel, run

# It has shared memory and a barrier, so the emulator runs.
KERNEL = Path(__file__).parents[1] / "examples" / "kernels" / "transpose.ptx"
CHECK = ("ptxcore", "check", "--output-format", "json")


def timed(*command: str | Path) -> tuple[float, str]:
    start = time.perf_counter()
    done = run(*command)
    seconds = time.perf_counter() - start
    if done.returncode > (command[0] == "ptxcore"):  # a check exits with 1 for findings
        sys.exit(f"{command[0]} exited {done.returncode}: {done.stderr[-300:]}")
    return seconds, done.stdout


def start(repeats: int) -> None:
    checks, imports = [], []
    for _ in range(repeats):  # in turns, so that a busy moment slows both
        checks.append(timed(*CHECK, "--no-cache", KERNEL))
        imports.append(timed(sys.executable, "-c", "import numpy"))
    (ours, output), (peer, _) = min(checks), min(imports)
    (file,) = json.loads(output)["files"]
    if [kernel["coverage"] for kernel in file["kernels"]] != ["full"]:
        sys.exit("the kernel was not executed in full")
    print(f"{file['lines']} lines: check {ours:.3f} s, import numpy {peer:.3f} s")
    finish(ours <= 3 * peer, f"{ours / peer:.2f} times as long as importing NumPy")


def repeat(corpus: Path, repeats: int) -> None:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["PTXCORE_CACHE_DIR"] = cache
        first, output = timed(*CHECK, corpus)
        later = [timed(*CHECK, corpus) for _ in range(repeats)]
    require_every_kernel(json.loads(output)["files"], ptx_files(corpus))
    if any(text != output for _, text in later):
        sys.exit("a repeated check gave another report")
    again = min(later)[0]
    print(f"first check {first:.2f} s, repeated {again:.2f} s")
    finish(20 * again <= first, f"a repeated check is {first / again:.1f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("mode", choices=["start", "repeat"])
    parser.add_argument("corpus", type=Path, nargs="?")
    parser.add_argument("--repeats", type=int, default=10, help="the best of these counts")
    args = parser.parse_args()
    # An installed program has its bytecode, and an editable one must be let write it.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if args.mode == "start":
        start(args.repeats)
    elif args.corpus:
        repeat(args.corpus, args.repeats)
    else:
        parser.error("repeat needs a corpus")


if __name__ == "__main__":
    main()
