"""Names for what the analyses add to a program."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain, count

from ptxcore_frontend.ir.program import Function, Program
from ptxcore_frontend.ir.statements import Declare
from ptxcore_frontend.ir.walk import walk


class Names:
    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)

    def fresh(self, wanted: str) -> str:
        candidates = chain([wanted], (f"{wanted}_{number}" for number in count(2)))
        name = next(each for each in candidates if each not in self._taken)
        self._taken.add(name)
        return name


def module_names(program: Program) -> set[str]:
    lists = program.functions, program.records, program.variables, program.constants
    return {each.name for items in lists for each in items} | {a.name for a in program.aliases}


def local_names(function: Function) -> set[str]:
    nodes = walk(function.body) if function.body else ()
    declared = [node.variable for node in nodes if isinstance(node, Declare)]
    return {each.name for each in (*function.parameters, *function.temporaries, *declared)}
