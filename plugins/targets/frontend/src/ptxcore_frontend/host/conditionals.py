"""Which `#if` branches hold a place in a file. An include guard is not one."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field

from ptxcore_frontend.host.tokens import words
from ptxcore_frontend.lexing import Directive, skip_space
from ptxcore_frontend.unit import TranslationUnit

_NOT_DEFINED = re.compile(rb"#\s*(?:ifndef|if\s*!\s*defined)[\s(]*(\w+)[\s)]*")


@dataclass(eq=False)
class Conditional:
    """From `#if` to `#endif`. `names` are those that its conditions test."""

    outer: Conditional | None
    start: int
    end: int
    names: set[str] = field(default_factory=set)
    has_else: bool = False


class Conditionals:
    def __init__(self, unit: TranslationUnit) -> None:
        self.every: list[Conditional] = []
        self.guard = _guard(unit)
        self._offsets = [0]
        self._innermost: list[Conditional | None] = [None]
        current = None
        for name, span, rest in unit.directives:
            if self.guard and span.start < self.guard.span.start:
                continue
            if name.startswith("if"):
                current = Conditional(current, span.start, len(unit.code))
                self.every.append(current)
            elif current is None or not name.startswith(("el", "endif")):
                continue
            current.names.update(words(unit.code, rest))
            current.has_else |= name == "else"
            if name == "endif":
                current.end, current = span.end, current.outer
            self._offsets.append(span.start)
            self._innermost.append(current)

    def around(self, offset: int) -> Iterator[Conditional]:
        """Innermost first."""
        current = self._innermost[bisect_right(self._offsets, offset) - 1]
        while current:
            yield current
            current = current.outer

    def holds(self, offset: int) -> bool:
        return any(self.around(offset))


def _guard(unit: TranslationUnit) -> Directive | None:
    """The `#define` of the include guard."""
    directives = [each for each in unit.directives if each.name != "pragma"]
    if len(directives) < 3 or directives[-1].name != "endif":
        return None
    test, define = directives[:2]
    tested = _NOT_DEFINED.fullmatch(unit.code, *test.span)
    is_last = skip_space(unit.code, directives[-1].span.end) == len(unit.code)
    if tested and is_last and words(unit.code, define.span)[:2] == ["define", tested[1].decode()]:
        return define
    return None
