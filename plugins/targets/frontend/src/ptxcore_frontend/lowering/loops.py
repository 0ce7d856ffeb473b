"""Lowers loops."""

from __future__ import annotations

import re
from dataclasses import replace

from ptxcore_frontend.ir import expressions as e
from ptxcore_frontend.ir import statements as s
from ptxcore_frontend.ir import types as t
from ptxcore_frontend.ir.source import Place
from ptxcore_frontend.lowering import braces, calls, declarations, expressions, libclang, statements
from ptxcore_frontend.lowering import conversions as make
from ptxcore_frontend.lowering.libclang import Cursor, Kind, children
from ptxcore_frontend.lowering.refusal import RefusalError
from ptxcore_frontend.lowering.scope import Scope

KINDS = frozenset({Kind.FOR_STMT, Kind.WHILE_STMT, Kind.DO_STMT, Kind.CXX_FOR_RANGE_STMT})
_UNROLL = re.compile(
    rb"(?:#\s*pragma|_Pragma\s*\(\s*\")?\s*(no)?unroll\b"
    rb"[ \t(]*(\d+\b(?![ \t]*[-+*<]|[ \t]*/[^/*]))?"
)
_PUNCTUATION = re.compile(rb"[(){};]")


def lower(scope: Scope, cursor: Cursor, place: Place) -> list[s.Statement]:
    *head, last = children(cursor)
    if cursor.kind == Kind.DO_STMT:
        body, repeats = statements.block(scope, head[0]), expressions.condition(scope, last)
        return [s.While(place=place, condition=repeats, body=body, tests_first=False)]
    if cursor.kind == Kind.CXX_FOR_RANGE_STMT:
        return _over_range(scope, head, last, place)
    declared = next((each for each in head if each.kind == Kind.VAR_DECL), None)
    head = [each for each in head if each.kind != Kind.VAR_DECL]
    counts = cursor.kind == Kind.FOR_STMT
    first, test, step = _three_parts(scope, cursor, head) if counts else (None, head[0], None)
    start = [] if first is None else statements.unplaced(scope, first, place)
    each_time = [] if declared is None else declarations.declare(scope, declared)
    if each_time and step is not None:
        raise RefusalError("a declaration in the condition of a `for`")
    condition = None if test is None else expressions.condition(scope, test)
    stepped = None if step is None else expressions.lower(scope, step)
    body = statements.block(scope, last)
    if condition is not None and each_time:
        fails = e.Unary(type=t.BOOL, place=place, operator="!", operand=condition)
        leave = s.Block(place=place, statements=(s.Break(place=place),), braced=False)
        guard = s.If(place=place, condition=fails, then=leave)
        body = replace(body, statements=(*each_time, guard, *body.statements), braced=True)
        condition = None
    if not counts and condition is not None:
        return [s.While(place=place, condition=condition, body=body)]
    loop = s.For(place=place, start=tuple(start), condition=condition, step=stepped, body=body)
    if all(isinstance(each, s.Declare | s.Evaluate) for each in start):
        return [loop]
    return statements.enclosed(start, [replace(loop, start=())], place)


def with_pragma(scope: Scope, place: Place, lowered: list[s.Statement]) -> list[s.Statement]:
    """A count that is no plain number is left to the target's compiler."""
    match = _UNROLL.match(scope.sources.file_of(place).content, place.start)
    if match is None or not lowered or not isinstance(loop := lowered[-1], s.For):
        return lowered
    return [*lowered[:-1], replace(loop, unroll="1" if match[1] else (match[2] or b"").decode())]


def _three_parts(scope: Scope, cursor: Cursor, given: list[Cursor]) -> list[Cursor | None]:
    """libclang leaves out the missing parts of a `for`, so the text says which they are."""
    if len(given) in (0, 3):
        return [*given, None, None, None][:3]
    text, offset = scope.sources.spelled(cursor)
    present, depth = [], 0
    for match in _PUNCTUATION.finditer(text.code, offset):
        depth += (match[0] in b"({") - (match[0] in b")}")
        if depth == 0 or (depth == 1 and match[0] == b";"):
            present.append(bool(text.code[offset : match.start()].strip(b" \t\r\n\\")))
        if depth == 0:
            break
        if depth == 1 and match[0] in b"(;":
            offset = match.end()
    if len(present) != 3 or sum(present) != len(given):
        raise RefusalError("a `for` whose parts come from macros")
    parts = iter(given)
    return [next(parts) if each else None for each in present]


def _over_range(scope: Scope, head: list[Cursor], body: Cursor, place: Place) -> list[s.Statement]:
    declaration = head[0]
    listed = libclang.unwrapped(head[-1])
    before: list[s.Statement] = []
    if listed.kind == Kind.INIT_LIST_EXPR:
        kind = scope.types.of(listed.type)
        held = scope.introduce("items", kind, place)
        before.append(
            s.Declare(place=place, variable=held, value=braces.lower(scope, listed, kind))
        )
        items = make.use(held, place)
    else:
        items = scope.as_place(expressions.lower(scope, head[-1]))
    if len(head) != 2:
        raise RefusalError("a range-for with an initialiser")
    if not before and not isinstance(items, e.Use):
        address = make.address_of(items)
        held = scope.introduce("items", address.type, place)
        before.append(s.Declare(place=place, variable=held, value=address))
        items = make.deref(make.use(held, place))
    uses = libclang.descendants(declaration)
    begin = next(each.referenced for each in uses if each.spelling.startswith("__begin"))
    empty = s.Block(place=place, statements=())
    if isinstance(items.type, t.Array):
        index = scope.introduce("index", t.INT, place)
        scope.meanings[begin] = make.address_of(make.element(items, make.use(index, place)))
        loop = declarations.counted(scope, index, items.type.length or 0, empty)
    else:
        loop = _between_pointers(scope, items, begin, empty)
    first = declarations.declare(scope, declaration)
    inner = statements.block(scope, body)
    inner = replace(inner, statements=(*first, *inner.statements), braced=True)
    return statements.enclosed(before, [replace(loop, body=inner)], place)


def _between_pointers(scope: Scope, items: e.Expression, begin: Cursor, body: s.Block) -> s.For:
    """A loop over an object whose `begin()` and `end()` give pointers."""
    place, kind = scope.place, scope.types.of(begin.type)
    starts = libclang.unwrapped(libclang.initializer(begin)).referenced
    ends = (
        [
            each
            for each in scope.types.shapes[scope.types.record(starts.semantic_parent)].methods
            if each.spelling == "end" and each.type.get_canonical() == starts.type.get_canonical()
        ]
        if starts is not None and starts.kind == Kind.CXX_METHOD
        else []
    )
    if len(ends) != 1 or not isinstance(kind, t.Pointer):
        raise RefusalError(
            "range-for", "a range-for with these iterators cannot be ported", "use an index"
        )
    item, end = scope.introduce("item", kind, place), scope.introduce("end", kind, place)
    at = scope.meanings[begin] = make.use(item, place)
    start = tuple(
        s.Declare(place=place, variable=variable, value=calls.call(scope, method, items, [], place))
        for variable, method in ((item, starts), (end, ends[0]))
    )
    return s.For(
        place=place,
        start=start,
        condition=e.Binary(
            type=t.BOOL, place=place, operator="!=", left=at, right=make.use(end, place)
        ),
        step=e.Step(type=kind, place=place, target=at, delta=1, postfix=False),
        body=body,
    )
