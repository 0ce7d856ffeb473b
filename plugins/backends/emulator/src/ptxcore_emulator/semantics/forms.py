"""Reads an opcode's modifiers, so that none can be overlooked."""

from __future__ import annotations

import functools
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ptxcore.ptx import TYPE_BITS, Opcode

Array: TypeAlias = NDArray[Any]

# The widest registers are only moved and compared, so any 16-byte type can carry them.
UNSIGNED: dict[int, np.dtype[Any]] = {
    size: np.dtype(code) for size, code in {1: "u1", 2: "u2", 4: "u4", 8: "u8", 16: "V16"}.items()
}
_NATIVE = {"pred": "?", "s8": "i1", "s16": "i2", "s32": "i4", "s64": "i8"}
_NATIVE |= {"f16": "f2", "f32": "f4", "f64": "f8"}


class UnmodelledError(Exception):
    """The emulator does not know what this computes. The message names what it is."""


@functools.cache
def dtype_of(type_name: str) -> np.dtype[Any]:
    """NumPy's type for a PTX type. One that NumPy lacks, or a packed one, is unsigned bits."""
    if type_name in _NATIVE:
        return np.dtype(_NATIVE[type_name])
    return UNSIGNED[max(TYPE_BITS[type_name] // 8, 1)]


class Form:
    """An opcode with its number of operands. A family takes each modifier that it models."""

    def __init__(self, opcode: Opcode, operand_count: int) -> None:
        self.opcode = opcode
        self.name = opcode.name
        self.operand_count = operand_count
        self.remaining = list(opcode.modifiers)

    def take(self, *choices: str) -> str | None:
        """Remove and return the first remaining modifier that is one of these."""
        for word in self.remaining:
            if word in choices:
                self.remaining.remove(word)
                return word
        return None

    def need(self, *choices: str) -> str:
        """As `take`, for a modifier without which the form is not modelled."""
        word = self.take(*choices)
        if word is None:
            raise UnmodelledError(f"`{self.opcode.text}`")
        return word

    def finish(self) -> None:
        if self.remaining:
            raise UnmodelledError(f"`.{self.remaining[0]}` on `{self.name}`")
