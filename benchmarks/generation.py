"""CPU time to generate each `--kernel`, as a fraction of the time that ptxas takes to compile it.

Python's start-up and imports are not counted; ptxas's start-up is.
"""

from __future__ import annotations

import argparse
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

from common import cpu_seconds, finish

from ptxcore_llm.catalogue import ENTRIES
from ptxcore_llm.dimensions import Dimensions

GOAL = 0.1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", default="sm_80")
    arch = parser.parse_args().arch
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.ptx")
        for entry in ENTRIES:
            generate = partial(entry.generate, Dimensions(), arch)
            path.write_text(generate().ptx)
            ours = min(timeit.repeat(generate, timer=time.process_time, repeat=3, number=1))
            command = ("ptxas", f"-arch={arch}", path, "-o", "/dev/null")
            theirs = min(cpu_seconds(*command) for _ in range(3))
            ratios.append(ours / theirs)
            print(f"{entry.name:21} {ours * 1e3:5.2f} ms, ptxas {theirs * 1e3:4.0f} ms")
    finish(max(ratios) < GOAL, f"{max(ratios):.3f}")


if __name__ == "__main__":
    main()
