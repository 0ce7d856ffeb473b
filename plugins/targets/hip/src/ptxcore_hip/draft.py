"""A file on its way to HIP, and what it will need."""

from __future__ import annotations

from ptxcore_frontend.host import draft
from ptxcore_frontend.unit import TranslationUnit


class Draft(draft.Draft):
    def __init__(self, unit: TranslationUnit) -> None:
        super().__init__(unit)
        self.libraries: set[str] = set()
        self.needs_support = False
