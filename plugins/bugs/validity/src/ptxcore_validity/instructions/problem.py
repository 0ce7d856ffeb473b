"""What is wrong with a statement, apart from where it stands."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ptxcore import Rule

_MOST_LISTED = 12


class Problem(NamedTuple):
    """A problem that is not `certain` may be only a gap in the table, and is given as advice."""

    rule: Rule
    message: str
    help: str | None = None
    certain: bool = True


def either(items: Iterable[str]) -> str:
    """`a, b or c`, cut short when there are many."""
    *others, last = items
    if len(others) >= _MOST_LISTED:
        others, last = others[: _MOST_LISTED - 1], "another"
    return f"{', '.join(others)} or {last}" if others else last
