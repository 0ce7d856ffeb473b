"""Host code that runs on any backend: a GPU, or a stand-in for one."""

from typing import TYPE_CHECKING

from ptxcore.lazy import lazy_names

if TYPE_CHECKING:
    from ptxcore.driver.backend import Backend, BackendFactory
    from ptxcore.driver.buffer import Buffer
    from ptxcore.driver.choice import open_backend
    from ptxcore.driver.device import Device
    from ptxcore.driver.module import Kernel, Module
    from ptxcore.driver.monitor import Monitor
    from ptxcore.driver.resources import Event, Stream
    from ptxcore.driver.simulation.backend import SimulatedBackend
    from ptxcore.driver.values import (
        BackendUnavailableError,
        CudaError,
        DeviceProperties,
        JitOptions,
        LaunchConfig,
        Pointer,
        SanitizerError,
    )

__all__ = [
    "Backend",
    "BackendFactory",
    "BackendUnavailableError",
    "Buffer",
    "CudaError",
    "Device",
    "DeviceProperties",
    "Event",
    "JitOptions",
    "Kernel",
    "LaunchConfig",
    "Module",
    "Monitor",
    "Pointer",
    "SanitizerError",
    "SimulatedBackend",
    "Stream",
    "open_backend",
]

_NAMES_BY_MODULE = {
    "backend": "Backend BackendFactory",
    "buffer": "Buffer",
    "choice": "open_backend",
    "device": "Device",
    "module": "Kernel Module",
    "monitor": "Monitor",
    "resources": "Event Stream",
    "simulation.backend": "SimulatedBackend",
    "values": "BackendUnavailableError CudaError DeviceProperties JitOptions LaunchConfig Pointer "
    "SanitizerError",
}

if not TYPE_CHECKING:  # every command loads the backends' plugins, and few use a device
    __getattr__ = lazy_names(__name__, _NAMES_BY_MODULE)

    def __dir__() -> list[str]:
        return list(__all__)
