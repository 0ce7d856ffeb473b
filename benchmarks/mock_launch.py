"""CPU time for the mock to check and record one launch, beside a call of a unittest.mock."""

from __future__ import annotations

import argparse
import statistics
import time
from collections.abc import Callable
from unittest import mock

import numpy as np
from common import HEADER, finish

from ptxcore.driver import Device, Kernel, LaunchConfig
from ptxcore_mock import MockBackend

GOAL_MICROSECONDS = 50
PTX = HEADER + ".entry k(.param .u32 n, .param .f32 a, .param .u64 x, .param .u64 y) { ret; }\n"


def microseconds_each(launch: Callable[..., object], arguments: list[object], count: int) -> float:
    start = time.process_time()
    for _ in range(count):
        launch(*arguments)
    return (time.process_time() - start) / count * 1e6


def one_round(count: int) -> tuple[float, float]:
    with MockBackend("A100") as backend:
        device = Device(backend=backend)
        kernel = device.load_ptx(PTX).get_kernel("k")
        config = LaunchConfig(grid=4, block=256)
        arguments = [config, np.uint32(9), np.float32(2), device.allocate(36), device.allocate(36)]
        ours = microseconds_each(kernel.launch, arguments, count)
        backend.assert_launched("k", grid=4, block=256, times=count)
    peer = mock.create_autospec(Kernel, instance=True)
    return ours, microseconds_each(peer.launch, arguments, count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launches", type=int, default=20_000, help="in each of five rounds")
    count = parser.parse_args().launches
    ours, peer = map(statistics.median, zip(*(one_round(count) for _ in range(5)), strict=True))
    finish(
        ours < GOAL_MICROSECONDS,
        f"{ours:.1f} us a launch (goal: under {GOAL_MICROSECONDS}); "
        f"unittest.mock {peer:.1f} us; ratio {ours / peer:.2f}",
    )


if __name__ == "__main__":
    main()
