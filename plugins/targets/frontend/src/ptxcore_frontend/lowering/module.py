"""Lowers the functions of a unit as they are reached."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import OrderedDict
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ptxcore_frontend.ir import statements as s
from ptxcore_frontend.ir import types as t
from ptxcore_frontend.ir.program import Function
from ptxcore_frontend.ir.source import Place
from ptxcore_frontend.lowering import (
    closures,
    host_names,
    libclang,
    locals,
    names,
    objects,
    statements,
)
from ptxcore_frontend.lowering import conversions as make
from ptxcore_frontend.lowering.libclang import Cursor, Kind, children
from ptxcore_frontend.lowering.refusal import RefusalError, unreadable
from ptxcore_frontend.lowering.scope import Scope
from ptxcore_frontend.lowering.sources import Sources
from ptxcore_frontend.lowering.types import Types
from ptxcore_frontend.lowering.variables import Variables

_ERROR = 3
_BOUNDS = re.compile(r"launch_bounds\((\d+)U?L*[,)]")


class Module:
    """`functions` is keyed by first declaration. `scopes` has one for each function."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.types = Types(sources)
        self.names = names.Names()
        self.variables = Variables(self)
        self.functions: dict[Cursor, Function] = {}
        self.scopes: dict[Function, Scope] = {}
        self.captures: dict[t.Record, closures.Captures] = {}
        self.library_functions: list[Cursor] = []
        self.errors: dict[Path, list[tuple[Place, str]]] = {}
        self._attributes: dict[Cursor, set[Any]] = {}
        self._pending: OrderedDict[Function, Cursor] = OrderedDict()
        for diagnostic in sources.parsed.diagnostics:
            if diagnostic.severity >= _ERROR:
                place = sources.point(diagnostic.location)
                self.errors.setdefault(place.file, []).append((place, diagnostic.spelling))
        for errors in self.errors.values():
            errors.sort(key=lambda error: error[0].start)

    def attributes(self, declaration: Cursor) -> set[Any]:
        if declaration not in self._attributes:
            self._attributes[declaration] = libclang.attributes(declaration)
        return self._attributes[declaration]

    def error_in(self, place: Place) -> tuple[Place, str] | None:
        errors = self.errors.get(place.file, [])
        index = bisect_left(errors, place.start, key=lambda error: error[0].start)
        return errors[index] if index < len(errors) and errors[index][0].start < place.end else None

    def library_function(self, name: str, like: Cursor) -> Cursor | None:
        """The library's function of that name with the parameters of `like`."""
        wanted = [each.get_canonical() for each in like.type.argument_types()]
        for each in self._library_by_name.get(name, ()):
            if [kind.get_canonical() for kind in each.type.argument_types()] == wanted:
                return each
        return None

    @cached_property
    def _library_by_name(self) -> dict[str, list[Cursor]]:
        by_name: dict[str, list[Cursor]] = {}
        for each in self.library_functions:
            by_name.setdefault(each.spelling, []).append(each)
        return by_name

    def function(self, declaration: Cursor) -> Function:
        """The function with its signature. `lower_pending` gives it its body."""
        key = declaration.canonical
        if key in self.functions:
            return self.functions[key]
        declaration = declaration.get_definition() or declaration
        place = self.sources.place(declaration)
        library = self.sources.is_library(declaration)
        function = self.functions[key] = Function(
            name=names.word_for(declaration),
            source_name=declaration.spelling,
            symbol="" if libclang.is_invalid(declaration) else declaration.mangled_name,
            place=place,
            returns=t.VOID,
            kernel=Kind.CUDAGLOBAL_ATTR in self.attributes(declaration),
            library=library,
            instantiated=declaration.specialized_template is not None,
        )
        scope = self.scopes[function] = Scope(self, function, place)
        if not library and not _is_lambda(declaration):
            function.layout = self.sources.layout(self.with_header(declaration), trailing=False)
        if function.kernel:
            _describe_kernel(function, declaration)
        try:
            self._sign(scope, function, declaration)
        except RefusalError as refusal:
            function.obstacles.append(self._explained(refusal, place).obstacle(place))
        else:
            self._pending[function] = declaration
        return function

    def callable(self, declaration: Cursor) -> Function:
        """As `function`, but refuses one whose signature could not be lowered."""
        function = self.function(declaration)
        if function.obstacles and not self.scopes[function].signed:
            cause = function.obstacles[0]
            raise RefusalError(cause.construct, cause.message, cause.help)
        return function

    def with_header(self, declaration: Cursor) -> Place:
        """The declaration's place, from its `template <...>` on."""
        place = self.sources.place(declaration)
        if (template := declaration.specialized_template) is not None:
            pattern = self.sources.place(template.get_definition() or template)
            if pattern.file == place.file and pattern.start <= place.start < pattern.end:
                return pattern
        return place

    def lower_pending(self) -> None:
        while self._pending:
            self.lower_now(next(iter(self._pending)))

    def lower_now(self, function: Function) -> None:
        if function in self._pending:
            try:
                self._define(self.scopes[function], function, self._pending.pop(function))
            except RefusalError as refusal:
                obstacle = self._explained(refusal, function.place).obstacle(function.place)
                function.obstacles.append(obstacle)
                function.temporaries.clear()

    def _explained(self, refusal: RefusalError, place: Place) -> RefusalError:
        """Clang's own error, if there is one, says more than what follows from it."""
        if (error := self.error_in(place)) is not None:
            refusal = unreadable(error[1])
            refusal.place = error[0]
        return refusal

    def _sign(self, scope: Scope, function: Function, declaration: Cursor) -> None:
        if libclang.is_invalid(declaration):
            raise unreadable(f"the declaration of `{declaration.spelling}` has an error")
        if declaration.type.is_function_variadic():
            raise RefusalError("a function with `...`")
        function.returns = self.types.of(declaration.result_type)
        if declaration.kind != Kind.FUNCTION_DECL and not declaration.is_static_method():
            owner = self.types.record(declaration.semantic_parent)
            changes = any(each.is_mutable_field() for each in self.types.shapes[owner].fields)
            kind = t.Pointer(owner, declaration.is_const_method() and not changes, reference=True)
            function.parameters.append(scope.introduce("self", kind, function.place))
        for parameter in declaration.get_arguments():
            variable = locals.local(scope, parameter)
            if any(
                each.name == variable.name for each in function.parameters if each in scope.declared
            ):
                scope.declared.remove(variable)  # The parameters of a pack share its name.
                scope.introduced.append(variable)
            function.parameters.append(variable)
        scope.signed = True

    def _define(self, scope: Scope, function: Function, declaration: Cursor) -> None:
        if self.error_in(function.place) is not None:
            raise unreadable("it has an error")
        if function.kernel and not host_names.can_spell_instance(declaration):
            raise RefusalError(
                function.source_name,
                f"`{function.source_name}` is used with a lambda or a local type, which has no name",
                "use a struct that is declared outside any function",
            )
        parts = children(declaration)
        if not parts or parts[-1].kind != Kind.COMPOUND_STMT:
            if function.library or declaration.is_definition() or function.instantiated:
                raise RefusalError(
                    function.source_name, f"`{function.source_name}` has no body to port"
                )
            return
        first: list[s.Statement] = []
        if declaration.kind != Kind.FUNCTION_DECL and not declaration.is_static_method():
            this = make.use(function.parameters[0], function.place)
            if _is_lambda(declaration):
                closures.enter(scope, make.deref(this))
            else:
                assert isinstance(this.type, t.Pointer)
                scope.this = replace(this, type=replace(this.type, reference=False))
            if declaration.kind == Kind.CONSTRUCTOR:
                written = self._initialisers(parts)
                first = locals.evaluated(objects.members(scope, make.deref(this), written))
        body = statements.block(scope, parts[-1])
        function.body = replace(body, statements=(*first, *body.statements))

    def _initialisers(self, parts: list[Cursor]) -> dict[object, Cursor]:
        """A constructor's initialisers, by field or by base."""
        written: dict[object, Cursor] = {}
        for before, part in zip(parts, parts[1:], strict=False):
            if not libclang.is_expression(part):
                continue
            if before.kind == Kind.MEMBER_REF:
                written[before.referenced] = part
            elif libclang.is_record(part.type):
                written[self.types.of(part.type)] = part
        return written


def _is_lambda(declaration: Cursor) -> bool:
    return bool(declaration.kind == Kind.CXX_METHOD) and (
        declaration.semantic_parent.spelling.startswith("(lambda")
    )


def _describe_kernel(function: Function, declaration: Cursor) -> None:
    arguments = host_names.template_arguments(declaration)
    function.host_name = host_names.qualified(declaration)
    if arguments is not None:
        function.host_name += f"<{', '.join(arguments)}>"
    kinds = declaration.type.get_canonical().argument_types()
    function.host_parameters = tuple(map(host_names.spelled, kinds))
    if bounds := _BOUNDS.search(libclang.printed(declaration)):
        function.max_threads = int(bounds[1])
