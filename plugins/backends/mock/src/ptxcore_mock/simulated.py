"""A driver that keeps memory and refuses what a real one would, but runs no kernel."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from ptxcore.driver import Backend, CudaError, DeviceProperties, JitOptions, LaunchConfig, Pointer
from ptxcore.jit import JitLog
from ptxcore.ptx import Function
from ptxcore_mock.compiler import compile_ptx
from ptxcore_mock.heap import Allocation, Heap, invalid_value
from ptxcore_mock.kernels import LoadedKernel
from ptxcore_mock.problems import NotComputedWarning, warn
from ptxcore_mock.symbols import place_symbols

_Held = TypeVar("_Held")
# Each device has its own addresses, and none of them fits in 32 bits.
_ADDRESSES_PER_DEVICE = 2**52


class SimulatedDriver(Backend):
    """Every call is complete on return, so streams and events only have to exist."""

    def __init__(self, devices: Sequence[DeviceProperties], version: int) -> None:
        self._version = version
        self._handles = itertools.count(1)
        self._closed = False
        self._gpus = [
            _Gpu(properties, Heap(number * _ADDRESSES_PER_DEVICE, properties.memory_bytes))
            for number, properties in enumerate(devices, 1)
        ]

    def driver_version(self) -> int:
        return self._version

    def device_count(self) -> int:
        return len(self._gpus)

    def device_properties(self, device: int) -> DeviceProperties:
        return self._gpu(device).properties

    def load_module(self, device: int, ptx: str, options: JitOptions) -> tuple[int, JitLog]:
        gpu = self._gpu(device)
        module, log = compile_ptx(ptx, options, gpu.properties, self._version)
        kernels = {kernel.name: kernel for kernel in module.kernels}
        return self._add(gpu.modules, _Module(kernels, place_symbols(module, gpu.heap))), log

    def unload_module(self, device: int, module: int) -> None:
        gpu = self._gpu(device)
        loaded = _live(gpu.modules, "module", module)
        del gpu.modules[module]
        for kernel in loaded.handles.values():
            del gpu.kernels[kernel]
        for allocation in loaded.symbols.values():
            gpu.heap.release(allocation)

    def get_kernel(self, device: int, module: int, name: str) -> int:
        gpu = self._gpu(device)
        loaded = _live(gpu.modules, "module", module)
        if name not in loaded.handles:
            function = _named(loaded.kernels, "kernel", name)
            kernel = LoadedKernel(function, gpu.properties, loaded.symbols)
            loaded.handles[name] = self._add(gpu.kernels, kernel)
        return loaded.handles[name]

    def get_symbol(self, device: int, module: int, name: str) -> tuple[int, int]:
        loaded = _live(self._gpu(device).modules, "module", module)
        allocation = _named(loaded.symbols, "variable", name)
        return allocation.address, allocation.memory.size_bytes

    def allow_dynamic_shared(self, device: int, kernel: int, size_bytes: int) -> None:
        _live(self._gpu(device).kernels, "kernel", kernel).allow_dynamic_shared(size_bytes)

    def allocate(self, device: int, size_bytes: int) -> int:
        return self._gpu(device).heap.allocate(size_bytes).address

    def free(self, device: int, address: int) -> None:
        self._gpu(device).heap.free(address)

    def copy_to_device(self, device: int, address: int, data: bytes, stream: int) -> None:
        allocation, offset = self._gpu(device, stream).heap.holding(address, len(data))
        allocation.memory.write(offset, data)
        _note_write(allocation, len(data))

    def copy_from_device(self, device: int, address: int, size_bytes: int, stream: int) -> bytes:
        allocation, offset = self._gpu(device, stream).heap.holding(address, size_bytes)
        if kernel := allocation.unrun_kernel:
            warn(
                NotComputedWarning(
                    f"the mock runs no kernels, so this memory holds no result of {kernel!r};"
                    " check results only if device.backend.computes"
                )
            )
        return allocation.memory.read(offset, size_bytes)

    def copy_on_device(
        self, device: int, destination: int, source: int, size_bytes: int, stream: int
    ) -> None:
        heap = self._gpu(device, stream).heap
        to, offset = heap.holding(destination, size_bytes)
        origin, origin_offset = heap.holding(source, size_bytes)
        to.memory.copy_from(offset, origin.memory, origin_offset, size_bytes)
        if origin.unrun_kernel:
            to.unrun_kernel = origin.unrun_kernel
        else:
            _note_write(to, size_bytes)

    def fill(self, device: int, address: int, value: int, size_bytes: int, stream: int) -> None:
        allocation, offset = self._gpu(device, stream).heap.holding(address, size_bytes)
        if not 0 <= value <= 255:
            raise invalid_value(f"{value} is not a byte")
        allocation.memory.fill(offset, size_bytes, value)
        _note_write(allocation, size_bytes)

    def create_stream(self, device: int) -> int:
        return self._add(self._gpu(device).streams, None)

    def destroy_stream(self, device: int, stream: int) -> None:
        streams = self._gpu(device).streams
        _live(streams, "stream", stream)
        del streams[stream]

    def sync_stream(self, device: int, stream: int) -> None:
        self._gpu(device, stream)

    def wait_event(self, device: int, stream: int, event: int) -> None:
        _live(self._gpu(device, stream).events, "event", event)

    def create_event(self, device: int) -> int:
        return self._add(self._gpu(device).events, False)

    def destroy_event(self, device: int, event: int) -> None:
        self.sync_event(device, event)
        del self._gpu(device).events[event]

    def record_event(self, device: int, event: int, stream: int) -> None:
        self.wait_event(device, stream, event)
        self._gpu(device).events[event] = True

    def sync_event(self, device: int, event: int) -> None:
        self.wait_event(device, 0, event)

    def elapsed_ms(self, device: int, start: int, end: int) -> float:
        for event in (start, end):
            if not _live(self._gpu(device).events, "event", event):
                raise CudaError("CUDA_ERROR_INVALID_HANDLE", f"event {event:#x} was never recorded")
        return 0.0

    def launch(
        self,
        device: int,
        kernel: int,
        config: LaunchConfig,
        arguments: Sequence[bytes],
        stream: int,
    ) -> None:
        gpu = self._gpu(device, stream)
        loaded = _live(gpu.kernels, "kernel", kernel)
        loaded.check(config, arguments)
        reachable = list(loaded.globals)
        for index, argument in enumerate(arguments):
            if isinstance(argument, Pointer) and (allocation := gpu.heap.at(argument.address)):
                if allocation.freed:
                    message = f"argument {index} of {loaded.name!r}: use after free of {allocation}"
                    raise CudaError("CUDA_ERROR_ILLEGAL_ADDRESS", message)
                reachable.append(allocation)
        for allocation in reachable:
            allocation.unrun_kernel = loaded.name

    def sync(self, device: int) -> None:
        self._gpu(device)

    def close(self) -> None:
        self._closed = True
        self._gpus.clear()

    def _gpu(self, device: int, stream: int = 0) -> _Gpu:
        if self._closed:
            raise CudaError("CUDA_ERROR_DEINITIALIZED", "the backend was used after it was closed")
        if not 0 <= device < len(self._gpus):
            message = f"there is no device {device}; the mock has {len(self._gpus)}"
            raise CudaError("CUDA_ERROR_INVALID_DEVICE", message)
        gpu = self._gpus[device]
        if stream:
            _live(gpu.streams, "stream", stream)
        return gpu

    def _add(self, table: dict[int, _Held], value: _Held) -> int:
        handle = next(self._handles)
        table[handle] = value
        return handle


@dataclass
class _Module:
    kernels: dict[str, Function]
    symbols: dict[str, Allocation]
    handles: dict[str, int] = field(default_factory=dict)


@dataclass
class _Gpu:
    properties: DeviceProperties
    heap: Heap
    modules: dict[int, _Module] = field(default_factory=dict)
    kernels: dict[int, LoadedKernel] = field(default_factory=dict)
    streams: dict[int, None] = field(default_factory=dict)
    events: dict[int, bool] = field(default_factory=dict)  # whether it was recorded


def _live(table: dict[int, _Held], kind: str, handle: int) -> _Held:
    if handle not in table:
        message = f"this device has no {kind} {handle:#x}, or it was released"
        raise CudaError("CUDA_ERROR_INVALID_HANDLE", message)
    return table[handle]


def _named(table: dict[str, _Held], kind: str, name: str) -> _Held:
    if name not in table:
        known = ", ".join(itertools.islice(table, 10)) + (", ..." if len(table) > 10 else "")
        message = f"the module has no {kind} {name!r}; it has {known or 'none'}"
        raise CudaError("CUDA_ERROR_NOT_FOUND", message)
    return table[name]


def _note_write(allocation: Allocation, size_bytes: int) -> None:
    """Once the host has replaced all of it, memory is what it would be after a real launch."""
    if size_bytes == allocation.memory.size_bytes:
        allocation.unrun_kernel = None
