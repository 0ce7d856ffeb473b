"""Source files as editors save them."""

from __future__ import annotations

from codecs import BOM_UTF16_BE, BOM_UTF16_LE


def narrowed(source: bytes) -> bytes:
    """UTF-16, which no target's compiler reads, becomes UTF-8. Anything else stays as it is."""
    is_wide = source.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
    return source.decode("utf-16", "replace").encode() if is_wide else source
