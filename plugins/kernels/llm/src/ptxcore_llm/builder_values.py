"""The builder's registers. Each operation on one emits an instruction and gives a new register.

A class stands for a PTX type, so that mypy refuses an instruction with the wrong operands.
"""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Sequence
from typing import ClassVar, Self, TypeVar

R = TypeVar("R", bound="Register")


class Code:
    """The body of a kernel, and how many registers of each class it has used."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.registers: Counter[type[Register]] = Counter()

    def emit(self, opcode: str, *operands: Operand) -> None:
        self.lines.append(f"\t{opcode} {', '.join(map(_spelt, operands))};")

    def compute(self, kind: type[R], opcode: str, *operands: Operand) -> R:
        result = kind(self)
        self.emit(opcode, result, *operands)
        return result


class Register:
    ptx_type: ClassVar[str]
    prefix: ClassVar[str]

    def __init__(self, code: Code) -> None:
        self.code = code
        self.name = f"%{self.prefix}{code.registers[type(self)]}"
        code.registers[type(self)] += 1

    def assign(self, value: Self) -> None:
        """Overwrite this register, to carry a value round a loop or out of a branch."""
        self.code.emit(f"mov.{self.ptx_type}", self, value)

    def _apply(self, opcode: str, *others: Operand) -> Self:
        return self.code.compute(type(self), opcode, self, *others)


Operand = Register | Sequence[Register] | int | float | str


def _spelt(operand: Operand) -> str:
    if isinstance(operand, Register):
        return operand.name
    if isinstance(operand, float):
        return f"0f{struct.pack('>f', operand).hex().upper()}"
    if isinstance(operand, int | str):
        return str(operand)
    return f"{{{', '.join(register.name for register in operand)}}}"


class Predicate(Register):
    ptx_type, prefix = "pred", "p"

    def __bool__(self) -> bool:
        raise TypeError("a predicate has no value until the kernel runs; use Builder.when")

    def __and__(self, other: Predicate) -> Predicate:
        return self._apply("and.pred", other)

    def __or__(self, other: Predicate) -> Predicate:
        return self._apply("or.pred", other)

    def select(self, chosen: W, otherwise: W) -> W:
        return self.code.compute(type(chosen), f"selp.{chosen.ptx_type}", chosen, otherwise, self)


class Word(Register):
    """What 32-bit integers and floats share."""

    compared_as: ClassVar[str]

    def from_lane_xor(self, mask: int) -> Self:
        """The value in the lane whose number differs by `mask`. The whole warp must ask."""
        return self._apply("shfl.sync.bfly.b32", mask, 31, "0xffffffff")

    def _compare(self, relation: str, other: Self | int) -> Predicate:
        return self.code.compute(Predicate, f"setp.{relation}.{self.compared_as}", self, other)


W = TypeVar("W", bound=Word)


class Int(Word):
    """An unsigned 32-bit integer. Operations that change nothing emit nothing."""

    ptx_type, prefix = "b32", "r"  # not u32, which `mma` refuses for a pair of f16
    compared_as = "u32"

    def __lt__(self, other: Int | int) -> Predicate:
        return self._compare("lt", other)

    def equals(self, other: Int | int) -> Predicate:
        return self._compare("eq", other)

    def __add__(self, other: Int | int) -> Int:
        return self if other == 0 else self._apply("add.u32", other)

    def __mul__(self, other: Int | int) -> Int:
        return self if other == 1 else self._apply("mul.lo.u32", other)

    def __floordiv__(self, divisor: int) -> Int:
        if divisor.bit_count() == 1:
            return self >> (divisor.bit_length() - 1)
        return self._apply("div.u32", divisor)

    def __mod__(self, divisor: int) -> Int:
        return self & (divisor - 1) if divisor.bit_count() == 1 else self._apply("rem.u32", divisor)

    def __and__(self, mask: int) -> Int:
        return self._apply("and.b32", hex(mask))

    def __or__(self, other: Int) -> Int:
        return self._apply("or.b32", other)

    def __lshift__(self, bits: int) -> Int:
        return self._apply("shl.b32", bits)

    def __rshift__(self, bits: Int | int) -> Int:
        return self if bits == 0 else self._apply("shr.u32", bits)

    def at_most(self, limit: Int | int) -> Int:
        return self._apply("min.u32", limit)

    def high_product(self, other: Int) -> Int:
        return self._apply("mul.hi.u32", other)

    def byte(self, index: int) -> Int:
        return self._apply("bfe.u32", 8 * index, 8)

    def to_float(self, *, signed: bool = False) -> Float:
        return self.code.compute(Float, f"cvt.rn.f32.{'s' if signed else 'u'}32", self)

    def half(self, index: int) -> Float:
        """The f16 in the low (0) or high (1) bits."""
        bits = self.code.compute(_Half, "cvt.u16.u32", self >> 16 * index)
        return self.code.compute(Float, "cvt.f32.f16", bits)


class Float(Word):
    ptx_type, prefix = "f32", "f"
    compared_as = "f32"

    def __lt__(self, other: Float) -> Predicate:
        return self._compare("lt", other)

    def equals(self, other: Float) -> Predicate:
        return self._compare("eq", other)

    def __add__(self, other: Float | float) -> Float:
        return self._apply("add.f32", _real(other))

    def __sub__(self, other: Float | float) -> Float:
        return self._apply("sub.f32", _real(other))

    def __mul__(self, other: Float | float) -> Float:
        return self._apply("mul.f32", _real(other))

    def __neg__(self) -> Float:
        return self._apply("neg.f32")

    def fma(self, factor: Float | float, addend: Float | float) -> Float:
        return self._apply("fma.rn.f32", _real(factor), _real(addend))

    def add_product(self, left: Float, right: Float) -> None:
        self.code.emit("fma.rn.f32", self, left, right, self)

    def maximum(self, other: Float) -> Float:
        return self._apply("max.f32", other)

    def exp2(self) -> Float:
        return self._apply("ex2.approx.ftz.f32")

    def reciprocal(self) -> Float:
        return self._apply("rcp.approx.ftz.f32")

    def rsqrt(self) -> Float:
        return self._apply("rsqrt.approx.f32")

    def sin(self) -> Float:
        """Accurate from -pi to pi only, as is `cos`."""
        return self._apply("sin.approx.ftz.f32")

    def cos(self) -> Float:
        return self._apply("cos.approx.ftz.f32")


def _real(value: Float | float) -> Float | float:
    return value if isinstance(value, Float) else float(value)


class _Half(Register):
    ptx_type, prefix = "b16", "h"


class Address(Register):
    ptx_type, prefix = "u64", "rd"
