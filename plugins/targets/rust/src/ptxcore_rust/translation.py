"""Translates one file to Rust: host code stays, and a unit's device code becomes a module."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from ptxcore import PtxcoreError, Severity
from ptxcore.porting import ApiMapping, CompilationUnit, OutputFile, SourceFile, Translation
from ptxcore_frontend.host.dialect import HOST_PARTS
from ptxcore_frontend.host.port import Dialect, HostPort
from ptxcore_frontend.host.surroundings import has_device_code
from ptxcore_frontend.host.tables import take_device_code, with_table
from ptxcore_rust import crate
from ptxcore_rust.table import kernel_table

if TYPE_CHECKING:
    from ptxcore_frontend.analysis import Analysis
    from ptxcore_rust.device import DeviceCode

    _Module = tuple[str, Mapping[str, Analysis]]

_RUST = Dialect(
    name="Rust",
    header="gpurt.h",
    device_macro="GPURT_DEVICE_CODE",
    parts=HOST_PARTS,
    managed='gpurt::in_rust("{name}", {memory})',
    equivalents={
        "textures": "read from an array, and do the clamping and filtering in the kernel",
        "dynamic_parallelism": "launch it from the host",
        "inline_ptx": "write it in Rust, or with core::arch::asm! for the nvptx64 build",
        "libraries": "use the standard library, or call NVIDIA's from Rust through cudarc",
    },
)
_MODULES: WeakKeyDictionary[CompilationUnit, _Module] = WeakKeyDictionary()
_PRINTED: WeakKeyDictionary[CompilationUnit, DeviceCode] = WeakKeyDictionary()


def mappings() -> Iterator[ApiMapping]:
    return _RUST.mappings()


def translate(source: SourceFile) -> Translation:
    port = HostPort(source, _RUST)
    outputs, table = [], ""
    own = take_device_code(port, lambda unit: _device_code(unit).obstacles)
    if own and (code := _device_code(own)).text.strip():
        path = crate.module_path(_module(own)[0])
        outputs.append(OutputFile(path=path, content=_formatted(port, path, code.text)))
        table = kernel_table(port, code, path)
    return with_table(port, table, outputs)


def _formatted(port: HostPort, path: str, text: str) -> bytes:
    content = text.encode(errors="replace")  # rustc reads only UTF-8
    if formatted := crate.rustfmt(content):
        return formatted
    message = f"{path} is not formatted, as rustfmt is missing or failed"
    advice = "run `cargo fmt` in the port's folder"
    port.draft.note(Severity.ADVICE, port.first_offset, "rustfmt", message, advice)
    return content


def _device_code(unit: CompilationUnit) -> DeviceCode:
    if unit not in _PRINTED:
        from ptxcore_frontend.analysis import analyse
        from ptxcore_rust.device import print_program

        _PRINTED[unit] = print_program(analyse(unit), *_module(unit))
    return _PRINTED[unit]


def _module(unit: CompilationUnit) -> _Module:
    """The name of a unit's module, and the device code of every module in its crate."""
    if unit not in _MODULES:
        from ptxcore_frontend.analysis import analyse

        units = {each.path: each for each in (unit, *unit.linked_with()) if has_device_code(each)}
        analyses: dict[str, Analysis] = {}
        for path, name in crate.module_names(units).items():
            _MODULES[units[path]] = name, analyses
            with contextlib.suppress(PtxcoreError):  # reported when its own turn comes
                analyses[name] = analyse(units[path])
    return _MODULES[unit]
