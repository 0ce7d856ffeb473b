"""What several rules ask about declarations. What takes a context is meant for `once`."""

from __future__ import annotations

from collections.abc import Iterable

from ptxcore import Context
from ptxcore.ptx import Function, Instruction, Integer, Module, Operand, Variable, Vector

OPAQUE_TYPES = frozenset({"texref", "samplerref", "surfref"})
_LONGEST_COMPARED_NAME = 200  # comparing two names costs the product of their lengths


def all_functions(context: Context) -> list[Function]:
    """Definitions, declarations and call prototypes of every scope, in text order."""
    functions = context.module.functions
    return [found for function in functions for found in (function, *function.prototypes)]


def all_variables(context: Context) -> list[Variable]:
    """The variables of every scope, without the parameters in functions' heads."""
    owners: list[Module | Function] = [context.module, *context.module.functions]
    return [variable for owner in owners for variable in owner.variables]


def whole_heads(context: Context) -> set[Function]:
    """The functions whose head was read to its end, so that their signature is known."""
    broken = {
        function
        for problem in context.module.syntax_errors
        if (function := context.module.function_at(problem.start))
        and function.body
        and problem.start <= function.body.start
    }
    return {
        function
        for function in context.once(all_functions)
        if function.intact or (function.body and function not in broken)
    }


def calls(context: Context) -> list[tuple[Function, Instruction]]:
    """Each call whose operands were read, with the function that makes it."""
    return [
        (function, instruction)
        for function in context.module.functions
        for instruction in function.instructions
        if instruction.opcode.name == "call" and not instruction.malformed
    ]


def aliases(context: Context) -> dict[str, str]:
    """The function that each `.alias` stands for."""
    return {
        str(directive.values[0]): str(directive.values[-1])
        for directive in context.module.directives
        if directive.name == "alias" and directive.values
    }


def initial_values(context: Context) -> dict[Variable, list[Operand]]:
    """The values within each initializer's braces.

    Tables hold millions of numbers, so the first of a list of integers stands for them all.
    """

    def values(initializer: Operand) -> list[Operand]:
        if not isinstance(initializer, Vector):
            return [initializer]
        if set(map(type, initializer.elements)) == {Integer}:
            return [initializer.elements[0]]
        return [value for element in initializer.elements for value in values(element)]

    variables = context.once(all_variables)
    return {found: values(found.initializer) for found in variables if found.initializer}


def is_unsized(variable: Variable) -> bool:
    """ptxas reads `[0]` as `[]`."""
    return bool(variable.dimensions) and not variable.dimensions[0]


def effective_alignment(variable: Variable) -> int:
    """ptxas raises an `.align` that is below the element's size."""
    return max(variable.alignment or 1, variable.element_bytes)


def spelling(variable: Variable) -> str:
    """A variable's type, such as `.b8[16]`."""
    vector = f".v{variable.vector}" if variable.vector > 1 else ""
    return f"{vector}.{variable.type}" + "".join(f"[{n or ''}]" for n in variable.dimensions)


def signature_difference(one: Function, other: Function) -> str | None:
    """How the first function's results or parameters differ from the second's, if they do."""
    for noun, ours, theirs in (
        ("result", one.returns, other.returns),
        ("parameter", one.parameters, other.parameters),
    ):
        if len(ours) != len(theirs):
            return f"the number of {noun}s is {len(ours)}, not {len(theirs)}"
        for position, pair in enumerate(zip(ours, theirs, strict=True), 1):
            found, wanted = (
                f".{v.space} .align {effective_alignment(v)} {spelling(v)}" for v in pair
            )
            if found != wanted:
                return f"{noun} {position} is `{found}`, not `{wanted}`"
    return None


def nearest(name: str, candidates: Iterable[str]) -> str | None:
    """Help that names the likeliest intended spelling."""
    if len(name) > _LONGEST_COMPARED_NAME:
        return None
    import difflib  # only files with a mistake pay for it

    alike = (other for other in candidates if abs(len(other) - len(name)) <= 5 and other != name)
    close = difflib.get_close_matches(name, list(alike), n=1, cutoff=0.7)
    return f"did you mean `{close[0]}`?" if close else None
