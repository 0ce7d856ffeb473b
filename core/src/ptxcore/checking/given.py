"""What is known of each kernel's launch: from the command line, the settings and the input."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ptxcore.checking import names
from ptxcore.driver.simulation.limits import extent
from ptxcore.errors import PtxcoreError
from ptxcore.specs import LaunchSpec, known_spec
from ptxcore.trace import GivenLaunch

if TYPE_CHECKING:
    from ptxcore.architecture import Architecture
    from ptxcore.checking.plan import Plan
    from ptxcore.context import Context
    from ptxcore.ptx import Function, Module

_PARTS = {"grid": "grid", "block": "block", "shared": "shared_bytes", "arguments": "arguments"}


@dataclass(frozen=True)
class Given:
    """One kernel's launch. `problem` says why it does not fit, and `remarks` what was left out."""

    module: Module
    kernel: Function
    spec: LaunchSpec = field(default_factory=LaunchSpec)
    origins: dict[str, str] = field(default_factory=dict)
    problem: str | None = None
    remarks: tuple[str, ...] = ()

    def under(self, spec: LaunchSpec, origin: str) -> Given:
        """This launch, with each part that `spec` has in place of its own."""
        parts = {part: key for part, key in _PARTS.items() if getattr(spec, key) is not None}
        changes: dict[str, Any] = {key: getattr(spec, key) for key in parts.values()}
        changes["symbols"] = tuple(dict((*self.spec.symbols, *spec.symbols)).items())
        return dataclasses.replace(
            self,
            spec=dataclasses.replace(self.spec, **changes),
            origins=self.origins | dict.fromkeys(parts, origin),
        )

    def held_against(self, architecture: Architecture | None) -> Given:
        from ptxcore.running.fitting import require_fit

        try:
            require_fit(self.module, self.kernel, self.spec, architecture)
        except PtxcoreError as error:
            return dataclasses.replace(self, problem=str(error))
        return self

    def launch(self) -> GivenLaunch:
        """Fills the buffers, so ask for one kernel's at a time."""
        spec = self.spec
        launch = GivenLaunch(
            grid=spec.grid,
            block=spec.block,
            dynamic_shared_bytes=spec.shared_bytes,
            arguments=None if self.kernel.parameters else (),
            origins=self.origins,
        )
        if spec.arguments is None and not spec.symbols:
            return launch
        from ptxcore.running.fitting import with_values

        return with_values(launch, self.module, self.kernel, spec)


def given_launches(
    kernels: Sequence[Function], context: Context, plan: Plan
) -> dict[Function, Given]:
    """The command line's launch goes to each kernel that it fits, and has to fit one.

    A kernel that was named, by `--entry` or in the settings, has to fit.
    """
    # Dynamic shared memory is limited by the GPU, and `.target` names only the oldest one.
    architecture = context.architectures.get(plan.arch or "") or max(
        context.architectures.values(),
        key=lambda each: each.shared_bytes_per_block or 0,
        default=None,
    )
    standing = {}
    for kernel in kernels:
        given = _from_input(kernel, context)
        written = [spec for pattern, spec in plan.launches if names.matches(kernel.name, pattern)]
        for spec in written:
            given = given.under(spec, "settings")
        standing[kernel] = given, bool(written or given.spec.grid or given.spec.arguments)

    def without_command_line(kernel: Function) -> Given:
        given, is_written = standing[kernel]
        return given.held_against(architecture) if is_written else given

    if plan.launch is None:
        return {kernel: without_command_line(kernel) for kernel in kernels}
    asked = {
        kernel: given.under(plan.launch, "given").held_against(architecture)
        for kernel, (given, _) in standing.items()
    }
    if not plan.entries and not all(given.problem for given in asked.values()):
        for kernel, given in asked.items():
            if given.problem:
                remark = f"the given launch was left out: {given.problem}"
                asked[kernel] = dataclasses.replace(without_command_line(kernel), remarks=(remark,))
    return asked


def _from_input(kernel: Function, context: Context) -> Given:
    given = Given(context.module, kernel)
    if known := context.launches.get(kernel.name):
        given = given.under(known_spec(known), known.origin)
    if required := extent(kernel, "reqntid"):
        x, y, z = required
        given = given.under(LaunchSpec(block=(x, y, z)), ".reqntid")
    return given
