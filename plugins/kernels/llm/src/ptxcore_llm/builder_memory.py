"""The builder's pointers into global and shared memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ptxcore_llm.builder_values import Address, Int, Operand, W, Word

_MAX_OFFSET = 2**31 - 1


@dataclass(frozen=True)
class Pointer:
    """Adding to it counts in elements, as in C. A constant goes into the access's offset."""

    base: Address | Int
    element_bytes: int
    read_only: bool = False
    offset_bytes: int = 0

    def __add__(self, index: Int | int) -> Pointer:
        if isinstance(index, int):
            offset = self.offset_bytes + index * self.element_bytes
            if offset <= _MAX_OFFSET:
                return replace(self, offset_bytes=offset)
            moved = self.base.code.compute(Address, "add.u64", self.base, offset)
            return replace(self, base=moved, offset_bytes=0)
        if isinstance(self.base, Int):
            return replace(self, base=self.base + index * self.element_bytes)
        operands = (index, self.element_bytes, self.base)
        return replace(self, base=index.code.compute(Address, "mad.wide.u32", *operands))

    def load(self, kind: type[W]) -> W:
        return self.load_vector(kind, 1)[0]

    def load_vector(self, kind: type[W], width: int) -> list[W]:
        values = [kind(self.base.code) for _ in range(width)]
        self.load_into(values)
        return values

    def load_into(self, values: Sequence[Word]) -> None:
        """One access, which must be aligned to its size."""
        suffix, operand = _vector(values)
        self.base.code.emit(f"{self._load}{suffix}", operand, self._operand)

    def load_narrow(self, stored: Literal["s8", "u16"]) -> Int:
        return self.base.code.compute(Int, f"{self._load}.{stored}", self._operand)

    def load_matrices(self) -> list[Int]:
        """Four 8x8 matrices of f16 from shared memory. Each lane points at one of the rows."""
        fragments = [Int(self.base.code) for _ in range(4)]
        self.base.code.emit("ldmatrix.sync.aligned.m8n8.x4.shared.b16", fragments, self._operand)
        return fragments

    def store(self, *values: Word) -> None:
        suffix, operand = _vector(values)
        self.base.code.emit(f"st.{self._space}{suffix}", self._operand, operand)

    @property
    def _space(self) -> str:
        return "shared" if isinstance(self.base, Int) else "global"

    @property
    def _load(self) -> str:
        return f"ld.{self._space}{'.nc' if self.read_only else ''}"

    @property
    def _operand(self) -> str:
        offset = f"+{self.offset_bytes}" if self.offset_bytes else ""
        return f"[{self.base.name}{offset}]"


def _vector(values: Sequence[Word]) -> tuple[str, Operand]:
    first = values[0]
    if len(values) == 1:
        return f".{first.ptx_type}", first
    return f".v{len(values)}.{first.ptx_type}", values
