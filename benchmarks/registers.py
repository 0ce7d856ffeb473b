#!/usr/bin/env python3
"""Compare the estimate of physical registers with what ptxas gives each kernel of a corpus."""

from __future__ import annotations

import argparse
import statistics
from collections import defaultdict
from pathlib import Path

from common import finish, ptx_files, run, target_of

import ptxcore
from ptxcore.jit import JitLog
from ptxcore_performance.registers import estimate


def ptxas_log(path: Path, kept: Path | None) -> JitLog:
    saved = kept / f"{path.parent.name}--{path.name}.log" if kept else None
    if saved and saved.exists():
        return JitLog(saved.read_text())
    log = run("ptxas", "-v", f"-arch={target_of(path.read_text())}", path, "-o", "/dev/null").stderr
    if saved:
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_text(log)
    return JitLog(log)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="one folder per producer")
    parser.add_argument("--logs", type=Path, help="a folder that keeps ptxas's answers")
    parser.add_argument("--error", type=float, default=0.2, help="largest median error")
    args = parser.parse_args()

    errors: dict[str, list[float]] = defaultdict(list)
    unanswered = 0
    for number, path in enumerate(ptx_files(args.corpus)):
        compiled = ptxas_log(path, args.logs).kernels
        module = ptxcore.parse_file(path)
        context = ptxcore.Context(module, architectures=ptxcore.architectures())
        for kernel in module.kernels:
            if kernel.name not in compiled or not (real := compiled[kernel.name].registers):
                unanswered += 1  # as in a module that needs linking
                continue
            # The estimate's two constants were fitted on every other file.
            for group in ("all", "held out" if number % 2 else "fitted", path.parent.name):
                errors[group].append(estimate(kernel, context) / real - 1)

    print(f"{'':10} kernels  median  within 20%    5%   25%   50%   75%   95%")
    for group, found in errors.items():
        cuts = statistics.quantiles(found, n=20, method="inclusive") if found[1:] else found * 19
        print(
            f"{group:10} {len(found):7} {statistics.median(map(abs, found)):7.0%}",
            f"{statistics.mean(abs(error) <= 0.2 for error in found):11.0%}",
            *(f"{cuts[index]:+5.0%}" for index in (0, 4, 9, 14, 18)),
        )
    median = statistics.median(map(abs, errors["all"]))
    figure = f"median error {median:.1%} on {len(errors['all'])} kernels"
    finish(median <= args.error, f"{figure}; ptxas gave no count for {unanswered}")


if __name__ == "__main__":
    main()
