"""Works out the initial value of a module variable."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ptxcore_frontend.ir import expressions as e
from ptxcore_frontend.ir.program import Variable
from ptxcore_frontend.lowering import conversions as make
from ptxcore_frontend.lowering import objects
from ptxcore_frontend.lowering.libclang import Cursor
from ptxcore_frontend.lowering.refusal import RefusalError
from ptxcore_frontend.lowering.scope import Scope

if TYPE_CHECKING:
    from ptxcore_frontend.lowering.module import Module


def initial_value(module: Module, given: Cursor, variable: Variable) -> e.Expression:
    value = objects.initial(Scope(module, None, variable.place), given, variable.type)
    if make.has_effects(value):
        raise RefusalError("initialiser", "this initial value cannot be worked out when porting")
    return value
