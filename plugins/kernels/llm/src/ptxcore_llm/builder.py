"""A small typed builder of PTX: one kernel, with its parameters, control flow and launch."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from ptxcore import Architecture, InputError
from ptxcore.ptx import Version
from ptxcore_llm.builder_memory import Pointer
from ptxcore_llm.builder_values import Address, Code, Float, Int, Predicate

WARP = 32
Element = Literal["u8", "f16", "u32", "f32"]
_ELEMENT_BYTES = {"u8": 1, "f16": 2, "u32": 4, "f32": 4}
_MAX_ELEMENTS = 2**31 - 1  # so that no 32-bit index can wrap, even a step past the end
_MAX_GRID_Y = 65_535
_MATRIX_PTX = Version(6, 5)  # ldmatrix and mma.m16n8k8


@dataclass(frozen=True, kw_only=True)
class Generated:
    """A module with one kernel, and its launch. `args` has an `--arg` spec for each parameter."""

    ptx: str
    entry: str
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    dynamic_shared_bytes: int
    args: tuple[str, ...]


class Builder:
    """Writes one kernel. Raises InputError for a buffer or a grid that is too large."""

    def __init__(self, entry: str, arch: Architecture) -> None:
        self.arch = arch
        self.threads = WARP
        self._entry = entry
        self._version = arch.min_ptx
        self._code = Code()
        self._grid = (1, 1, 1)
        self._parameters: list[str] = []
        self._args: list[str] = []
        self._tables: list[str] = []
        self._shared: list[str] = []
        self._labels = 0

    def launch(self, *, threads: int, blocks_x: int = 1, blocks_y: int = 1) -> None:
        if blocks_y > _MAX_GRID_Y:
            raise InputError(
                f"the batch needs {blocks_y:,} blocks along y, and a grid has {_MAX_GRID_Y:,}"
            )
        self.threads, self._grid = threads, (blocks_x, blocks_y, 1)

    def input(self, name: str, element: Element, *shape: int, fill: int | None = None) -> Pointer:
        """A buffer that the kernel only reads, declared as random unless it has a `fill`."""
        address = self._buffer(name, element, shape, f"={'random' if fill is None else fill}")
        return Pointer(address, _ELEMENT_BYTES[element], read_only=True)

    def output(self, name: str, element: Element, *shape: int) -> Pointer:
        return Pointer(self._buffer(name, element, shape, ""), _ELEMENT_BYTES[element])

    def scalar(self, name: str, value: int) -> Int:
        return self._code.compute(Int, "ld.param.u32", self._parameter(name, "u32", f"u32:{value}"))

    def table(self, name: str, values: Sequence[int]) -> Pointer:
        """64-bit constants. They are in global memory, where lanes can read different ones."""
        listed = ",\n\t".join(map(hex, values))
        self._tables.append(f".global .align 8 .u64 {name}[{len(values)}] = {{\n\t{listed}\n}};\n")
        return Pointer(self._code.compute(Address, "mov.u64", name), 8, read_only=True)

    def shared(self, name: str, element: Element, count: int) -> Pointer:
        size = _ELEMENT_BYTES[element]
        self._shared.append(f"\t.shared .align 16 .b8 {name}[{count * size}];")
        return Pointer(self._code.compute(Int, "mov.u32", name), size)

    def thread(self) -> Int:
        return self._code.compute(Int, "mov.u32", "%tid.x")

    def block(self, axis: Literal["x", "y"]) -> Int:
        return self._code.compute(Int, "mov.u32", f"%ctaid.{axis}")

    def integer(self, value: Int | int) -> Int:
        return self._code.compute(Int, "mov.u32", value)

    def real(self, value: float) -> Float:
        return self._code.compute(Float, "mov.f32", float(value))

    def barrier(self) -> None:
        self._code.emit("bar.sync", 0)

    def mma(self, sums: Sequence[Float], left: Sequence[Int], right: Sequence[Int]) -> None:
        """Add a product of f16 fragments to a 16x8 tile. It is 8 deep for each one in `right`."""
        self._version = max(self._version, _MATRIX_PTX)
        opcode = f"mma.sync.aligned.m16n8k{8 * len(right)}.row.col.f32.f16.f16.f32"
        self._code.emit(opcode, sums, left, right, sums)

    @contextmanager
    def when(self, condition: Predicate) -> Iterator[None]:
        end = self._label("skip")
        self._code.emit(f"@!{condition.name} bra", end)
        yield
        self._code.lines.append(f"{end}:")

    @contextmanager
    def loop(self, start: Int | int, stop: int, step: int = 1) -> Iterator[Int]:
        """The body runs for each value of `range(start, stop, step)`."""
        index, top = self.integer(start), self._label("loop")
        self._code.lines.append(f"{top}:")
        with self.when(index < stop):
            yield index
            self._code.emit("add.u32", index, index, step)
            self._code.emit("bra", top)

    def finish(self, summary: str) -> Generated:
        flags = ["--grid", ",".join(map(str, self._grid)), "--block", str(self.threads)]
        flags += [word for spec in self._args for word in ("--arg", spec)]
        lines = [
            f"// {summary}",
            f"// Launch: {shlex.join(flags)}\n",
            f".version {self._version}\n.target {self.arch}\n.address_size 64\n",
            *self._tables,
            f".visible .entry {self._entry}(",
            ",\n".join(self._parameters),
            f")\n.reqntid {self.threads}, 1, 1\n{{",
            *(
                f"\t.reg .{kind.ptx_type} %{kind.prefix}<{count}>;"
                for kind, count in self._code.registers.items()
            ),
            *self._shared,
            "",
            *self._code.lines,
            "\tret;\n}\n",
        ]
        return Generated(
            ptx="\n".join(lines),
            entry=self._entry,
            grid=self._grid,
            block=(self.threads, 1, 1),
            dynamic_shared_bytes=0,
            args=tuple(self._args),
        )

    def _buffer(self, name: str, element: Element, shape: Sequence[int], fill: str) -> Address:
        spec = f"{element}[{','.join(map(str, shape))}]"
        if math.prod(shape) > _MAX_ELEMENTS:
            raise InputError(
                f"`{name}` would be {spec}, and 32-bit indices reach {_MAX_ELEMENTS:,} elements"
            )
        parameter = self._parameter(name, "u64", spec + fill)
        generic = self._code.compute(Address, "ld.param.u64", parameter)
        return self._code.compute(Address, "cvta.to.global.u64", generic)

    def _parameter(self, name: str, ptx_type: str, spec: str) -> str:
        self._parameters.append(f"\t.param .{ptx_type} {name}")
        self._args.append(spec)
        return f"[{name}]"

    def _label(self, purpose: str) -> str:
        self._labels += 1
        return f"${purpose}_{self._labels}"
