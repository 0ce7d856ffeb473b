"""Rules about what ptxas would reject."""

from __future__ import annotations

import importlib

from ptxcore import Rule, hookimpl

_MODULES = ("syntax",)


@hookimpl
def ptxcore_rules() -> list[Rule]:
    return [importlib.import_module(f"{__name__}.{name}").RULE for name in _MODULES]
