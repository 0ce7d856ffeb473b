"""Port folders to HIP beside hipify-perl: the names that each converts, and their CPU time."""

from __future__ import annotations

import argparse
import json
import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from common import child_cpu, finish, run

from ptxcore_frontend.unit import TranslationUnit

LEAST_RATIO = 5


def names(path: Path) -> frozenset[str]:
    return TranslationUnit(path.read_bytes()).names


def compare(folder: Path, hipify: Path, scratch: Path, counts: Counter[str]) -> tuple[float, float]:
    """Adds to `counts` each name once for a file, and returns our CPU seconds and the peer's."""
    start = child_cpu()
    done = run("ptxcore", "port", "-i", folder, "-o", scratch / "ours", "-t", "hip")
    ours = child_cpu() - start
    report = scratch / "ours/migration-report.json"
    if not report.exists():
        finish(False, f"{folder}: no report: {done.stderr[-300:]}")
    files = [
        f for f in json.loads(report.read_text())["targets"][0]["files"] if is_source(f["path"])
    ]
    shutil.copytree(folder, scratch / "peer", ignore=shutil.ignore_patterns(".git"))
    start = child_cpu()
    paths = [scratch / "peer" / file["path"] for file in files]
    run("perl", hipify, "-quiet-warnings", "-inplace", *paths, timeout=None)
    peer = child_cpu() - start
    for file, theirs in zip(files, paths, strict=True):
        counts["files"] += 1
        if not file["outputs"]:
            counts["failed"] += 1
            print(f"{file['path']}: {file['failure']}")
            continue
        left = names(scratch / "ours/hip" / file["outputs"][0])
        noted = {word for note in file["notes"] for word in re.findall(r"\w+", note["construct"])}
        for name in names(folder / file["path"]) - names(theirs):
            outcome = "converted" if name not in left else "reported" if name in noted else "left"
            counts[outcome] += 1
            if outcome == "left":
                print(f"{file['path']}: {name} is neither converted nor reported")
    return ours, peer


def is_source(path: str) -> bool:
    return path.endswith((".cu", ".cuh", ".h", ".hpp", ".c", ".cc", ".cpp"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hipify", type=Path, help="the path of hipify-perl")
    parser.add_argument("folders", type=Path, nargs="+")
    arguments = parser.parse_args()
    counts: Counter[str] = Counter()
    times = []
    for folder in arguments.folders:
        with tempfile.TemporaryDirectory() as scratch:
            times.append(compare(folder, arguments.hipify, Path(scratch), counts))
    ours, peer = map(sum, zip(*times, strict=True))
    finish(
        not counts["failed"] and not counts["left"] and peer >= LEAST_RATIO * ours,
        f"{dict(counts)}; {ours:.1f} s against {peer:.1f} s: {peer / ours:.1f} times the speed",
    )


if __name__ == "__main__":
    main()
