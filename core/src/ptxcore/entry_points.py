"""Lists the plugins that are installed, without importing them.

Importing `importlib.metadata` would be a tenth of a short check, so it is only asked about
distributions that are not plain folders on the import path.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import NamedTuple, TypeAlias

from ptxcore.errors import PtxcoreError
from ptxcore.hookspecs import PROJECT

# Gives the text of one of a distribution's metadata files, if it has that file.
_Files: TypeAlias = Callable[[str], str | None]


class Offer(NamedTuple):
    """An entry point, with the name and version of its distribution."""

    name: str
    value: str
    distribution: str
    version: str

    def load(self) -> object:
        module, _, attributes = self.value.partition("[")[0].partition(":")
        names = filter(None, attributes.strip().split("."))
        return functools.reduce(getattr, names, importlib.import_module(module.strip()))


def offers() -> list[Offer]:
    """Each plugin once, and ours first, so that a clash is laid at the newcomer's door."""
    found: list[Offer] = []
    for files in _distributions().values():
        if entries := list(_entries(files("entry_points.txt") or "")):
            origin = _origin(files)
            found += [Offer(*entry, *origin) for entry in entries]
    # A bundled plugin that is also installed by itself appears twice but imports once, and the
    # separate copy comes first on the import path.
    found.sort(key=lambda offer: offer.distribution != PROJECT)
    distinct = {(offer.name, offer.value): offer for offer in found}
    # Our plugins are released with the core, and so have its version.
    ours = own_version()
    return sorted(distinct.values(), key=lambda offer: (offer.version != ours, offer.name))


@functools.cache
def own_version() -> str:
    if (files := _distributions().get(PROJECT)) is None:
        raise PtxcoreError(f"{PROJECT} is on the import path, but is not installed")
    return _origin(files)[1]


def _distributions() -> dict[str, _Files]:
    """By normalised name. Of two with one name, the first on the import path hides the other."""
    found: dict[str, _Files] = {}
    for name, files in _in_folders() if _has_only_folders() else _anywhere():
        found.setdefault(re.sub(r"[-_.]+", "_", name).lower(), files)
    return found


def _has_only_folders() -> bool:
    return not (
        any(hasattr(f, "find_distributions") for f in sys.meta_path if f is not PathFinder)
        or any(Path(entry).suffix == ".egg" or os.path.isfile(entry) for entry in sys.path)  # noqa: PTH113
    )


def _in_folders() -> Iterator[tuple[str, _Files]]:
    for entry in sys.path:
        with contextlib.suppress(OSError):
            for name in os.listdir(entry or "."):  # noqa: PTH208 - most names need no Path
                if name.lower().endswith((".dist-info", ".egg-info")):
                    project = name.rpartition(".")[0].partition("-")[0]
                    yield project, functools.partial(_read, Path(entry, name))


def _anywhere() -> Iterator[tuple[str, _Files]]:
    from importlib import metadata

    return ((_origin(each.read_text)[0], each.read_text) for each in metadata.distributions())


def _read(folder: Path, name: str) -> str | None:
    try:
        return (folder / name).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return None


def _entries(text: str) -> Iterator[tuple[str, str]]:
    section = ""
    for line in map(str.strip, text.splitlines()):
        if line.startswith("[") and line.endswith("]"):
            section = line[1:-1]
        elif section == PROJECT and "=" in line and not line.startswith("#"):
            name, _, value = line.partition("=")
            yield name.strip(), value.strip()


def _origin(files: _Files) -> tuple[str, str]:
    fields: dict[str, str] = {}
    for line in (files("METADATA") or files("PKG-INFO") or "").partition("\n\n")[0].splitlines():
        key, _, value = line.partition(":")
        fields.setdefault(key.lower(), value.strip())
    return fields.get("name", ""), fields.get("version", "")
