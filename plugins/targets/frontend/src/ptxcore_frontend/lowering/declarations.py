"""Lowers the declarations inside a function."""

from __future__ import annotations

from ptxcore_frontend.ir import expressions as e
from ptxcore_frontend.ir import statements as s
from ptxcore_frontend.ir import types as t
from ptxcore_frontend.ir.program import Variable
from ptxcore_frontend.ir.walk import walk
from ptxcore_frontend.lowering import conversions as make
from ptxcore_frontend.lowering import libclang, objects, variables
from ptxcore_frontend.lowering.libclang import Cursor, Kind
from ptxcore_frontend.lowering.refusal import RefusalError, unreadable
from ptxcore_frontend.lowering.scope import Scope


def declare(scope: Scope, declaration: Cursor) -> list[s.Statement]:
    """Nothing for a type, or for a variable that belongs to the module."""
    if libclang.is_invalid(declaration):
        raise unreadable(f"the declaration of `{declaration.spelling}` has an error")
    if declaration.kind == Kind.UNEXPOSED_DECL and declaration.spelling.startswith("["):
        return _bindings(scope, declaration)
    if declaration.kind == Kind.UNION_DECL and declaration.is_anonymous_record_decl():
        variable = scope.introduce("members", scope.types.record(declaration), scope.place)
        scope.meanings[declaration] = make.use(variable, scope.place)
        return [s.Declare(place=scope.place, variable=variable)]
    if declaration.kind != Kind.VAR_DECL:
        return []
    static = libclang.has_static_storage(declaration)
    if static and Kind.CUDASHARED_ATTR not in scope.module.attributes(declaration):
        return []
    variable = local(scope, declaration)
    place = variable.place
    given = libclang.initializer(declaration)
    if static:
        scope.module.variables.shared_locals[declaration] = variable
    if static or given is None:
        return [s.Declare(place=place, variable=variable)]
    target = make.use(variable, place)
    if variables.is_bare(declaration, given):
        steps = _constructed_by_default(scope, target)
    elif not make.is_reference(variable.type) and objects.construction(given) is not None:
        steps = evaluated(objects.initialise(scope, target, given))
    else:
        value = objects.initial(scope, given, variable.type)
        if any(isinstance(each, e.Use) and each.variable is variable for each in walk(value)):
            variable.const = False
        return [s.Declare(place=place, variable=variable, value=value)]
    variable.const = False
    return [s.Declare(place=place, variable=variable), *steps]


def local(scope: Scope, declaration: Cursor) -> Variable:
    variable = scope.module.variables.declared(scope, declaration)
    if variable.name.isidentifier():
        scope.declared.append(variable)
    else:
        variable.name = "unnamed"
        scope.introduced.append(variable)
    scope.meanings[declaration] = make.named(variable, variable.place)
    return variable


def evaluated(steps: list[e.Expression]) -> list[s.Statement]:
    return [s.Evaluate(place=step.place, expression=step) for step in steps]


def counted(scope: Scope, index: Variable, length: int, body: s.Block) -> s.For:
    """`for (int index = 0; index < length; ++index) body`"""
    place = scope.place
    at, end = make.use(index, place), make.number(length, t.INT, place)
    return s.For(
        place=place,
        start=(s.Declare(place=place, variable=index, value=make.zero(t.INT, place)),),
        condition=e.Binary(type=t.BOOL, place=place, operator="<", left=at, right=end),
        step=e.Step(type=t.INT, place=place, target=at, delta=1, postfix=False),
        body=body,
    )


def _constructed_by_default(scope: Scope, target: e.Expression) -> list[s.Statement]:
    if not isinstance(target.type, t.Array) or not objects.needs_construction(scope, target.type):
        return evaluated(objects.by_default(scope, target))
    index = scope.introduce("index", t.INT, scope.place)
    steps = _constructed_by_default(scope, make.element(target, make.use(index, scope.place)))
    body = s.Block(place=scope.place, statements=tuple(steps))
    return [counted(scope, index, target.type.length or 0, body)]


def _bindings(scope: Scope, declaration: Cursor) -> list[s.Statement]:
    """`auto [a, b] = value;`, where each name stands for a field or an element."""
    parts = libclang.children(declaration)
    given = libclang.initializer(declaration)
    variable = scope.introduce("parts", scope.types.of(declaration.type), scope.place)
    whole = make.named(variable, scope.place)
    bindings = [part for part in parts if part.kind == Kind.UNEXPOSED_DECL]
    if isinstance(whole.type, t.Record) and (
        not whole.type.library or whole.type.name[:5] != "tuple"
    ):
        record = whole
        while isinstance(record.type, t.Record) and not scope.types.shapes[record.type].fields:
            record = make.member(record, record.type.fields[0])
        assert isinstance(record.type, t.Record)
        if scope.types.shapes[record.type].bits:
            raise RefusalError("a structured binding of bit-fields")
        items = [make.through_reference(make.member(record, each)) for each in record.type.fields]
    elif isinstance(whole.type, t.Array):
        indices = range(scope.unrolled(whole.type))
        items = [make.element(whole, make.number(at, t.INT, scope.place)) for at in indices]
    else:
        items = []
    if given is None or len(items) != len(bindings):
        raise RefusalError("this structured binding")
    value = objects.initial(scope, given, variable.type)
    scope.meanings.update(zip(bindings, items, strict=True))
    return [s.Declare(place=scope.place, variable=variable, value=value)]
