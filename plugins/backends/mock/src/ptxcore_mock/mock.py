"""The backend `mock`: the recorder around the simulated driver."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ptxcore_mock.profiles import Profile, properties_of
from ptxcore_mock.recorder import RecordingBackend
from ptxcore_mock.simulated import SimulatedDriver


class MockBackend(RecordingBackend):
    """A driver that checks and records calls and keeps memory, but never runs a kernel.

    So `computes` is False, and reading back a kernel's buffer gives NotComputedWarning.
    `devices` is a profile or its name, or any number of them; by default those in
    PTXCORE_MOCK_DEVICES, or else one A100. `driver_version` is 12080 for CUDA 12.8.
    """

    def __init__(
        self,
        devices: str | Profile | Iterable[str | Profile] | None = None,
        *,
        driver_version: int = 13050,
    ) -> None:
        if not (isinstance(driver_version, int) and 1000 <= driver_version < 100_000):
            raise ValueError(f"driver_version is like 12080 for CUDA 12.8, not {driver_version!r}")
        if devices is None:
            listed = os.environ.get("PTXCORE_MOCK_DEVICES") or "A100"
            devices = [] if listed.lower() == "none" else listed.split(",")
        elif isinstance(devices, str | Profile):
            devices = [devices]
        super().__init__(SimulatedDriver([properties_of(each) for each in devices], driver_version))
