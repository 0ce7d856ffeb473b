"""Puts on a device what specs describe."""

from __future__ import annotations

from collections.abc import Callable

from ptxcore.checking.names import demangled
from ptxcore.driver import Module, Pointer
from ptxcore.errors import PtxcoreError
from ptxcore.ptx import Variable
from ptxcore.running.arrays import Contents, contents_of
from ptxcore.running.buffers import FilledBuffer
from ptxcore.running.elements import constant
from ptxcore.running.signature import Layout, layout_of
from ptxcore.specs import Array, ArrayFile, Null, Scalar, Spec


class Arguments:
    """`buffers` lists those that were allocated, in order."""

    def __init__(self, module: Module) -> None:
        self.buffers: list[FilledBuffer] = []
        self._module = module

    def packed(self, layout: Layout, name: str) -> bytes:
        return packed(layout, name, self._allocated)

    def set_symbol(self, variables: list[Variable], name: str, spec: Spec) -> None:
        variable = variable_named(variables, name)
        symbol = self._module.get_symbol(variable.name if variable else name)
        alignment = variable.alignment_bytes if variable else 1
        value = symbol_value(name, spec, symbol.size_bytes, alignment)
        if isinstance(value, Contents):
            FilledBuffer(name, value, symbol)
        else:
            symbol.copy_from(self.packed(value, name))

    def _allocated(self, _offset: int, name: str, contents: Contents) -> int:
        buffer = self._module.device.allocate(contents.size_bytes)
        self.buffers.append(FilledBuffer(name, contents, buffer))
        return buffer.address


def packed(layout: Layout, name: str, place: Callable[[int, str, Contents], int]) -> bytes:
    """A value's bytes. `place(offset, name, contents)` gives the address of each buffer in it.

    A buffer inside a structure is named by its pointer's offset, as in `arg1@8`.
    """
    whole = bytearray(layout.size_bytes)
    for offset, field in layout.fields:
        if isinstance(field, Scalar):
            data = constant(field.value, field.type).tobytes()
        elif isinstance(field, Null):
            data = Pointer.to(0)
        else:
            own = f"{name}@{offset}" if layout.size_bytes > len(Pointer.to(0)) else name
            data = Pointer.to(place(offset, own, contents_of(field, own)))
        if len(data) == layout.size_bytes:
            return data  # so that a pointer stays a Pointer
        whole[offset : offset + len(data)] = data
    return bytes(whole)


def variable_named(variables: list[Variable], name: str) -> Variable | None:
    return next((each for each in variables if name in (each.name, demangled(each.name))), None)


def symbol_value(name: str, spec: Spec, size_bytes: int, alignment: int) -> Contents | Layout:
    """An array is the variable's contents, and may be shorter; anything else must fit it."""
    is_array = isinstance(spec, Array | ArrayFile)
    value = (
        contents_of(spec, name)
        if isinstance(spec, Array | ArrayFile)
        else layout_of(spec, alignment)
    )
    if value.size_bytes == size_bytes or (is_array and value.size_bytes < size_bytes):
        return value
    raise PtxcoreError(
        f"--symbol {name} has {value.size_bytes} bytes, and the variable {size_bytes}"
    )
