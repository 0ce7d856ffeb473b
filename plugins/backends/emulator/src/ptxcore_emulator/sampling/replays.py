"""Puts a trial's launch into words, and into flags of `ptxcore run`."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ptxcore.ptx import Variable
    from ptxcore_emulator.sampling.parameters import Field
    from ptxcore_emulator.sampling.shapes import Shape
    from ptxcore_emulator.sampling.trials import Trial, Trials

# Distinct values show races, floats keep sums apart, and any bits reach every masked index.
_FILLS = (("u32", "iota"), ("f32", "random"), ("u32", "random"))
# A loop that was cut short goes further in a real run.
_ELEMENTS_AFTER_CUT = 1 << 16


def spelt(shape: Shape) -> str:
    return ",".join(map(str, shape))


def described(trials: Trials, trial: Trial) -> str:
    launch = trial.launch
    parts = [
        f"{name} {spelt(shape)}{' (guessed)' * (name in launch.guessed)}"
        for name, shape in (("grid", launch.grid), ("block", launch.block))
    ]
    if trials.guesses_integers:
        parts.append(f"every integer argument {trial.number} (guessed)")
    return ", ".join(parts)


def replays(trials: Trials, trial: Trial, *, one_block: bool) -> list[list[str]]:
    launch, record = trial.launch, trial.record
    flags = []
    for name, shape in (("grid", (1, 1, 1) if one_block else launch.grid), ("block", launch.block)):
        flags += [f"--{name}", spelt(shape).removesuffix(",1").removesuffix(",1")] * (
            name in launch.guessed
        )
    if "shared" in launch.guessed:
        dynamic = {
            v.name for v in launch.module.variables if v.space == "shared" and not v.size_bytes
        }
        sizes = [size for name, size in record.extents("shared").items() if name in dynamic]
        flags += ["--shared", str(max(sizes))] if sizes else []
    if not trials.fields:
        return [flags]
    extents = record.extents("global")
    least = _ELEMENTS_AFTER_CUT if record.cuts else 1024

    def spec(field: Field, element: str, fill: str) -> str:
        if field.type == "pointer":
            words = 1 << (extents.get(field.name, 1) - 1).bit_length() >> 2
            return f"{element}[{max(words, least)}]={fill}"
        return f"{field.type}:{field.guess(trial.number)}"

    commands = []
    for element, fill in _FILLS:
        words = list(flags)
        for parameter, fields in trials.fields.items():
            specs = {field: spec(field, element, fill) for field in fields}
            words += ["--arg", _argument(parameter, specs)]
        commands.append(words)
    return commands


def _argument(parameter: Variable, specs: dict[Field, str]) -> str:
    """A structure has zeros where the kernel loads nothing."""
    if not parameter.dimensions and len(specs) == 1:
        ((field, spec),) = specs.items()
        if field.size_bytes == parameter.size_bytes:
            return spec
    members, end = [], 0
    for field, spec in specs.items():
        members += [*_padding(end, field.offset), spec]
        end = field.offset + field.size_bytes
    return "{" + ",".join([*members, *_padding(end, parameter.size_bytes)]) + "}"


def _padding(start: int, stop: int) -> list[str]:
    members = []
    while start < stop:
        size = 4 if start % 4 == 0 and stop - start >= 4 else 1
        members.append(f"u{8 * size}:0")
        start += size
    return members
