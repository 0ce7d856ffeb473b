"""Picks the kernel to run, and completes its launch from what the input knows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ptxcore.checking import names
from ptxcore.checking.inputs import Source, text_of
from ptxcore.driver import LaunchConfig
from ptxcore.driver.simulation.compiler import parsed
from ptxcore.driver.simulation.limits import extent
from ptxcore.errors import PtxcoreError
from ptxcore.output.wording import kernel_name
from ptxcore.ptx import Function, Module, reached_variables
from ptxcore.specs import LaunchSpec, Spec, known_spec

_LISTED_KERNELS = 20


@dataclass(frozen=True)
class Subject:
    """One module of the input."""

    source: Source
    text: str
    module: Module

    @classmethod
    def among(cls, sources: Sequence[Source], entry: str | None) -> Subject:
        """A binary can hold many modules, and the entry then tells which is meant."""
        texts = [(source, text_of(source.read()).partition("\0")[0]) for source in sources]
        subjects = [cls(source, text, parsed(text)) for source, text in texts]
        fitting = [each for each in subjects if _matching(each.module, entry)] or subjects[:1]
        if len(fitting) > 1:
            raise PtxcoreError(
                f"{len(fitting)} modules of this file have such a kernel; pick one with --entry"
                " or --arch"
            )
        return fitting[0]

    def kernel(self, entry: str | None) -> Function:
        found = _matching(self.module, entry)
        if len(found) == 1:
            return found[0]
        kernels = found or self.module.kernels
        if not kernels:
            raise PtxcoreError("there is no kernel to run")
        labels = [kernel_name(kernel.name) for kernel in kernels]
        if len(set(labels)) < len(labels):  # overloads differ only in their PTX names
            labels = [kernel.name for kernel in kernels]
        listed = ", ".join(labels[:_LISTED_KERNELS]) + ", ..." * (len(labels) > _LISTED_KERNELS)
        problem = f"{len(found)} kernels could be meant" if found else f"no kernel is '{entry}'"
        raise PtxcoreError(f"{problem}; pick one with --entry: {listed}")

    def arguments(self, kernel: Function, given: LaunchSpec) -> tuple[Spec, ...]:
        return given.arguments or self._known(kernel).arguments or ()

    def config(self, kernel: Function, given: LaunchSpec) -> LaunchConfig:
        known = self._known(kernel)
        block = given.block or extent(kernel, "reqntid") or known.block
        if block is None:
            raise PtxcoreError(f"give --block: {kernel_name(kernel.name)} has no .reqntid")
        shared = known.shared_bytes if given.shared_bytes is None else given.shared_bytes
        if shared is None and (unsized := _dynamic_shared(kernel)):
            raise PtxcoreError(f"give --shared BYTES: {unsized} is dynamic shared memory")
        grid = given.grid or known.grid or 1
        return LaunchConfig(grid=grid, block=block, shared_size_bytes=shared or 0)

    def _known(self, kernel: Function) -> LaunchSpec:
        known = (each for each in self.source.launches if each.kernel == kernel.name)
        return next(map(known_spec, known), LaunchSpec())


def _matching(module: Module, entry: str | None) -> list[Function]:
    exact = [kernel for kernel in module.kernels if kernel.name == entry]
    return exact or [each for each in module.kernels if names.matches(each.name, entry or "*")]


def _dynamic_shared(kernel: Function) -> str | None:
    shared = (each for each in reached_variables(kernel) if each.space == "shared")
    return min((each.name for each in shared if not each.size_bytes), default=None)
