"""How many bytes a group of variables takes."""

from __future__ import annotations

from collections.abc import Iterable

from ptxcore import Note
from ptxcore.ptx import Variable
from ptxcore_validity.symbols import OPAQUE_TYPES, effective_alignment


def laid_out(variables: Iterable[Variable]) -> int:
    """The bytes that variables take when each follows the last, at its alignment."""
    end = 0
    for variable in variables:
        end += -end % effective_alignment(variable) + occupied(variable)
    return end


def occupied(variable: Variable) -> int:
    """A variable's own bytes. Textures, samplers and surfaces take none."""
    if variable.type in OPAQUE_TYPES:
        return 0
    return variable.size_bytes * (1 if variable.count is None else variable.count)


def largest(variables: Iterable[Variable]) -> list[Note]:
    """Notes at the few variables that take the most."""
    ranked = sorted(filter(occupied, variables), key=occupied, reverse=True)
    return [Note(found, f"`{found.name}` takes {occupied(found)} bytes") for found in ranked[:3]]
