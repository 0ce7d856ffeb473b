from __future__ import annotations

from collections.abc import Iterator, Sequence

from ptxcore import Context, Finding, Note, Rule, Severity
from ptxcore.ptx import (
    Declaration,
    Function,
    Label,
    Located,
    Module,
    Operand,
    Symbol,
    Variable,
    Vector,
    names_in,
)
from ptxcore_validity.releases import unless_newer
from ptxcore_validity.symbols import aliases, all_functions, initial_values, nearest

RULE = Rule(
    "undeclared-symbol",
    group="validity",
    severity=Severity.ERROR,
    explanation="""\
A name is used where nothing declares it.

Everything but a label must be declared before its use, and a declaration ends with the block that
holds it. `%r<4>` declares `%r0` to `%r3`. A function that is declared but not defined in the module
must be `.extern`.

An unknown `%name` is only advice when the `.version` is newer than ptxcore knows, since it may be
a new special register.
""",
    bad="""\
.reg .b32 %r<2>;
mov.u32 %r2, 1;
""",
    good="""\
.reg .b32 %r<3>;
mov.u32 %r2, 1;
""",
)


_DIGITS = "0123456789"
_COMMON_SPECIAL_REGISTERS = "%tid %ntid %ctaid %nctaid %laneid %warpid %smid %clock %clock64"
_MOST_SUGGESTIONS = 20  # each one compares a name with all the others


@RULE.on_module
def check(module: Module, context: Context) -> Iterator[Finding]:
    outer = _by_name([*module.variables, *module.functions])
    suggestions = iter(range(_MOST_SUGGESTIONS))
    for function, uses in _unresolved(context):
        inner = _by_name(_declarations(function)) if function else {}
        for name, places in uses.items():
            yield _explained(name, places, inner, outer, module, suggestions)


@RULE.on_module
def check_definitions(module: Module, context: Context) -> Iterator[Finding]:
    if module.syntax_errors:
        return  # the definition may be in what did not parse
    settled = set(context.once(aliases))
    for function in context.once(all_functions):
        if function.body or function.definition or function.kind == "callprototype":
            continue
        if function.linkage != "extern" and function.name not in settled:
            message = f"`{function.name}` is declared but never defined"
            yield Finding(function, message, help="give it a body, or declare it `.extern`")
        settled.add(function.name)


def _unresolved(context: Context) -> Iterator[tuple[Function | None, dict[str, list[Located]]]]:
    module = context.module
    for function in (None, *module.functions):
        uses: dict[str, list[Located]] = {}
        for place, operand in _operands(function or module, context):
            for symbol in names_in(operand):
                if isinstance(symbol, Symbol) and symbol.declaration is None:
                    uses.setdefault(symbol.name, []).append(place)
        if uses:
            yield function, uses


def _operands(
    owner: Module | Function, context: Context
) -> Iterator[tuple[Located, Operand | None]]:
    if isinstance(owner, Function):
        if owner.intact:
            return
        for instruction in owner.instructions:
            for operand in (instruction.guard, *instruction.operands):
                yield instruction, operand
        for listing in owner.target_lists:
            yield listing, Vector(listing.targets)
    for variable in owner.variables:
        for value in context.once(initial_values).get(variable, ()):
            yield variable, value


def _declarations(function: Function) -> list[Declaration]:
    return [
        *function.returns,
        *function.parameters,
        *function.variables,
        *function.labels,
        *function.target_lists,
        *function.prototypes,
    ]


def _by_name(declarations: Sequence[Declaration]) -> dict[str, Declaration]:
    """The first declaration of each name. That of a range is its stem and `<`."""
    return {
        found.name + "<" * (isinstance(found, Variable) and found.count is not None): found
        for found in reversed(declarations)
    }


def _explained(
    name: str,
    places: list[Located],
    inner: dict[str, Declaration],
    outer: dict[str, Declaration],
    module: Module,
    suggestions: Iterator[int],
) -> Finding:
    at, stem = places[0], name.rstrip(_DIGITS)
    index = int(name[len(stem) :]) if 0 < len(name) - len(stem) <= 20 else None
    message = f"`{name}` is not declared"
    if (others := len(set(places)) - 1) > 0:
        message += f" (used in {others + 1} statements)"
    declaration = inner.get(name) or outer.get(name)
    series = inner.get(f"{stem}<") or outer.get(f"{stem}<")
    if not declaration and isinstance(series, Variable) and index is not None:
        count = series.count or 0
        if index >= count:
            extent = f"ends at `{stem}{count - 1}`" if count else "is empty"
            note = Note(series, f"`{stem}<{count}>` {extent}")
            return Finding(at, message, help=f"declare `{stem}<{index + 1}>`", related=[note])
        declaration = series
    if declaration:
        if declaration.start > at.start and not isinstance(declaration, Label):
            advice, where = "move the declaration before its first use", "declared later, here"
        else:
            advice, where = "move it to a block that holds the use", "declared in another block"
        return Finding(at, message, help=advice, related=[Note(declaration, where)])
    guess = None
    if next(suggestions, None) is not None:
        known = [key.replace("<", name[len(stem) :] or "0") for key in (*inner, *outer)]
        guess = nearest(name, [*known, *_COMMON_SPECIAL_REGISTERS.split()])
    severity = unless_newer(module) if name.startswith("%") else None
    return Finding(at, message, help=guess or "declare it before its first use", severity=severity)
