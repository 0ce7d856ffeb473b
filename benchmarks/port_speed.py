#!/usr/bin/env python3
"""Time `ptxcore port` on each CUDA file beside `nvcc -c` on it. The figure is the worst file's."""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from common import finish, run


def best_seconds(repeats: int, *command: str | Path) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        done = run(*command)
        times.append(time.perf_counter() - start)
        if done.returncode:
            sys.exit(f"{command[0]} exited {done.returncode}: {done.stderr[-300:]}")
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="a folder of .cu files")
    parser.add_argument("targets", nargs="+")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    shares: dict[str, list[float]] = {target: [] for target in args.targets}
    for file in sorted(args.programs.glob("*.cu")) or sys.exit(f"no .cu file in {args.programs}"):
        with tempfile.TemporaryDirectory() as out:
            nvcc = best_seconds(args.repeats, "nvcc", "-c", file, "-o", Path(out, "file.o"))
            for target, measured in shares.items():
                port = ("ptxcore", "port", "-i", file, "-o", out, "-t", target)
                measured.append(best_seconds(args.repeats, *port) / nvcc)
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
