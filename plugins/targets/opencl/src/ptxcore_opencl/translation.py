"""Translates one file to OpenCL: host code stays, and a unit's device code gets a `.cl` file."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from ptxcore.porting import ApiMapping, CompilationUnit, OutputFile, SourceFile, Translation
from ptxcore_frontend.host.dialect import HOST_PARTS
from ptxcore_frontend.host.extraction import extract_device_code
from ptxcore_frontend.host.port import Dialect, HostPort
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


@dataclass(frozen=True, slots=True)
class Summary:
    """What the Makefile and the support files need to know of a file."""

    has_main: bool
    parts: frozenset[str]


def mappings() -> Iterator[ApiMapping]:
    return _OPENCL.mappings()


def translate(source: SourceFile) -> Translation:
    port = HostPort(source, _OPENCL)
    outputs, table = [], ""
    if port.is_cuda:
        extract_device_code(port)
        for unit in port.units:
            port.report(_device_code(unit).obstacles)
    if port.own_unit in port.units and (code := _device_code(port.own_unit)).text.strip():
        path = f"{posixpath.splitext(port.path)[0]}.cl"
        outputs.append(OutputFile(path=path, content=code.text.encode(errors="surrogateescape")))
        table = kernel_table(port, code, posixpath.basename(path))
    content = port.finish()
    if table:
        table = "\n" * (1 if content.endswith((b"\n", b"\r")) else 2) + table
        content += table.replace("\n", port.draft.newline).encode(errors="surrogateescape")
    return Translation(
        outputs=[OutputFile(path=port.path, content=content), *outputs],
        notes=port.notes,
        summary=Summary(port.draft.has_main, frozenset(port.names.parts)),
    )


def _device_code(unit: CompilationUnit) -> DeviceCode:
    if unit not in _PRINTED:
        from ptxcore_frontend.analysis import analyse
        from ptxcore_opencl.device import print_program

        _PRINTED[unit] = print_program(analyse(unit))
    return _PRINTED[unit]
