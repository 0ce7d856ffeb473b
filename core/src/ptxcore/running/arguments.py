"""Puts on a device what specs describe."""

from __future__ import annotations

from ptxcore.checking.names import demangled
from ptxcore.driver import Module, Pointer
from ptxcore.errors import PtxcoreError
from ptxcore.ptx import Variable
from ptxcore.running.arrays import contents_of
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
        """A buffer inside a structure is named by its pointer's offset, as in `arg1@8`."""
        packed = bytearray(layout.size_bytes)
        for offset, field in layout.fields:
            if isinstance(field, Scalar):
                data = constant(field.value, field.type).tobytes()
            elif isinstance(field, Null):
                data = Pointer.to(0)
            else:
                is_member = layout.size_bytes > len(Pointer.to(0))
                data = self._allocated(field, f"{name}@{offset}" if is_member else name)
            if len(data) == layout.size_bytes:
                return data  # so that a pointer stays a Pointer
            packed[offset : offset + len(data)] = data
        return bytes(packed)

    def set_symbol(self, variables: list[Variable], name: str, spec: Spec) -> None:
        """An array is the variable's contents, and may be shorter; anything else must fit it."""
        named = (each for each in variables if name in (each.name, demangled(each.name)))
        variable = next(named, None)
        symbol = self._module.get_symbol(variable.name if variable else name)
        if isinstance(spec, Array | ArrayFile):
            contents = contents_of(spec, name)
            if (size := contents.size_bytes) <= symbol.size_bytes:
                FilledBuffer(name, contents, symbol)
                return
        else:
            layout = layout_of(spec, variable.alignment_bytes if variable else 1)
            if (size := layout.size_bytes) == symbol.size_bytes:
                symbol.copy_from(self.packed(layout, name))
                return
        raise PtxcoreError(
            f"--symbol {name} has {size} bytes, and the variable {symbol.size_bytes}"
        )

    def _allocated(self, spec: Array | ArrayFile, name: str) -> bytes:
        contents = contents_of(spec, name)
        buffer = self._module.device.allocate(contents.size_bytes)
        self.buffers.append(FilledBuffer(name, contents, buffer))
        return Pointer.to(buffer.address)
