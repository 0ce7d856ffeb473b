"""What limits a kernel, and what it wastes."""

from __future__ import annotations

import importlib

from ptxcore import Rule, hookimpl

_MODULES: tuple[str, ...] = ()


@hookimpl
def ptxcore_rules() -> list[Rule]:
    return [importlib.import_module(f"{__name__}.rules.{name}").RULE for name in _MODULES]
