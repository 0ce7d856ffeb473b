#!/usr/bin/env python3
"""Time `ptxcore port` on each CUDA file beside `nvcc -c` on it. The figure is the worst file's."""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from common import finish, run


def seconds(command: Sequence[str | Path], *, again: bool) -> float:
    with tempfile.TemporaryDirectory() as folder:
        if again:
            run(*command, cwd=folder)
        start = time.perf_counter()
        done = run(*command, cwd=folder)
        taken = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"{command[0]} exited {done.returncode}: {done.stderr[-300:]}")
    return taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="a folder of .cu files")
    parser.add_argument("targets", nargs="+")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--again", action="store_true", help="port over an earlier port")
    args = parser.parse_args()

    shares: dict[str, list[float]] = {target: [] for target in args.targets}
    for file in sorted(args.programs.glob("*.cu")) or sys.exit(f"no .cu file in {args.programs}"):
        peer = ("nvcc", "-c", file.resolve(), "-o", "file.o")
        port = ("ptxcore", "port", "-i", file.resolve(), "-o", "out", "-t")
        rounds = [  # in turns, so that a busy moment slows each
            [seconds(peer, again=False), *(seconds((*port, t), again=args.again) for t in shares)]
            for _ in range(args.repeats)
        ]
        nvcc, *ports = map(min, zip(*rounds, strict=True))
        for measured, best in zip(shares.values(), ports, strict=True):
            measured.append(best / nvcc)
        each = ", ".join(f"{target} {measured[-1]:.2f}" for target, measured in shares.items())
        print(f"{file.name}: nvcc {nvcc:.2f} s; {each}")
    figures = (
        f"{target} {max(measured):.2f} (median {statistics.median(measured):.2f})"
        for target, measured in shares.items()
    )
    worst = max(map(max, shares.values()))
    finish(worst < 1, f"share of nvcc's time, at worst: {', '.join(figures)}")


if __name__ == "__main__":
    main()
