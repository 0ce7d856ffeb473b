"""Where clang found errors, and where it only carried on after one."""

from __future__ import annotations

import re
from bisect import bisect_left, insort
from pathlib import Path

from ptxcore_frontend.ir.source import Place
from ptxcore_frontend.lowering.sources import Sources

Error = tuple[Place, str]
_ERROR_SEVERITY = 3


class Errors:
    """`first` is None if the unit has none."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._by_file: dict[Path, list[Error]] = {}
        self._spoilt: set[str] = set()
        self.first: Error | None = None
        for diagnostic in sources.parsed.diagnostics:
            if diagnostic.severity >= _ERROR_SEVERITY:
                self._add((sources.point(diagnostic.location), diagnostic.spelling))

    def within(self, place: Place) -> Error | None:
        errors = self._by_file.get(place.file, [])
        index = bisect_left(errors, place.start, key=_offset)
        return errors[index] if index < len(errors) and _offset(errors[index]) < place.end else None

    def spoil(self, name: str, reason: str) -> None:
        """Makes each use of a name an error. Clang silently reads a broken typedef as `int`."""
        if name in self._spoilt or not name:
            return
        self._spoilt.add(name)
        use = re.compile(rb"\b%s\b" % re.escape(name.encode()))
        for text in self._sources.own_files:
            line, counted = 1, 0
            for match in use.finditer(text.code):
                line += text.content.count(b"\n", counted, counted := match.start())
                self._add((Place(text.path, line, *match.span()), reason))

    def _add(self, error: Error) -> None:
        self.first = self.first or error
        insort(self._by_file.setdefault(error[0].file, []), error, key=_offset)


def _offset(error: Error) -> int:
    return error[0].start
