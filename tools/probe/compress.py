"""Turns the list of every legal form into a few lines that say exactly the same."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import TypeVar

from .search import Use
from .vocabulary import slots, token

_Value = TypeVar("_Value", bound=Hashable)
Tokens = dict[object, str]


def tokens_of(use: Use) -> Tokens:
    """A use's tokens by slot. Its operand list counts as one more, spelt `#0`."""
    words: Tokens = {slot: token(word, slot[1]) for slot, word in slots(use.form).items()}
    return words | {"variant": f"#{use.variant}"}


def patterns(forms: Sequence[Tokens]) -> list[str]:
    """Patterns such as `f32 rn|rz? ftz? #0` that together match these forms and no other."""
    order = sorted({slot for form in forms for slot in form}, key=str)
    rows = {tuple(frozenset([form.get(slot, "")]) for slot in order) for form in forms}
    count = None
    while count != (count := len(rows)):
        for index in range(len(order)):
            merged: dict[tuple[frozenset[str], ...], set[str]] = {}
            for row in rows:
                merged.setdefault(row[:index] + row[index + 1 :], set()).update(row[index])
            rows = {(*k[:index], frozenset(words), *k[index:]) for k, words in merged.items()}
    return sorted(
        " ".join("|".join(sorted(s - {""})) + "?" * ("" in s) for s in row if s != {""})
        for row in rows
    )


def decision_list(forms: Sequence[Tokens], values: Sequence[_Value]) -> list[tuple[str, _Value]]:
    """Conditions such as `f64 !ftz`, of which the first that a form meets gives its value."""
    having = _bit_sets([list(form.values()) for form in forms])
    valued = _bit_sets([[value] for value in values])
    undecided = everything = (1 << len(forms)) - 1
    conditions = []
    # Rare values go first, which leaves short conditions for the common ones.
    for value, _ in reversed(Counter(values).most_common()):
        while todo := undecided & valued[value]:
            words = set(forms[(todo & -todo).bit_length() - 1].values())
            tests = [(f"!{w}", everything ^ bits) for w, bits in having.items() if w not in words]
            tests += [(word, having[word]) for word in sorted(words)]
            kept, matched = _fewest_tests(tests, undecided, valued[value])
            conditions.append((" ".join(kept), value))
            undecided &= ~matched
    return conditions


def _fewest_tests(tests: list[tuple[str, int]], forms: int, wanted: int) -> tuple[list[str], int]:
    """Drop each test in turn, unless that would let in a form that is not wanted."""
    later = [forms & ~wanted]
    for _, bits in reversed(tests[1:]):
        later.append(later[-1] & bits)
    kept = []
    for (name, bits), unwanted in zip(tests, reversed(later), strict=True):
        if forms & unwanted:
            kept.append(name)
            forms &= bits
    return kept, forms


def _bit_sets(rows: list[list[_Value]]) -> dict[_Value, int]:
    """For each value, a bit for each row that holds it."""
    found: dict[_Value, bytearray] = {}
    for index, row in enumerate(rows):
        for value in row:
            if value not in found:
                found[value] = bytearray(len(rows) // 8 + 1)
            found[value][index >> 3] |= 1 << (index & 7)
    return {value: int.from_bytes(bits, "little") for value, bits in found.items()}
