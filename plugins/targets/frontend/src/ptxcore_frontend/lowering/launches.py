"""Finds the launches of kernel templates for which clang made no instance."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from ptxcore_frontend.ir.source import Obstacle, Place
from ptxcore_frontend.lowering import libclang
from ptxcore_frontend.lowering.libclang import Kind
from ptxcore_frontend.lowering.module import Module
from ptxcore_frontend.lowering.survey import Survey


def unresolved(
    module: Module, survey: Survey, inactive: dict[Path, list[tuple[int, int]]]
) -> Iterator[Obstacle]:
    """Only an error can lose a launch, so a unit without one is not searched."""
    if not module.errors or not survey.kernel_templates:
        return
    templates = "|".join(map(re.escape, sorted(survey.kernel_templates)))
    launch = re.compile(rf"\b({templates})\s*(?:<[^;{{}}]*?>\s*)?<<<".encode())
    reported = set()
    for function in survey.host_functions:
        place = module.sources.place(function)
        text = module.sources.file_of(place)
        skipped = inactive.get(place.file, [])
        matches = [
            match
            for match in launch.finditer(text.code, place.start, place.end)
            if not any(start <= match.start() < end for start, end in skipped)
        ]
        if not matches:
            continue
        resolved = {
            libclang.position(libclang.location(each))[2]
            for each in libclang.descendants(function)
            if each.kind == Kind.DECL_REF_EXPR
            and (named := each.referenced) is not None
            and named.kind == Kind.FUNCTION_DECL
        }
        discards = b"constexpr" in text.code[place.start : place.end] and not module.error_in(place)
        for match in matches:
            if match.start() in resolved or discards or (place.file, match.start()) in reported:
                continue
            reported.add((place.file, match.start()))
            line = place.line + text.content.count(b"\n", place.start, match.start())
            yield _obstacle(
                module, Place(place.file, line, *match.span(1)), match[1].decode(), place
            )


def _obstacle(module: Module, place: Place, name: str, function: Place) -> Obstacle:
    error = module.error_in(function) or next(iter(module.errors.values()))[0]
    return Obstacle(
        place=place,
        construct=name,
        message=f"the template arguments of this launch of `{name}` could not be read: {error[1]}",
        help="if a header or a macro is missing, give it with -I or -D",
    )
