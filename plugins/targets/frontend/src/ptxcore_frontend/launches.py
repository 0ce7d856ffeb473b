"""Finds `kernel<<<...>>>(...)` among the tokens, so that those in macros are found too."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from ptxcore_frontend.lexing import skip_space, skip_space_back, split_list, word_start
from ptxcore_frontend.nodes import KernelLaunch, Span

if TYPE_CHECKING:
    from ptxcore_frontend.unit import TranslationUnit

# nvcc also takes `<< <` and `>> >`, which is what several editors make of a launch.
_OPEN = re.compile(rb"<<\s*<")
_CLOSE_BEFORE_ARGUMENTS = re.compile(rb">\s*>\s*>(?=\s*\()")
_CLOSE = re.compile(rb">\s*>\s*>")
_OPENERS = {ord(">"): ord("<"), ord(")"): ord("("), ord("]"): ord("[")}


class Chevrons(NamedTuple):
    """A launch's `<<<`, and its `>>>` if there is one."""

    opening: Span
    closing: Span | None


def chevrons_in(code: bytes) -> Iterator[Chevrons]:
    openings = [Span(*match.span()) for match in _OPEN.finditer(code)]
    limits = [opening.start for opening in openings[1:]] + [len(code)]
    for opening, limit in zip(openings, limits, strict=False):
        if code.endswith(b"operator", 0, skip_space_back(code, opening.start)):
            continue
        semicolon = code.find(b";", opening.end, limit)
        within = (opening.end, limit if semicolon < 0 else semicolon)
        closing = _CLOSE_BEFORE_ARGUMENTS.search(code, *within) or _CLOSE.search(code, *within)
        yield Chevrons(opening, Span(*closing.span()) if closing else None)


def launches_in(unit: TranslationUnit) -> Iterator[KernelLaunch]:
    code = unit.code
    searched_in_vain = 0
    for index, (opening, closing) in enumerate(unit.chevrons, 1):
        if closing is None:
            continue
        directive = unit.directive_at(opening.start)
        floor, limit = directive.rest if directive else (0, len(code))
        # After one list that never ends, searching as far for each launch would be quadratic.
        if limit == searched_in_vain and index < len(unit.chevrons):
            limit = min(limit, unit.chevrons[index].opening.start)
        name_end = skip_space_back(code, opening.start)
        start = _callee_start(code, name_end, floor)
        settings: list[Span | None] = [*split_list(code, opening.end, closing.start)[0]]
        grid, block, shared_bytes, stream = (settings + [None] * 4)[:4]
        arguments: list[Span] = []
        end = closing.end
        if code.startswith(b"(", bracket := skip_space(code, end), limit):
            arguments, last = split_list(code, bracket + 1, limit)
            end = min(last + 1, limit)
            if last == limit:
                searched_in_vain = max(searched_in_vain, limit)
        yield KernelLaunch(
            kind="launch",
            name=unit.text(Span(start, name_end)),
            span=Span(start, end),
            grid=grid,
            block=block,
            shared_bytes=shared_bytes,
            stream=stream,
            arguments=tuple(arguments),
        )


def _callee_start(code: bytes, end: int, floor: int) -> int:
    """Walk back over `space::kernel<T, 4>`, `table[i]`, `(*pointer)` or `name##suffix`."""
    start = end
    while True:
        while start > floor and code[start - 1] in _OPENERS:
            bracket = code[start - 1]
            start = _group_start(code, start, floor)
            if bracket == ord(")") and word_start(code, start) == start:
                return start
            start = skip_space_back(code, start)
        start = word_start(code, start)
        before = skip_space_back(code, start)
        joint = next((j for j in (b"::", b"##", b"->", b".") if code.endswith(j, 0, before)), None)
        if joint is None:
            return start
        start = before - len(joint)
        if joint != b"::":
            start = skip_space_back(code, start)


def _group_start(code: bytes, end: int, floor: int) -> int:
    closer = code[end - 1]
    depth = 0
    for offset in range(end - 1, floor - 1, -1):
        if code[offset] == ord(";"):
            break
        depth += (code[offset] == closer) - (code[offset] == _OPENERS[closer])
        if not depth:
            return offset
    return end - 1
