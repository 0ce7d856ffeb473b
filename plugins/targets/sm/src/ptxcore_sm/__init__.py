"""NVIDIA's GPU architectures, from sm_50 on."""

from collections.abc import Iterable

from ptxcore import Architecture, KnownDevice, hookimpl
from ptxcore_sm.devices import devices
from ptxcore_sm.table import architectures

__all__: list[str] = []


@hookimpl
def ptxcore_architectures() -> Iterable[Architecture]:
    """Give every target, with its `a` and `f` variants."""
    return architectures()


@hookimpl
def ptxcore_known_devices() -> Iterable[KnownDevice]:
    """Give the common GPUs, with their published peaks."""
    return devices()
