"""Lists the plugins that are installed, without importing them."""

from __future__ import annotations

import functools
from importlib import metadata
from typing import NamedTuple

from ptxcore.hookspecs import PROJECT


class Offer(NamedTuple):
    """An entry point, with the name and version of its distribution."""

    entry_point: metadata.EntryPoint
    distribution: str
    version: str


def offers() -> list[Offer]:
    """Each plugin once, and ours first, so that a clash is laid at the newcomer's door."""
    origin = functools.cache(_origin)
    found = [Offer(each, *origin(each.dist)) for each in metadata.entry_points(group=PROJECT)]
    # A bundled plugin that is also installed by itself appears twice but imports once, and the
    # separate copy comes first on the import path.
    found.sort(key=lambda offer: offer.distribution != PROJECT)
    distinct = {(offer.entry_point.name, offer.entry_point.value): offer for offer in found}
    # Our plugins are released with the core, and so have its version.
    ours = own_version()
    return sorted(
        distinct.values(), key=lambda offer: (offer.version != ours, offer.entry_point.name)
    )


@functools.cache
def own_version() -> str:
    return _origin(metadata.distribution(PROJECT))[1]


def _origin(distribution: metadata.Distribution | None) -> tuple[str, str]:
    if distribution is None:
        return "", ""
    # `metadata` would parse the whole README as an email, for two of the first lines.
    text = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
    fields: dict[str, str] = {}
    for line in text.partition("\n\n")[0].splitlines():
        key, _, value = line.partition(":")
        fields.setdefault(key.lower(), value.strip())
    return fields.get("name", ""), fields.get("version", "")
