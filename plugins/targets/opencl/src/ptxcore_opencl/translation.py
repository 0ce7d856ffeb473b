"""Translates one file to OpenCL: host code stays, and a unit's device code gets a `.cl` file."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from ptxcore.porting import ApiMapping, CompilationUnit, OutputFile, SourceFile, Translation
from ptxcore_frontend.host.dialect import HOST_PARTS
from ptxcore_frontend.host.port import Dialect, HostPort
from ptxcore_frontend.host.tables import take_device_code, with_table
from ptxcore_opencl.table import kernel_table

if TYPE_CHECKING:
    from ptxcore_opencl.device import DeviceCode

_OPENCL = Dialect(
    name="OpenCL",
    header="gpurt.h",
    device_macro="GPURT_DEVICE_CODE",
    parts=HOST_PARTS,
    equivalents={
        "textures": "use clCreateImage, and read_imagef with a sampler",
        "dynamic_parallelism": "launch it from the host, or use OpenCL 2.0's enqueue_kernel",
        "inline_ptx": "write it in C, or with OpenCL C's built-in functions",
        "libraries": "use the standard library, or a library for OpenCL such as Boost.Compute",
    },
)
_PRINTED: WeakKeyDictionary[CompilationUnit, DeviceCode] = WeakKeyDictionary()


def mappings() -> Iterator[ApiMapping]:
    return _OPENCL.mappings()


def translate(source: SourceFile) -> Translation:
    port = HostPort(source, _OPENCL)
    outputs, table = [], ""
    own = take_device_code(port, lambda unit: _device_code(unit).obstacles)
    if own and (code := _device_code(own)).text.strip():
        path = f"{posixpath.splitext(port.path)[0]}.cl"
        outputs.append(OutputFile(path=path, content=code.text.encode(errors="surrogateescape")))
        table = kernel_table(port, code, posixpath.basename(path))
    return with_table(port, table, outputs)


def _device_code(unit: CompilationUnit) -> DeviceCode:
    if unit not in _PRINTED:
        from ptxcore_frontend.analysis import analyse
        from ptxcore_opencl.device import print_program

        _PRINTED[unit] = print_program(analyse(unit))
    return _PRINTED[unit]
