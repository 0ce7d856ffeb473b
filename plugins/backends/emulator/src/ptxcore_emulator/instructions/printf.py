"""C's `printf` formats, with the arguments packed in device memory."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Callable
from fractions import Fraction
from typing import Any

_SPECIFIER = re.compile(rb"%([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|l|z|j|t|L)?([a-zA-Z%])")
_INTEGER_BITS = {b"hh": 8, b"h": 16, None: 32}
_MAX_WIDTH = 4096
_HEX_PLACES = 13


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
        flags += b"-" * (columns < 0)
        columns, digits = min(abs(columns), _MAX_WIDTH), min(digits, _MAX_WIDTH)
        prefix, zeros = b"", False
        if kind in b"diuoxX":
            bits = _INTEGER_BITS.get(length, 64)
            number = argument("<Q" if bits == 64 else "<I") % (1 << bits)
            if kind in b"di":
                number -= number >> (bits - 1) << bits
                prefix = _sign(number < 0, flags)
            elif kind in b"xX" and number and b"#" in flags:
                prefix = b"0" + kind
            text, zeros = _integer(abs(number), kind, flags, digits), digits < 0
        elif kind == b"c":
            text = bytes([argument("<I") % 256])
        elif kind == b"s":
            address = argument("<Q")
            text = (read(address, None) if address else b"(null)")[
                : digits if digits >= 0 else None
            ]
        elif kind == b"p":
            address = argument("<Q")
            text = b"%#x" % address if address else b"(nil)"
        else:
            value = argument("<d")
            prefix, zeros = _sign(math.copysign(1, value) < 0, flags), math.isfinite(value)
            prefix += b"0x" * (zeros and kind in b"aA")
            text = _float(abs(value), kind.lower(), flags, digits)
            if kind.isupper():
                prefix, text = prefix.upper(), text.upper()
        if b"-" in flags:
            return (prefix + text).ljust(columns)
        if zeros and b"0" in flags:
            text = text.rjust(columns - len(prefix), b"0")
        return (prefix + text).rjust(columns)

    return _SPECIFIER.sub(expand, template), used


def _sign(negative: bool, flags: bytes) -> bytes:
    return b"-" if negative else b"+" if b"+" in flags else b" " * (b" " in flags)


def _integer(number: int, kind: bytes, flags: bytes, digits: int) -> bytes:
    text = ((b"%" + kind) % number if number or digits else b"").rjust(digits, b"0")
    return b"0" * (kind == b"o" and b"#" in flags and not text.startswith(b"0")) + text


def _float(value: float, kind: bytes, flags: bytes, digits: int) -> bytes:
    point = b"#" in flags
    if kind != b"a" or not math.isfinite(value):
        pattern = b"%" + b"#" * point + b".*" + kind.replace(b"a", b"f")
        return pattern % (6 if digits < 0 else digits, value)
    exponent = int(value.hex().partition("p")[2])
    places = _HEX_PLACES if digits < 0 else digits
    text = b"%0*x" % (places + 1, round(Fraction(value) * Fraction(2) ** (4 * places - exponent)))
    fraction = text[1:].rstrip(b"0") if digits < 0 else text[1:]
    return b"%s%s%sp%+d" % (text[:1], b"." * bool(fraction or point), fraction, exponent)
