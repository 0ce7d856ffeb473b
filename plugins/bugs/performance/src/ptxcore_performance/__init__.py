"""What limits a kernel, and what it wastes."""

from __future__ import annotations

import importlib

from ptxcore import Command, Rule, SettingsTable, hookimpl
from ptxcore_performance.commands import COMMANDS, THRESHOLDS

_MODULES = (
    "uncoalesced_access",
    "bank_conflict",
    "scalar_loads",
)


@hookimpl
def ptxcore_commands() -> list[Command]:
    return COMMANDS


@hookimpl
def ptxcore_settings() -> list[SettingsTable[object]]:
    return [THRESHOLDS]


@hookimpl
def ptxcore_rules() -> list[Rule]:
    return [importlib.import_module(f"{__name__}.rules.{name}").RULE for name in _MODULES]
