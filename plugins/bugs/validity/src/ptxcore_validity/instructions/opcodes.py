"""Opcodes that the table lacks, explained by the legal ones nearest to them."""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Iterable

from ptxcore import Rule, Severity
from ptxcore.ptx import TYPE_BITS
from ptxcore_validity.instructions import table
from ptxcore_validity.instructions.problem import Problem, either
from ptxcore_validity.instructions.table import Choice, Forms, Variant, word_of

UNKNOWN_INSTRUCTION = Rule(
    "unknown-instruction",
    group="validity",
    severity=Severity.ERROR,
    explanation="""PTX has no instruction of this name.

    ptxas refuses the module. Some names hold a dot, such as `cp.async` or `mbarrier.init`, and
    their parts must come first and in order. In a module whose `.version` is newer than
    ptxcore's table, the instruction may be a new one, and this is only advice.
    """,
    bad=".reg .f32 %f<2>;\nmov.f32 %f0, 2.0;\nsqr.rn.f32 %f1, %f0;",
    good=".reg .f32 %f<2>;\nmov.f32 %f0, 2.0;\nsqrt.rn.f32 %f1, %f0;",
)
INVALID_MODIFIER = Rule(
    "invalid-modifier",
    group="validity",
    severity=Severity.ERROR,
    explanation="""An instruction has a modifier or type that it does not take, or lacks one.

    ptxas refuses the module. The finding names the smallest change that gives a legal form. In a
    module whose `.version` is newer than ptxcore's table, the form may be a new one, and this is
    only advice.
    """,
    bad=".reg .f32 %f;\n.reg .s32 %r;\nmov.s32 %r, 7;\ncvt.f32.s32 %f, %r;",
    good=".reg .f32 %f;\n.reg .s32 %r;\nmov.s32 %r, 7;\ncvt.rn.f32.s32 %f, %r;",
)

_MOST_COMPLETED = 2


def unknown_name(opcode: str) -> Problem:
    first = opcode.partition(".")[0]
    if relatives := table.family(first):
        nearest = difflib.get_close_matches(opcode, relatives, n=4, cutoff=0)
        name = opcode
    else:
        nearest = difflib.get_close_matches(first.lower(), sorted(table.language().families), n=1)
        name = first
    advice = f"did you mean {either(f'`{each}`' for each in nearest)}?" if nearest else None
    return Problem(UNKNOWN_INSTRUCTION, f"unknown instruction `{name}`", advice)


def illegal_form(opcode: str, forms: Forms, modifiers: list[str]) -> tuple[Problem, list[Variant]]:
    """What is wrong with a form, and the operand lists of the legal forms that complete it."""
    if better := _longer_names(opcode, forms, modifiers):
        message = f"`{opcode}` is not a form of `{forms.name}`"
        return Problem(INVALID_MODIFIER, message, f"did you mean {either(better)}?"), []
    tokens = frozenset(forms.tokens(modifiers))
    edits = [(tokens - pattern.tokens, pattern.missing(tokens)) for pattern in forms.patterns]
    least = min(map(_cost, edits))
    nearest = [edit for edit in edits if _cost(edit) == least]
    # Where a word must go, what was meant is too uncertain to say what it would need.
    repairs = {
        tokens.union(added)
        for extra, missing in nearest
        if not extra and len(missing) <= _MOST_COMPLETED
        for added in itertools.product(*(choice.tokens for choice in missing))
    }
    variants = [variant for repair in repairs for variant in forms.variants(repair)]
    extra, missing = nearest[0]
    # Each of the nearest patterns knows only its own share of what could stand in a place.
    wanted = [
        {t for other, gaps in nearest if other == extra for gap in gaps for t in gap.tokens}
        & _same_place(choice, forms)
        for choice in missing
    ]
    return _describe(opcode, forms.name, extra, wanted), variants


def successors(opcode: str) -> str | None:
    """For a form that PTX has dropped: the modifiers that it may have been given since."""
    forms, modifiers = table.split(opcode) or (None, [])
    if forms is None:
        return None
    tokens = frozenset(forms.tokens(modifiers))
    required = {
        token
        for pattern in forms.patterns
        if tokens <= pattern.tokens
        for token in pattern.tokens - tokens
        if any(variant.needs.endswith("..") for variant in forms.variants(tokens | {token}))
    }
    return f"add {either(_dotted(required))}" if required else None


def _cost(edit: tuple[frozenset[str], list[Choice]]) -> tuple[int, int, int]:
    """Replacing a word is one edit. Mildest is to add or drop a modifier, then to change a type."""
    extra, missing = edit
    removed = set(map(_place, extra))
    added = {_place(min(choice.tokens)) for choice in missing}
    changed = removed | added
    replaced = sum(group != "type" for group, _ in removed & added)
    return len(changed), replaced, sum(group == "type" for group, _ in changed)


def _place(token: str) -> tuple[str, str]:
    word, _, place = token.partition("@")
    return table.language().class_of.get(word, word), place


def _same_place(choice: Choice, forms: Forms) -> set[str]:
    place = _place(min(choice.tokens))
    return {t for pattern in forms.patterns for t in pattern.tokens if _place(t) == place}


def _longer_names(opcode: str, forms: Forms, modifiers: list[str]) -> list[str]:
    """For `mul.s32`: `mul.lo.s32` and its like, whose extra word is part of the name."""
    found = []
    for name, other in sorted(table.family(opcode.partition(".")[0]).items()):
        if name.startswith(f"{forms.name}.") and name.count(".") == forms.name.count(".") + 1:
            rest = [word for word in modifiers if word != name.rpartition(".")[2]]
            if other.variants(frozenset(other.tokens(rest))):
                found.append(f"`{'.'.join([name, *rest])}`")
    return found


def _describe(opcode: str, name: str, extra: frozenset[str], wanted: list[set[str]]) -> Problem:
    class_of = table.language().class_of
    words = sorted(map(word_of, extra))
    widths = {TYPE_BITS[word] for word in words if word in TYPE_BITS}
    as_wide = [{t for t in tokens if TYPE_BITS.get(word_of(t)) in widths} for tokens in wanted]
    options = " and ".join(either(_dotted(a or b)) for a, b in zip(as_wide, wanted, strict=True))
    if unknown := [word for word in words if word not in class_of]:
        message = f"unknown modifier {', '.join(_dotted(unknown))} in `{opcode}`"
    elif words:
        message = f"`{name}` does not take {' or '.join(_dotted(words))} in `{opcode}`"
    else:
        groups = [class_of[word_of(min(tokens))] for tokens in wanted]
        named = (f"`{group}`" if group[0] == "." else f"its {group}" for group in groups)
        message = f"`{opcode}` lacks {' and '.join(named)}"
        return Problem(INVALID_MODIFIER, message, f"add {options}")
    repair = f"use {options} instead" if wanted else f"remove {' and '.join(_dotted(words))}"
    return Problem(INVALID_MODIFIER, message, repair)


def _dotted(tokens: Iterable[str]) -> list[str]:
    return [f"`.{word}`" for word in sorted(set(map(word_of, tokens)))]
