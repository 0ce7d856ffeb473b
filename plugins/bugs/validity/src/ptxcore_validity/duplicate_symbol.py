from __future__ import annotations

from collections.abc import Iterator

from ptxcore import Context, Finding, Note, Rule, Severity
from ptxcore.ptx import Declaration, Directive, Function, Module, Variable
from ptxcore_validity.symbols import (
    all_functions,
    is_unsized,
    signature_difference,
    spelling,
    whole_heads,
)

RULE = Rule(
    "duplicate-symbol",
    group="validity",
    severity=Severity.ERROR,
    explanation="""\
A name is declared twice in one scope, or its declarations disagree.

Rename one, or open a block: a name in `{ }` may hide an outer one. A function may be declared
before it is defined, with the same linkage, parameters and results. An `.extern` variable may be
repeated, with the same type. Each `.file` needs a number of its own.
""",
    bad="""\
.reg .b32 %r<4>;
.reg .f32 %r1;
""",
    good="""\
.reg .b32 %r<4>;
.reg .f32 %f1;
""",
)


@RULE.on_module
def check(module: Module, context: Context) -> Iterator[Finding]:
    defined: dict[str, Variable] = {}
    for later, earlier in module.redeclarations:
        if isinstance(later, Function) and isinstance(earlier, Function):
            if "callprototype" in (later.kind, earlier.kind):
                yield _duplicate(later, earlier)
        elif (
            isinstance(later, Variable)
            and isinstance(earlier, Variable)
            and "extern" in (later.linkage, earlier.linkage)
        ):
            if earlier.linkage != "extern":
                defined.setdefault(earlier.name, earlier)
            if later.linkage != "extern" and later.name in defined:
                yield _duplicate(later, defined[later.name])
            elif difference := _variable_difference(later, earlier):
                yield _disagreement(later, earlier, difference)
        else:
            yield _duplicate(later, earlier)


@RULE.on_module
def check_functions(module: Module, context: Context) -> Iterator[Finding]:
    # All functions share one table, also those that are declared within a body.
    firsts: dict[str, Function] = {}
    defined: dict[str, Function] = {}
    whole = context.once(whole_heads)
    for function in context.once(all_functions):
        if function.kind == "callprototype" or function not in whole:
            continue
        first = firsts.setdefault(function.name, function)
        if definition := defined.get(function.name):
            yield _duplicate(function, definition)
        elif first is not function and (difference := _function_difference(function, first)):
            yield _disagreement(function, first, difference)
        if function.body:
            defined.setdefault(function.name, function)


@RULE.on_module
def check_files(module: Module, context: Context) -> Iterator[Finding]:
    firsts: dict[int | str, Directive] = {}
    for directive in module.directives:
        if directive.name == "file":
            first = firsts.setdefault(number := directive.values[0], directive)
            if first is not directive:
                yield Finding(
                    directive,
                    f"`.file {number}` is already declared",
                    help="give each file its own number",
                    related=[Note(first, "first declared here")],
                )


def _variable_difference(later: Variable, earlier: Variable) -> str | None:
    skipped = int(is_unsized(later) or is_unsized(earlier))
    one, other = (
        (v.type, v.vector, len(v.dimensions), v.dimensions[skipped:]) for v in (later, earlier)
    )
    if one != other:
        return f"it is `{spelling(later)}`, not `{spelling(earlier)}`"
    if later.linkage is None:
        return "the definition of an `.extern` variable must be `.visible`, `.weak` or `.common`"
    return None


def _function_difference(later: Function, first: Function) -> str | None:
    if later.kind != first.kind:
        return f"it is `.{later.kind}`, not `.{first.kind}`"
    if first.linkage == "extern" and later.linkage != "extern":
        return "an `.extern` function cannot be defined in the same module"
    if later.linkage not in (None, first.linkage):
        return f"only this one is `.{later.linkage}`"
    if bool(later.directive("noreturn")) != bool(first.directive("noreturn")):
        return "only one of them is `.noreturn`"
    return signature_difference(later, first)


def _duplicate(later: Declaration, earlier: Declaration) -> Finding:
    # Of a range and one of its members, the member is the name that they share.
    name = max(later.name, earlier.name, key=len)
    return Finding(
        later,
        f"`{name}` is already declared",
        help="rename or remove one of them",
        related=[Note(earlier, "first declared here")],
    )


def _disagreement(later: Declaration, earlier: Declaration, difference: str) -> Finding:
    return Finding(
        later,
        f"`{later.name}` does not match its earlier declaration: {difference}",
        help="make the two agree",
        related=[Note(earlier, "declared here")],
    )
