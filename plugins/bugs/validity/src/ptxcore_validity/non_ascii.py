from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Iterator

from ptxcore import Context, Finding, Note, Rule, Severity
from ptxcore.ptx import Module, Span

RULE = Rule(
    "non-ascii",
    group="validity",
    severity=Severity.ERROR,
    explanation="""\
The file has a byte-order mark or a character outside ASCII.

ptxas 13.0 refuses such a file, even when the character is in a comment or in the path of a
`.file`. Save the file as plain ASCII. A file gets one finding, at the first such character.
""",
    bad="// 5 \u00b5s\nret;\n",
    good="""\
// 5 us
ret;
""",
)


_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_MOST_NOTES = 10


@RULE.on_module
def check(module: Module, context: Context) -> Iterator[Finding]:
    first = None if module.text.isascii() else _NON_ASCII.search(module.text)
    if module.has_byte_order_mark:
        at = Span(0, 0)
        message = "the file opens with a byte-order mark, and ptxas refuses it"
    elif first:
        at = Span(*first.span())
        message = f"{_described(first[0][0])} is not ASCII, and ptxas refuses it"
    else:
        return
    others = (
        itertools.islice(_NON_ASCII.finditer(module.text, at.end), _MOST_NOTES) if first else ()
    )
    yield Finding(
        at,
        message,
        help="save the file as plain ASCII, with no byte-order mark",
        related=[Note(Span(*run.span()), f"also {_described(run[0][0])}") for run in others],
    )


def _described(character: str) -> str:
    if character == "\ufffd":  # what decoding leaves of a byte that is not UTF-8
        return "a byte above 127"
    return f"U+{ord(character):04X} ({unicodedata.name(character, 'unnamed').lower()})"
