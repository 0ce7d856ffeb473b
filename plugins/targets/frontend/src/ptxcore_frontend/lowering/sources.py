"""Turns clang's locations into places, and finds the comments around them."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from functools import cached_property
from pathlib import Path
from typing import Any

from ptxcore_frontend import library
from ptxcore_frontend.ir.source import Layout, Place
from ptxcore_frontend.lowering import libclang
from ptxcore_frontend.lowering.libclang import Cursor

NO_LAYOUT = Layout()
_COMMENT = rb"//(?:\\\r?\n|[^\r\n])*|/\*.*?\*/"
_TRIVIA = re.compile(
    rb"(" + _COMMENT + rb"|^[ \t]*#[ \t]*pragma\b[^\r\n/]*)"
    rb"|\"(?:\\.|[^\"\\\n])*\"|(?<!\w)'(?:\\.|[^'\\\n])*'",
    re.DOTALL | re.MULTILINE,
)
# Python ends a line at each of these, and a compiler at none.
_NO_LINE_END = re.compile("[\v\f\x1c-\x1e\x85\u2028\u2029]")
_WORD = re.compile(rb"[A-Za-z_]\w*|\.?\d(?:[eEpP][-+]|[\w.'])*")
_TRAILING = re.compile(rb"[ \t;,]*(//[^\r\n]*|/\*(?:(?!\*/)[^\r\n])*\*/(?=[ \t]*[\r\n]))")


class SourceText:
    """One file that clang read."""

    def __init__(self, path: Path, content: bytes, *, library: bool) -> None:
        self.path, self.content, self.library = path, content, library

    @cached_property
    def _with_line_feeds(self) -> bytes:
        """A lone CR ends a line too, and a byte order mark is no code. Offsets stay the same."""
        unmarked = self.content.removeprefix(BOM_UTF8).rjust(len(self.content))
        return re.sub(rb"\r(?!\n)", b"\n", unmarked)

    @cached_property
    def trivia(self) -> dict[int, int]:
        """The start of each comment and pragma, by its last byte that is no space."""
        matches = (match for match in _TRIVIA.finditer(self._with_line_feeds) if match[1])
        return {match.start() + len(match[1].rstrip()): match.start() for match in matches}

    @cached_property
    def code(self) -> bytes:
        """The content with comments, pragmas and quoted text blanked."""
        content = self._with_line_feeds
        return _TRIVIA.sub(lambda match: (b" " if match[1] else b"0") * len(match[0]), content)

    def above(self, offset: int) -> tuple[str, ...]:
        """The comments and blank lines between the code before `offset` and there."""
        lines: list[str] = []
        last_is_comment = False
        while True:
            end = offset
            while end and self._with_line_feeds[end - 1] in b" \t\r\n":
                end -= 1
            breaks = self._with_line_feeds.count(b"\n", end, offset)
            start = self.trivia.get(end)
            if start is None and end and not breaks and last_is_comment:
                if self.content[end - 1] not in b"{):e":
                    lines.pop()  # It trails the statement before.
            elif breaks > 1:
                lines.append("")
            if start is None:
                return tuple(reversed(lines))
            text = _decoded(self._with_line_feeds[start:end])
            if last_is_comment := text.startswith("/"):
                lines.append(text)
            offset = start

    def trailing(self, offset: int) -> str:
        match = _TRAILING.match(self.content, offset)
        return _decoded(match[1].rstrip()) if match else ""


class Sources:
    """The files of one parsed unit."""

    def __init__(self, parsed: Any, main: Path) -> None:
        self.parsed = parsed
        self.main = main.resolve()
        self._library = library.INCLUDE_DIR.resolve()
        self._by_handle = {0: SourceText(self._library / "built-in", b"", library=True)}
        self._by_path = {each.path: each for each in self._by_handle.values()}

    def file(self, handle: int) -> SourceText:
        if handle not in self._by_handle:
            path = Path(libclang.file_name(handle)).resolve()
            content = libclang.file_contents(self.parsed, handle)
            text = SourceText(path, content, library=path.is_relative_to(self._library))
            self._by_handle[handle] = self._by_path[path] = text
        return self._by_handle[handle]

    @cached_property
    def own_files(self) -> list[SourceText]:
        """The unit's source, and each header of the user's that it includes."""
        starts = (
            self.parsed.get_location(each.include.name, 0) for each in self.parsed.get_includes()
        )
        handles = [libclang.position(each)[0] for each in starts if not each.is_in_system_header]
        return list({self.file(libclang.main_file(self.parsed)), *map(self.file, handles)})

    def file_of(self, place: Place) -> SourceText:
        return self._by_path[place.file]

    def place(self, cursor: Cursor) -> Place:
        first, last = libclang.bounds(cursor)
        handle, line, start = libclang.position(first)
        other, _, end = libclang.position(last)
        in_macro = libclang.from_macro(first) and (
            libclang.position(first, spelled=True) != (handle, line, start)
        )
        end = end if other == handle and end > start else start
        return Place(self.file(handle).path, line, start, end, in_macro)

    def point(self, location: Any) -> Place:
        handle, line, offset = libclang.position(location)
        return Place(self.file(handle).path, line, offset, offset)

    def spelled(self, cursor: Cursor) -> tuple[SourceText, int]:
        """Where the first token is written, which may be in a macro's definition."""
        handle, _, offset = libclang.position(libclang.bounds(cursor)[0], spelled=True)
        return self.file(handle), offset

    def spelled_word(self, cursor: Cursor) -> bytes:
        """The first token, if it is a name or a number."""
        text, offset = self.spelled(cursor)
        match = _WORD.match(text.content, offset)
        return match[0] if match else b""

    def text(self, place: Place) -> bytes:
        return self.file_of(place).content[place.start : place.end]

    def is_library(self, declaration: Cursor) -> bool:
        location = declaration.location
        return (
            bool(location.is_in_system_header) or self.file(libclang.position(location)[0]).library
        )

    def layout(self, place: Place, *, trailing: bool = True) -> Layout:
        text = self.file_of(place)
        if text.library:
            return NO_LAYOUT
        return Layout(text.above(place.start), text.trailing(place.end) if trailing else "")


def _decoded(comment: bytes) -> str:
    try:
        text = comment.decode()
    except UnicodeDecodeError:
        text = comment.decode("cp1252", "replace")
    text = _NO_LINE_END.sub(" ", text.replace("\r\n", "\n")).strip()
    if not text.startswith("//"):
        return text
    # Printed elsewhere, a final backslash would make a comment of the next line, whatever that is.
    # OpenCL C also has trigraphs, of which `??/` is a backslash.
    lines = (line.rstrip("\\ \t").replace("??/", "?? /") for line in text.split("\n"))
    return " ".join(lines).rstrip()
