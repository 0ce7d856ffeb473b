"""Tells a broken file from a valid one whose macros the grammar cannot follow.

The parser does not expand macros, so its errors alone prove nothing. A file is called broken only
for a fault that no macro or choice of `#if` branches could mend.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from ptxcore_frontend.nodes import Problem, Span
from ptxcore_frontend.syntax import span_of

if TYPE_CHECKING:
    import tree_sitter

    from ptxcore_frontend.unit import TranslationUnit

_SUSPECTS = 50  # each costs a scan of its statement, which may be a table of any length
_BRACKET = re.compile(rb"[][(){}]")
_CLOSERS = {b"(": b")", b"[": b"]", b"{": b"}"}
_NEVER_VALID = re.compile(
    rb"""(?=[-=/%|^?,+@`"]) (?: (?<!operator) (?: [=/%|^?,] | (?<!\+)\+ | (?<!-)- ) \s* ;
    | (?<![=!<>]) = \s+ =  |  [@`"] )""",
    re.VERBOSE,
)
_MACRO_LIKE = re.compile(rb"\b(?:[A-Z][A-Z0-9_]+|_\w+)\b|#")
_LITERAL = re.compile(rb'" *"')


def problems_in(unit: TranslationUnit) -> Iterator[Problem]:
    if unit.unclosed is not None:
        yield _broken(unit.unclosed, "this comment or raw string never ends")
    elif unit.tree.root_node.has_error:
        spots = list(_spots(unit.tree.root_node))
        if fault := _unmatched_conditional(unit) or _fault(unit, spots):
            yield fault
            return
        for spot in spots:
            yield Problem(
                kind="warning",
                name="unparsed",
                span=span_of(spot),
                message="the grammar cannot follow this without expanding macros; "
                "it is read token by token",
            )


def _broken(offset: int, message: str) -> Problem:
    span = Span(offset, offset)
    return Problem(kind="warning", name="syntax error", span=span, message=message, broken=True)


def _spots(root: tree_sitter.Node) -> Iterator[tree_sitter.Node]:
    """The innermost errors, in source order."""
    stack = [root]
    while stack:
        node = stack.pop()
        if faulty := [child for child in node.children if child.has_error]:
            stack += reversed(faulty)
        else:
            yield node


def _unmatched_conditional(unit: TranslationUnit) -> Problem | None:
    open_ones = []
    for name, span, _ in unit.directives:
        if name.startswith("if"):
            open_ones.append(span.start)
        elif name.startswith(("el", "endif")) and not open_ones:
            return _broken(span.start, f"#{name} has no #if")
        elif name == "endif":
            open_ones.pop()
    return _broken(open_ones[-1], "this #if has no #endif") if open_ones else None


def _fault(unit: TranslationUnit, spots: list[tree_sitter.Node]) -> Problem | None:
    macros = [rest for name, _, rest in unit.directives if name == "define"]
    if not any(_unmatched_bracket(unit.code[start:end]) for start, end in macros):
        faults = [_unmatched_bracket(_compiled(unit, first)) for first in (True, False)]
        if all(faults):
            return faults[0]
    always = _LITERAL.sub(lambda match: b"0" * len(match[0]), _compiled(unit, None))
    for match in islice(_NEVER_VALID.finditer(always), _SUSPECTS):
        if not _may_be_macro(unit, match.start(), always):
            return _broken(match.start(), f"unexpected `{match[0][-1:].decode()}`")
    return _missing_semicolon(unit, spots, always)


def _missing_semicolon(
    unit: TranslationUnit, spots: list[tree_sitter.Node], always: bytes
) -> Problem | None:
    for spot in spots[:_SUSPECTS]:
        offset = spot.start_byte
        if not spot.is_missing or spot.type != ";" or _may_be_macro(unit, offset, always):
            continue
        if b"=" in always[_statement_start(always, offset) : offset]:
            return _broken(offset, "expected `;`")
    return None


def _statement_start(code: bytes, offset: int) -> int:
    start = code.rfind(b";", 0, offset) + 1
    return max(start, code.rfind(b"{", start, offset) + 1, code.rfind(b"}", start, offset) + 1)


def _may_be_macro(unit: TranslationUnit, offset: int, always: bytes) -> bool:
    """Whether the statement here holds a directive, or a name that is or looks like a macro's."""
    start = _statement_start(always, offset)
    end = always.find(b";", offset)
    statement = unit.code[start : len(always) if end < 0 else end]
    words = (word.decode() for word in re.findall(rb"\w+", statement))
    return bool(_MACRO_LIKE.search(statement)) or not unit.macros.isdisjoint(words)


def _compiled(unit: TranslationUnit, first: bool | None) -> bytes:
    """The code with no directives, and of each `#if` the first branch, the `#else`, or none."""
    kept = bytearray(b" " * len(unit.code))
    taken: list[bool] = []
    offset = 0
    for name, span, rest in unit.directives:
        if all(taken):
            kept[offset : span.start] = unit.code[offset : span.start]
        offset = span.end
        if name.startswith("if"):
            taken.append(first is True and unit.code[rest.start : rest.end].strip() != b"0")
        elif name.startswith("el"):
            taken[-1] = first is False and name == "else"
        elif name == "endif":
            taken.pop()
    kept[offset:] = unit.code[offset:]
    return bytes(kept)


def _unmatched_bracket(code: bytes) -> Problem | None:
    open_ones: list[re.Match[bytes]] = []
    for match in _BRACKET.finditer(code):
        if match[0] in _CLOSERS:
            open_ones.append(match)
        elif not open_ones:
            return _broken(match.start(), f"this `{match[0].decode()}` closes nothing")
        elif _CLOSERS[open_ones[-1][0]] == match[0]:
            open_ones.pop()
        elif open_ones[-1][0] == b"{":
            return _broken(match.start(), f"this `{match[0].decode()}` closes nothing")
        else:
            break
    if open_ones:
        return _broken(open_ones[-1].start(), f"this `{open_ones[-1][0].decode()}` is never closed")
    return None
