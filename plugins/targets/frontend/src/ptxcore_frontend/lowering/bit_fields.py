"""Lowers bit-fields to shifts and masks on the word that holds them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from ptxcore_frontend.ir import expressions as e
from ptxcore_frontend.ir import types as t
from ptxcore_frontend.lowering import conversions as make
from ptxcore_frontend.lowering.scope import Scope
from ptxcore_frontend.lowering.types import Bits


@dataclass(frozen=True, slots=True)
class Access:
    """A bit-field of one object."""

    word: e.Expression
    bits: Bits


def read(scope: Scope, access: Access) -> e.Expression:
    word, bits = access.word, access.bits
    wide = _wide(word.type)
    value = scope.convert(word, wide)
    if isinstance(bits.type, t.Int) and bits.type.signed:
        at_top = _with(value, "<<", wide.bits - bits.shift - bits.width)
        value = _with(make.cast(at_top, replace(wide, signed=True)), ">>", wide.bits - bits.width)
    else:
        value = _with(_with(value, ">>", bits.shift), "&", (1 << bits.width) - 1)
    value = scope.convert(value, bits.type)
    scope.bit_fields[value] = access
    return value


def packed(scope: Scope, word: e.Expression, bits: Bits, value: e.Expression) -> e.Expression:
    """The value of `word` with `value` in those bits."""
    wide, mask = _wide(word.type), (1 << bits.width) - 1
    moved = _with(_with(scope.convert(value, wide), "&", mask), "<<", bits.shift)
    kept = _with(scope.convert(word, wide), "&", ~(mask << bits.shift))
    both = e.Binary(type=wide, place=value.place, operator="|", left=kept, right=moved)
    return scope.convert(both, word.type)


def changed(
    scope: Scope, access: Access, change: Callable[[e.Expression], e.Expression], *, postfix: bool
) -> e.Expression:
    """Applies an assignment or a step to a copy of the bit-field, and stores the copy."""
    place, steps = access.word.place, []
    if make.has_effects(access.word):
        address = scope.address(access.word)
        pointer = scope.temporary(address.type, place)
        steps.append(make.assign(pointer, address))
        access = replace(access, word=make.deref(replace(pointer)))
    copy = scope.temporary(access.bits.type, place)
    steps.append(make.assign(copy, read(scope, access)))
    result = scope.temporary(copy.type, place) if postfix else read(scope, access)
    step = change(replace(copy))
    steps.append(make.assign(replace(result), step) if postfix else step)
    steps.append(make.assign(access.word, packed(scope, access.word, access.bits, replace(copy))))
    return scope.as_copy(make.sequence([*steps, result]))


def _wide(kind: t.Type) -> t.Int:
    return t.ULONG if kind == t.ULONG else t.UINT


def _with(left: e.Expression, operator: str, amount: int) -> e.Expression:
    shifts = operator in ("<<", ">>")
    if shifts and not amount:
        return left
    right = make.number(amount, t.INT if shifts else left.type, left.place)
    return e.Binary(type=left.type, place=left.place, operator=operator, left=left, right=right)
