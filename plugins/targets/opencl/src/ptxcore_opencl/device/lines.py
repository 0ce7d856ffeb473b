"""Collects indented lines, with the source's comments and blank lines."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ptxcore_frontend.ir.source import Layout
from ptxcore_opencl.device.wrapping import INDENT, wrapped


class Lines:
    def __init__(self, depth: int = 0) -> None:
        self.lines: list[str] = []
        self._indent = INDENT * depth

    @property
    def margin(self) -> int:
        return len(self._indent)

    def add(self, code: str, layout: Layout | None = None) -> None:
        if layout:
            self.comments(layout.above)
        self.lines += wrapped(code, self._indent)
        if layout:
            self.trail(layout.trailing)

    def trail(self, comment: str) -> None:
        if comment:
            self.lines[-1] += "  " + comment.strip()

    def comments(self, comments: Iterable[str]) -> None:
        """An empty one is a blank line."""
        for comment in comments:
            if not comment:
                self.blank()
                continue
            first, *rest = comment.strip().splitlines()
            rest = textwrap.dedent("\n".join(rest)).splitlines()
            starred = all(line.startswith("*") for line in rest)
            margin = self._indent + (" " if starred else "   ")
            self.lines += [self._indent + first, *((margin + line).rstrip() for line in rest)]

    def blank(self) -> None:
        if self.lines and self.lines[-1] and not self.lines[-1].endswith("{"):
            self.lines.append("")

    def section(self, other: Lines) -> None:
        if other.lines:
            self.blank()
            self.lines += other.lines

    @contextmanager
    def indented(self) -> Iterator[None]:
        outer = self._indent
        self._indent += INDENT
        yield
        self._indent = outer
