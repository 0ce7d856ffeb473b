"""The conversions that C makes by itself."""

from __future__ import annotations

from ptxcore_frontend.ir import expressions as ex
from ptxcore_frontend.ir.sizes import size
from ptxcore_frontend.ir.types import INT, Bool, Float, Int, Type

# The functions for a count that may reach the width, where OpenCL C would wrap it.
SHIFTS = {"<<": "shift_left", ">>": "shift_right"}


def without_implicit_cast(value: ex.Expression) -> ex.Expression:
    """Without a conversion that the source left to the language, and that C makes likewise."""
    if not isinstance(value, ex.Cast) or not value.implicit:
        return value
    source, kind = value.operand.type, value.type
    if isinstance(source, Int | Bool) and isinstance(kind, Int | Float):
        return value.operand
    return value.operand if isinstance(source, Float) and isinstance(kind, Float) else value


def is_narrow(kind: Type) -> bool:
    return isinstance(kind, Int | Bool) and size(kind) < 4


def common_type(left: Type, right: Type) -> Type | None:
    """The type in which C operates on the two."""
    kinds = [INT if is_narrow(each) else each for each in (left, right)]
    if not all(isinstance(each, Int | Float) for each in kinds):
        return None
    return max(kinds, key=lambda k: (isinstance(k, Float), size(k), not getattr(k, "signed", 1)))
