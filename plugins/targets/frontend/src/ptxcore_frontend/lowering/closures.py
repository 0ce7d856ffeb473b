"""Lowers a lambda to a record of what it captures."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ptxcore_frontend.ir import expressions as e
from ptxcore_frontend.ir import types as t
from ptxcore_frontend.ir.source import Place
from ptxcore_frontend.lowering import conversions as make
from ptxcore_frontend.lowering import libclang, names, objects
from ptxcore_frontend.lowering.libclang import Cursor, Kind
from ptxcore_frontend.lowering.refusal import RefusalError
from ptxcore_frontend.lowering.scope import Scope
from ptxcore_frontend.lowering.sources import NO_LAYOUT


@dataclass
class Captures:
    """The closure's field for each captured variable, and for `this`."""

    variables: dict[Cursor, t.Field] = field(default_factory=dict)
    this: t.Field | None = None


def lower(scope: Scope, cursor: Cursor, place: Place) -> e.Expression:
    record = scope.types.of(cursor.type)
    assert isinstance(record, t.Record)
    shape = scope.types.shapes[record]
    parts = libclang.children(cursor)
    # A capture's field is placed where its name is written, if it is written.
    written = {
        each.location.int_data: each.referenced for each in parts if each.kind == Kind.VARIABLE_REF
    }
    values = list(filter(libclang.is_expression, parts))[: len(shape.fields)]
    captures = scope.module.captures[record] = Captures()
    taken = names.Names()
    items = []
    for index, (declaration, value) in enumerate(zip(shape.fields, values, strict=True)):
        source = next(filter(_is_captured, libclang.descendants(value)), None)
        variable = written.get(declaration.location.int_data)
        if variable is None and source is not None and source.kind == Kind.DECL_REF_EXPR:
            variable = source.referenced
        name = taken.claim("outer" if variable is None else variable.spelling)
        held = replace(record.fields[index], name=name, layout=NO_LAYOUT)
        record.fields[index] = shape.fields[declaration] = held
        if variable is None:
            captures.this = held
        else:
            captures.variables[variable] = held
        if not isinstance(held.type, t.Array):
            items.append(objects.initial(scope, value, held.type))
        elif variable in scope.meanings:
            items.append(_copied(scope, scope.meanings[variable]))
        else:
            raise RefusalError("this capture of an array")
    shape.anonymous.clear()
    record.layout = NO_LAYOUT
    return e.Aggregate(type=record, place=place, items=tuple(items))


def enter(scope: Scope, closure: e.Expression) -> None:
    """In a lambda's body, the captured names stand for the closure's fields."""
    assert isinstance(closure.type, t.Record)
    captures = scope.module.captures.get(closure.type)
    if captures is None:
        if closure.type.fields:
            raise RefusalError(
                "lambda",
                "a lambda that host code makes cannot be ported",
                "use a functor: a struct with a __device__ operator()",
            )
        return
    for variable, held in captures.variables.items():
        scope.meanings[variable] = make.through_reference(make.member(closure, held))
    if captures.this is not None:
        this = make.member(closure, captures.this)
        scope.this = this if isinstance(this.type, t.Pointer) else make.address_of(this)


def _is_captured(cursor: Cursor) -> bool:
    return cursor.kind in (Kind.DECL_REF_EXPR, Kind.CXX_THIS_EXPR)


def _copied(scope: Scope, value: e.Expression) -> e.Expression:
    if not isinstance(value.type, t.Array):
        return value
    indices = (make.number(at, t.INT, value.place) for at in range(scope.unrolled(value.type)))
    items = tuple(_copied(scope, make.element(value, at)) for at in indices)
    return e.Aggregate(type=value.type, place=value.place, items=items)
