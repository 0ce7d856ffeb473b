"""Host code that runs on any backend: a GPU, or a stand-in for one."""

from ptxcore.driver.backend import Backend, BackendFactory
from ptxcore.driver.buffer import Buffer
from ptxcore.driver.choice import open_backend
from ptxcore.driver.device import Device
from ptxcore.driver.module import Kernel, Module
from ptxcore.driver.resources import Event, Stream
from ptxcore.driver.values import (
    BackendUnavailableError,
    CudaError,
    DeviceProperties,
    JitOptions,
    LaunchConfig,
    Pointer,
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
    "Pointer",
    "Stream",
    "open_backend",
]
