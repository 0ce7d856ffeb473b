"""The statements of a module. Treat them as read-only: all rules see the same objects.

Every node has `start` and `end`, character offsets into `Module.text`.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeAlias

from ptxcore.ptx.operands import Operand, Symbol
from ptxcore.ptx.types import STATE_SPACES, TYPE_BITS


class Located(Protocol):
    """Anything that stands somewhere in a module's text."""

    @property
    def start(self) -> int: ...

    @property
    def end(self) -> int: ...


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of text that is no node of its own."""

    start: int
    end: int


class Version(NamedTuple):
    """A PTX ISA version or a CUDA release."""

    major: int
    minor: int

    @classmethod
    def parse(cls, text: str) -> Version:
        """Read `8.5`. Raises ValueError for anything but two numbers."""
        major, minor = text.split(".")
        return cls(int(major), int(minor))

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


@dataclass(frozen=True, slots=True, eq=False)
class Opcode:
    """An instruction's dotted name, such as `ld.shared::cta.v2.f32`.

    That one has the name `ld`, the modifiers `shared::cta`, `v2` and `f32`, the types `f32`
    and the spaces `shared`. Within a module, equal spellings share one object.
    """

    text: str
    name: str
    modifiers: tuple[str, ...]
    types: tuple[str, ...]
    spaces: tuple[str, ...]

    @staticmethod
    @functools.lru_cache(maxsize=8192)
    def parse(text: str) -> Opcode:
        name, *modifiers = text.split(".")
        stems = (word.partition("::")[0] for word in modifiers)
        return Opcode(
            text,
            name,
            tuple(modifiers),
            tuple(word for word in modifiers if word in TYPE_BITS),
            tuple(stem for stem in stems if stem in STATE_SPACES),
        )


@dataclass(slots=True, eq=False)
class Instruction:
    """`@guard opcode operands;`. When the operands do not parse it is `malformed` and has none."""

    opcode: Opcode
    operands: tuple[Operand, ...]
    guard: Operand | None
    start: int
    end: int
    malformed: bool = False


@dataclass(slots=True, eq=False)
class Directive:
    """A directive with plain values: `.target`, `.reqntid`, `.pragma`, `.align` and the like."""

    name: str
    values: tuple[int | str, ...]
    start: int
    end: int


@dataclass(slots=True, eq=False)
class Variable:
    """A declared variable, parameter, register or range of registers.

    `%r<8>` has the name `%r` and the count 8. A dimension of None is `[]`, unless an initializer
    gives its size. `attributes` holds `.ptr` with its space and alignment, `.managed` and
    `.unified`.
    """

    name: str
    space: str
    type: str
    start: int
    end: int
    vector: int = 1
    dimensions: tuple[int | None, ...] = ()
    count: int | None = None
    alignment: int | None = None
    linkage: str | None = None
    initializer: Operand | None = None
    attributes: tuple[Directive, ...] = ()

    @property
    def element_bytes(self) -> int:
        """The size of one array element. Opaque types count as a 64-bit handle."""
        return max(TYPE_BITS.get(self.type, 64) // 8, 1) * self.vector

    @property
    def size_bytes(self) -> int:
        """The size in memory; 0 for an array of unknown size."""
        return self.element_bytes * math.prod(size or 0 for size in self.dimensions)

    @property
    def alignment_bytes(self) -> int:
        return self.alignment or self.element_bytes


@dataclass(slots=True, eq=False)
class Label:
    """`name:`. `index` is that of the next instruction; past the last one, their number."""

    name: str
    index: int
    start: int
    end: int


@dataclass(slots=True, eq=False)
class TargetList:
    """`name: .branchtargets …` or `name: .calltargets …`; `kind` is the directive's name."""

    name: str
    kind: str
    targets: tuple[Symbol, ...]
    start: int
    end: int


@dataclass(slots=True, eq=False)
class Function:
    """A kernel (`.entry`), a device function (`.func`) or a `.callprototype`.

    Blocks are flattened: `instructions`, `labels` and `variables` hold those of every scope, in
    text order. `start` and `end` span the head, and `body` the braces. A declaration that is
    defined elsewhere in the module points there with `definition`.
    """

    name: str
    kind: str
    start: int
    end: int
    linkage: str | None = None
    returns: list[Variable] = field(default_factory=list, repr=False)
    parameters: list[Variable] = field(default_factory=list, repr=False)
    directives: list[Directive] = field(default_factory=list, repr=False)
    body: Span | None = None
    definition: Function | None = field(default=None, repr=False)
    instructions: list[Instruction] = field(default_factory=list, repr=False)
    labels: list[Label] = field(default_factory=list, repr=False)
    variables: list[Variable] = field(default_factory=list, repr=False)
    target_lists: list[TargetList] = field(default_factory=list, repr=False)
    prototypes: list[Function] = field(default_factory=list, repr=False)
    # False when a statement did not parse or a name did not resolve, so its flow is not known.
    intact: bool = True

    @property
    def is_kernel(self) -> bool:
        return self.kind == "entry"

    def directive(self, name: str) -> Directive | None:
        """The last directive of this name (without the dot), such as `reqntid`."""
        return next((found for found in reversed(self.directives) if found.name == name), None)


Declaration: TypeAlias = Variable | Function | Label | TargetList
