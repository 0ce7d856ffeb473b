"""Holds a launch that may lack parts against a kernel, and makes its values, with no device."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

from ptxcore.driver.simulation.limits import KernelLimits, extent
from ptxcore.driver.values import CudaError, DeviceProperties
from ptxcore.errors import PtxcoreError
from ptxcore.running.arguments import packed, symbol_value, variable_named
from ptxcore.running.arrays import Contents
from ptxcore.running.signature import fitted, signature
from ptxcore.trace import GivenBuffer, GivenLaunch, GivenValue

if TYPE_CHECKING:
    from ptxcore.architecture import Architecture
    from ptxcore.ptx import Function, Module, Variable
    from ptxcore.running.signature import Layout
    from ptxcore.specs import LaunchSpec, Spec

MAX_CONTENTS_BYTES = 16 * 2**20
# Of all of a launch's buffers, so that many parameters cannot exhaust memory.
_MAX_TOTAL_BYTES = 8 * MAX_CONTENTS_BYTES
_THREADS_PER_BLOCK = 1024
_NO_LIMIT = 2**32


def require_fit(
    module: Module, kernel: Function, spec: LaunchSpec, architecture: Architecture | None
) -> None:
    """Raises PtxcoreError, with the kernel's signature, for a part that a driver would refuse."""
    if spec.arguments is not None:
        fitted(kernel, spec.arguments)
    for name, value in spec.symbols:
        _symbol(module, name, value)
    device = DeviceProperties(
        name=architecture.name if architecture else "a GPU",
        compute_capability=divmod(architecture.number if architecture else 0, 10),
        multiprocessors=1,
        threads_per_block=(architecture and architecture.threads_per_block) or _THREADS_PER_BLOCK,
        shared_bytes_per_block=(architecture and architecture.shared_bytes_per_block) or _NO_LIMIT,
        memory_bytes=0,
    )
    limits = KernelLimits(kernel, device)
    x, y, z = extent(kernel, "reqnctapercluster") or (1, 1, 1)
    try:
        limits.check_shape(spec.grid or (x, y, z), spec.block or (1, 1, 1))
        if spec.shared_bytes:
            limits.allow_dynamic_shared(spec.shared_bytes)
    except CudaError as error:
        problem = f"the launch does not fit {signature(kernel)}: {error.message}"
        raise PtxcoreError(problem) from error


def with_values(
    launch: GivenLaunch, module: Module, kernel: Function, spec: LaunchSpec
) -> GivenLaunch:
    """The launch with the arguments and symbols of a spec that fits."""
    values = _Values()
    if spec.arguments is not None:
        layouts = enumerate(fitted(kernel, spec.arguments))
        arguments = [values.of(layout, f"arg{index}") for index, layout in layouts]
        launch = dataclasses.replace(launch, arguments=arguments)
    symbols = {}
    for name, given in spec.symbols:
        variable, value = _symbol(module, name, given)
        if not isinstance(value, Contents):
            symbols[variable.name] = values.of(value, name)
        elif (data := values.filled(value)) is not None:
            symbols[variable.name] = GivenValue(data=data)
    return dataclasses.replace(launch, symbols=symbols)


def _symbol(module: Module, name: str, spec: Spec) -> tuple[Variable, Contents | Layout]:
    variable = variable_named(module.variables, name)
    if variable is None or variable.space not in ("global", "const"):
        raise PtxcoreError(f"--symbol {name}: there is no such .global or .const variable")
    return variable, symbol_value(name, spec, variable.size_bytes, variable.alignment_bytes)


class _Values:
    def __init__(self) -> None:
        self._room = _MAX_TOTAL_BYTES

    def of(self, layout: Layout, name: str) -> GivenValue:
        buffers = {}

        def place(offset: int, name: str, contents: Contents) -> int:
            buffers[offset] = GivenBuffer(
                name=name, size_bytes=contents.size_bytes, contents=self.filled(contents)
            )
            return 0

        return GivenValue(data=bytes(packed(layout, name, place)), buffers=buffers)

    def filled(self, contents: Contents) -> bytes | None:
        if contents.size_bytes > min(MAX_CONTENTS_BYTES, self._room):
            return None
        self._room -= contents.size_bytes
        return b"".join(contents.piece(*ends).tobytes() for ends in contents.ranges())
