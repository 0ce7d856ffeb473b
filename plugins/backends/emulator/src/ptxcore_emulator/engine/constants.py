"""Turns a constant into the bits that an instruction of some type sees."""

from __future__ import annotations

import functools

import numpy as np

from ptxcore.ptx import Float, Integer
from ptxcore_emulator.engine.arrays import scalar
from ptxcore_emulator.engine.values import Value
from ptxcore_emulator.semantics.forms import Array, UnmodelledError, dtype_of


def constant(number: Integer | Float, type_name: str) -> Value:
    if isinstance(number, Integer):
        return integer(number.value, type_name)
    return _float(number.bits, number.width, type_name)


@functools.lru_cache(maxsize=16384)
def integer(value: int, type_name: str = "u32") -> Value:
    return Value(number_as(Integer(value), type_name))


@functools.lru_cache(maxsize=16384)
def _float(bits: int, width: int, type_name: str) -> Value:
    return Value(number_as(Float(bits, width), type_name))


def number_as(number: Integer | Float, type_name: str) -> Array:
    dtype = dtype_of(type_name)
    size = dtype.itemsize
    if isinstance(number, Float):
        if number.width == 8 * size:
            bits = number.bits
        elif dtype.kind == "f" or type_name in ("b32", "b64", "tf32"):
            with np.errstate(over="ignore"):
                return scalar(number.value, np.float64).astype(f"f{size}").view(dtype)
        else:
            raise UnmodelledError(f"a floating-point constant as .{type_name}")
    elif dtype.kind in "bf":
        return scalar(number.value, dtype)
    else:
        bits = number.value & ((1 << 8 * size) - 1)
    return np.frombuffer(bits.to_bytes(size, "little"), dtype).reshape(1, 1)
