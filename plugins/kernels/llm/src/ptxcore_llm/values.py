"""What the value of a dimension may be, whether it was typed or read from a model."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterable

from ptxcore import InputError
from ptxcore_llm.dimensions import Dimensions

NAMES = tuple(field.name for field in dataclasses.fields(Dimensions))
_MOST = 2**31 - 1
# Kernels hold the real ones as float32.
_LEAST_REAL, _MOST_REAL = 1.2e-38, 3.4e38


def checked(name: str, value: object) -> float:
    """The value as the dimension's type. The ValueError says what it must be."""
    number = value if isinstance(value, int | float) and not isinstance(value, bool) else None
    if isinstance(getattr(Dimensions, name), float):
        if number is not None and _LEAST_REAL <= number <= _MOST_REAL:
            return float(number)
        raise ValueError("must be a positive number that float32 can hold")
    least = 0 if name == "position" else 1
    if number is not None and least <= number <= _MOST and number == int(number):
        return int(number)
    raise ValueError(f"must be a whole number from {least} to {_MOST:,}")


def parse_dims(texts: Iterable[str]) -> dict[str, float]:
    """The values of each `--dim NAME=VALUE`."""
    given: dict[str, float] = {}
    for text in texts:
        spelt, has_value, written = text.partition("=")
        name = spelt.strip().lower().replace("-", "_")
        if not has_value:
            raise InputError(f"--dim {text}: write NAME=VALUE, such as hidden=4096")
        if name not in NAMES:
            raise InputError(
                f"--dim {text}: unknown dimension; the known ones are {', '.join(NAMES)}"
            )
        number = None
        with contextlib.suppress(ValueError):
            number = float(written)
        try:
            value = checked(name, number)
        except ValueError as error:
            hint = "; give --dim once for each dimension" * ("=" in written)
            raise InputError(f"--dim {text}: {name} {error}{hint}") from error
        if given.setdefault(name, value) != value:
            raise InputError(f"--dim {text}: {name} is already given as {given[name]}")
    return given
