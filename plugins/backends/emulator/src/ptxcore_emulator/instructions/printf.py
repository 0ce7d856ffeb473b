"""C's `printf` formats, with the arguments packed in device memory."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable
from typing import Any

_SPECIFIER = re.compile(rb"%([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|l|z|j|t|L)?([a-zA-Z%])")
_INTEGER_BITS = {b"hh": 8, b"h": 16, None: 32}
_MAX_WIDTH = 4096


def formatted(
    template: bytes, buffer: int, read: Callable[[int, int | None], bytes]
) -> tuple[bytes, int]:
    """The text, and the number of arguments that it used."""
    used = 0

    def argument(code: str) -> Any:
        nonlocal buffer, used
        size = struct.calcsize(code)
        address = -(-buffer // size) * size
        buffer, used = address + size, used + 1
        return struct.unpack(code, read(address, size))[0]

    def expand(match: re.Match[bytes]) -> bytes:
        flags, width, precision, length, kind = match.groups()
        if kind not in b"diuoxXcspfFeEgGaA":
            return b"%" if kind == b"%" else match[0]
        columns = argument("<i") if width == b"*" else int(width[:9] or 0)
        digits = (
            argument("<i")
            if precision == b"*"
            else -1
            if precision is None
            else int(precision[:9] or 0)
        )
        head = (
            b"%"
            + flags
            + b"-" * (columns < 0)
            + b"%d" % min(abs(columns), _MAX_WIDTH) * bool(columns)
        )
        exact = head + (b".%d" % min(digits, _MAX_WIDTH) if digits >= 0 else b"")
        value: object
        if kind in b"diuoxX":
            bits = _INTEGER_BITS.get(length, 64)
            number = argument("<Q" if bits == 64 else "<I") % (1 << bits)
            value = number - (number >> (bits - 1) << bits) if kind in b"di" else number
            plain = exact if number else exact.replace(b"#", b"")
            return bytes((plain + kind) % value).replace(b"0o", b"0")
        if kind == b"c":
            return bytes(head + b"c") % (argument("<I") % 256)
        if kind == b"s":
            address = argument("<Q")
            return bytes(exact + b"s") % (read(address, None) if address else b"(null)")
        if kind == b"p":
            address = argument("<Q")
            return bytes(head + b"s") % (b"%#x" % address if address else b"(nil)")
        if kind in b"aA":
            text = re.sub(r"\.?0*p", "p", argument("<d").hex()).encode()
            return bytes(head + b"s") % (text.upper() if kind == b"A" else text)
        return bytes((exact + kind) % argument("<d"))

    return _SPECIFIER.sub(expand, template), used
