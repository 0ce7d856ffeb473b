#!/usr/bin/env python3
"""Score the detectors on bug/fix pairs: faults found, and alarms on the fixed twins.

A fault is found when its folder's rule is reported on a line marked `<- fault`.
ptxcore sees the PTX alone, without comments or the case's name. Needs nvcc.
"""

from __future__ import annotations

import argparse
import re
import shlex
import tempfile
from pathlib import Path

from common import Json, alarms, finish, locations, report, run

PERFORMANCE = {"uncoalesced-access", "bank-conflict", "local-memory", "double-promotion"}
UNPROVABLE = {"index-overflow"}  # the sizes that overflow are not in the PTX
MODES = {
    "blind": "`check` with no launch",
    "run": "`run` on the emulator",
}


def header(text: str, key: str) -> str:
    return str(re.findall(rf"^// {key}: (.*)$", text, re.MULTILINE)[0])


def examine(case: Path, mode: str, scratch: Path) -> Json:
    text = case.read_text()
    bare = scratch / f"case{case.suffix}"
    bare.write_text(re.sub(r"//.*", "", text))
    ptx = bare.with_suffix(".ptx")
    if case.suffix == ".cu":
        arch = f"-arch={header(text, 'arch')}"
        run("nvcc", "-w", "-ptx", "-lineinfo", arch, bare, "-o", ptx).check_returncode()
        bare.unlink()
    launch = [] if mode == "blind" else shlex.split(header(text, "launch"))
    command = ["run", "--backend", "emulator"] if mode == "run" else ["check", "--no-cache"]
    (file,) = report(*command, ptx, *launch)
    return file


def lines_named(finding: Json, case: Path) -> set[int]:
    if case.suffix == ".ptx":
        return {place["line"] for place in locations(finding)}
    sources = (source for place in locations(finding) for source in place["source"])
    return {source["line"] for source in sources if source["path"].endswith("case.cu")}


def is_found(bad: Path, file: Json) -> bool:
    rule = bad.parent.name
    lines = enumerate(bad.read_text().splitlines(), 1)
    marked = {number for number, line in lines if "<- fault" in line}
    findings = file["findings"] if rule in PERFORMANCE else alarms(file)
    return any(f["rule"] == rule and lines_named(f, bad) & marked for f in findings)


def false_alarms(good: Path, file: Json) -> set[str]:
    same_rule = [f for f in file["findings"] if f["rule"] == good.parent.name]
    return {finding["rule"] for finding in alarms(file) + same_rule}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--mode", choices=MODES, default="blind", help=str(MODES))
    parser.add_argument("--performance", action="store_true", help="the performance rules instead")
    parser.add_argument("--recall", type=float, default=1.0, help="share that must be found")
    args = parser.parse_args()

    pairs = found = noisy = 0
    with tempfile.TemporaryDirectory() as scratch:
        for bad in sorted(args.cases.glob("*/*.bad.*")):
            rule = bad.parent.name
            if rule in UNPROVABLE or (rule in PERFORMANCE) != args.performance:
                continue
            good = bad.with_name(bad.name.replace(".bad.", ".good."))
            pairs += 1
            try:
                hit = is_found(bad, examine(bad, args.mode, Path(scratch)))
                noise = false_alarms(good, examine(good, args.mode, Path(scratch)))
            except ValueError as error:
                hit, noise = False, {str(error)}
            found += hit
            noisy += bool(noise)
            if not hit:
                print(f"missed  {rule}/{bad.name}")
            if noise:
                print(f"alarm   {rule}/{good.name}: {', '.join(sorted(noise))}")
    finish(
        pairs > 0 and found >= args.recall * pairs and not noisy,
        f"{MODES[args.mode]}: {found}/{pairs} faults found, {noisy} fixed twins flagged",
    )


if __name__ == "__main__":
    main()
