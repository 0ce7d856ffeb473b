"""What a check may ask about the module it is looking at."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar, cast

from ptxcore.flow import Facts

if TYPE_CHECKING:
    from ptxcore.architecture import Architecture
    from ptxcore.ptx import Function, Module, Version

_Result = TypeVar("_Result")


@dataclass(eq=False)
class Context:
    """Given to every check. ptxcore makes one for each module; plugins do not.

    `architectures` holds every known target by name. `arch` and `cuda` are the GPU and the CUDA
    release that the user asked about, if any.
    """

    module: Module
    _: KW_ONLY
    architectures: Mapping[str, Architecture] = field(default_factory=dict)
    arch: Architecture | None = None
    cuda: Version | None = None
    _facts: Facts | None = field(default=None, init=False, repr=False)
    _results: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def target(self) -> Architecture | None:
        """The architecture of the module's own `.target`, when it is a known one."""
        return self.architectures.get(self.module.target or "")

    def facts(self, function: Function) -> Facts:
        """The flow graph, dominators and liveness of a function, each computed on first use."""
        # Only the latest function's are kept, so memory follows the largest function.
        if self._facts is None or self._facts.function is not function:
            self._facts = Facts(function)
        return self._facts

    def once(self, analysis: Callable[[Context], _Result]) -> _Result:
        """The result of `analysis(self)`, computed once however many rules ask for it."""
        if analysis not in self._results:
            self._results[analysis] = analysis(self)
        return cast("_Result", self._results[analysis])
