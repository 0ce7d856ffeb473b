"""What an instruction can name. The reader has already resolved each name in its scope."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from ptxcore.ptx.nodes import Declaration, Variable


@dataclass(slots=True, eq=False)
class Register:
    """One register. There is one object for each, so compare and hash them by identity.

    Two blocks that each declare `t` give two registers of one name.
    """

    name: str
    variable: Variable = field(repr=False)


@dataclass(frozen=True, slots=True)
class Element:
    """Part of a register: `%v.x` of a vector, or `%r1.b0` in a video instruction."""

    register: Register
    selector: str


@dataclass(frozen=True, slots=True)
class SpecialRegister:
    """A predefined register. `%tid.x` has the name `%tid` and the component `x`."""

    name: str
    component: str = ""


@dataclass(slots=True, eq=False)
class Symbol:
    """Any other name. `declaration` is None when nothing in scope declares it."""

    name: str
    declaration: Declaration | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Integer:
    """An integer constant, or the value of a constant expression."""

    value: int


@dataclass(frozen=True, slots=True)
class Float:
    """A floating-point constant, kept as bits: 32 for the `0f` notation, otherwise 64."""

    bits: int
    width: int

    @property
    def value(self) -> float:
        code = "<f" if self.width == 32 else "<d"
        return float(struct.unpack(code, self.bits.to_bytes(self.width // 8, "little"))[0])


@dataclass(frozen=True, slots=True)
class Sum:
    """A name plus a constant, outside brackets: `tile+16`."""

    base: Register | SpecialRegister | Symbol
    offset: int


@dataclass(frozen=True, slots=True)
class Address:
    """`[base+offset]`; an absolute address has no base.

    `extras` is what follows a comma inside the brackets: a sampler, or coordinates.
    """

    base: Register | Element | SpecialRegister | Symbol | None
    offset: int = 0
    extras: tuple[Operand, ...] = ()
    unified: bool = False


@dataclass(frozen=True, slots=True)
class Indexed:
    """An array element, `array[index+offset]`, counted in elements and not in bytes."""

    array: Symbol
    index: Register | Element | SpecialRegister | Symbol | None
    offset: int


@dataclass(frozen=True, slots=True)
class Vector:
    """`{a, b}`, which is also one level of an array's initializer."""

    elements: tuple[Operand, ...]


@dataclass(frozen=True, slots=True)
class Arguments:
    """`(a, b)`: the results or the arguments of a call."""

    elements: tuple[Operand, ...]


@dataclass(frozen=True, slots=True)
class Pair:
    """Two destinations, `d|p`."""

    first: Operand
    second: Operand


@dataclass(frozen=True, slots=True)
class Negated:
    """`!p`, or `-a` in a video instruction."""

    operand: Operand
    sign: str = "!"


@dataclass(frozen=True, slots=True)
class Sink:
    """`_`: a result that is thrown away."""


@dataclass(frozen=True, slots=True)
class Generic:
    """`generic(variable)+offset` in an initializer."""

    symbol: Symbol
    offset: int = 0


@dataclass(frozen=True, slots=True)
class Masked:
    """`0xFF00(value)` in an initializer: the one byte of a value that the mask selects."""

    mask: int
    operand: Operand


Operand: TypeAlias = (
    Register
    | Element
    | SpecialRegister
    | Symbol
    | Integer
    | Float
    | Sum
    | Address
    | Indexed
    | Vector
    | Arguments
    | Pair
    | Negated
    | Sink
    | Generic
    | Masked
)


def names_in(operand: Operand | None) -> Iterator[Register | SpecialRegister | Symbol]:
    """Every register and symbol that an operand mentions, from left to right."""
    if isinstance(operand, (Register, SpecialRegister, Symbol)):
        yield operand
        return
    parts: tuple[Operand | None, ...] = ()
    match operand:
        case Integer() | Float():
            pass
        case Address():
            parts = (operand.base, *operand.extras)
        case Vector() | Arguments():
            parts = operand.elements
        case Element(part) | Sum(part) | Negated(part) | Generic(part) | Masked(_, part):
            parts = (part,)
        case Pair(first, second) | Indexed(first, second):
            parts = (first, second)
    for inner in parts:
        yield from names_in(inner)
