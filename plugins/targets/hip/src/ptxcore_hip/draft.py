"""A file on its way to HIP: its edits, its notes, and what it will need."""

from __future__ import annotations

from ptxcore import Severity
from ptxcore.porting import PortNote
from ptxcore_frontend.edits import Edits
from ptxcore_frontend.nodes import Span
from ptxcore_frontend.unit import TranslationUnit


class Draft:
    def __init__(self, unit: TranslationUnit) -> None:
        self.unit = unit
        self.edits = Edits(unit.source)
        self.notes: dict[tuple[int, str], PortNote] = {}
        self.libraries: set[str] = set()
        self.needs_support = False

    def note(
        self, severity: Severity, offset: int, construct: str, message: str, advice: str
    ) -> None:
        """Once for a construct on a line. Manual work is marked at `offset`."""
        line = self.unit.line(offset)
        if (line, construct) in self.notes:
            return
        self.notes[line, construct] = PortNote(
            severity=severity, line=line, construct=construct, message=message, help=advice
        )
        if severity != Severity.ADVICE:
            # A block comment is safe in a macro; the space keeps it apart from a division.
            text = f"{construct}: {message}".replace("*/", "* /").replace("/*", "/ *")
            mark = f" /* TODO(ptxcore): {text} */ "
            self.edits.insert(offset, mark.encode("ascii", "replace"))

    def warn(self, offset: int, construct: str, message: str, advice: str) -> None:
        self.note(Severity.WARNING, offset, construct, message, advice)

    def replace(self, span: Span, text: str) -> None:
        self.edits.replace(span, text.encode(errors="surrogateescape"))
