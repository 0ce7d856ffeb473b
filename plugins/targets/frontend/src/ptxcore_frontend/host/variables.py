"""Makes module variables host variables, which hold the first value and name the device's copy."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ptxcore_frontend.host import tokens
from ptxcore_frontend.host.declarations import SPACES, Declaration, declared_name
from ptxcore_frontend.host.surroundings import files_of
from ptxcore_frontend.lexing import skip_space, skip_space_back
from ptxcore_frontend.nodes import Span

if TYPE_CHECKING:
    from ptxcore_frontend.host.port import HostPort

_STORAGE = ("static", "extern", "inline")
_POINTERS = re.compile(r"\s*[*(].*", re.DOTALL)


def rewrite_variables(port: HostPort) -> None:
    for each in port.declarations:
        if each.brackets or "__shared__" in each.words or not each.complete:
            continue
        if any(map(port.draft.is_replaced, range(each.span.start, each.name.end))):
            continue
        if _must_be_static(port, each):
            port.draft.insert(each.span.start, "static ")
        if "__managed__" in each.words:
            _rewrite_managed(port, each)


def _must_be_static(port: HostPort, variable: Declaration) -> bool:
    """With nvcc each unit has a variable of its own, unless one declares it `extern`."""
    if not variable.words.isdisjoint({*_STORAGE, "const", "constexpr", "template"}):
        return False
    units = port.source.units
    others = units[0].linked_with() if units else ()
    name = port.unit.text(variable.name)
    files = [file.unit for unit in others for file in files_of(unit).values()]
    namesakes = [file for file in files if name in file.names]
    if not namesakes:
        return False
    shared = re.compile(rb"\bextern\b[^;{]*\b%b\b" % re.escape(name.encode()))
    everywhere = [*namesakes, *(file.unit for file in port.around.files)]
    return not any(shared.search(file.code) for file in everywhere)


def _rewrite_managed(port: HostPort, variable: Declaration) -> None:
    unit = port.unit
    declarators = tokens.items(unit.code, Span(variable.span.start, variable.span.end - 1))
    dropped = SPACES | set(_STORAGE) | set(port.around.qualifiers)
    storage = "".join(f"{word} " for word in _STORAGE if word in variable.words)
    lines, base = [], ""
    for index, item in enumerate(declarators):
        name = declared_name(unit.code, item, typed=not index)
        before = unit.code[item.start : name.start].decode(errors="surrogateescape")
        before = re.sub(r"(?:__align__|alignas)\s*\([^)]*\)", "", before)
        before = re.sub(
            r"\w+\s*", lambda word: "" if word[0].strip() in dropped else word[0], before
        )
        base = base or _POINTERS.sub("", before).strip()
        extents, value = _initialiser(port, Span(name.end, item.end))
        kind = " ".join(f"{base if index else ''} {before}".split()) + extents
        kind = port.names.in_text(kind)
        line = f"{storage}gpurt::managed<{kind}> {unit.text(name)}"
        if "extern" not in variable.words or value:
            memory = f"gpurt::make_managed<{kind}>({port.names.in_text(value)})"
            line += f" = {port.dialect.managed.format(name=unit.text(name), memory=memory)}"
        lines.append(f"{line};")
    port.draft.replace(
        variable.span, (" " if variable.in_macro else port.draft.newline).join(lines)
    )
    port.names.uses.append(variable.span.start)


def _initialiser(port: HostPort, rest: Span) -> tuple[str, str]:
    """What follows a variable's name: its extents, with none left open, and its value."""
    unit = port.unit
    code = unit.code
    marks = (t.start for t in tokens.outer_tokens(code, *rest) if code[t.start] in b"={")
    split = next(marks, rest.end)
    extents = unit.text(Span(skip_space(code, rest.start), skip_space_back(code, split))).strip()
    value = Span(min(skip_space(code, split + code.startswith(b"=", split)), rest.end), rest.end)
    text = unit.text(value)
    if extents.startswith("[]") and text:
        count = len(tokens.items(code, tokens.inside(value)))
        extents = f"[{f'sizeof({text})' if text[0] == chr(34) else count}]{extents[2:]}"
    return extents, text
