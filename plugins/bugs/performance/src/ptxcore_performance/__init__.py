"""What limits a kernel, and what it wastes."""

from __future__ import annotations

import importlib

from ptxcore import Command, Rule, SettingsTable, hookimpl
from ptxcore_performance.commands import COMMANDS, THRESHOLDS

_MODULES = (
    "bank_conflict",
    "double_promotion",
    "local_memory",
    "low_occupancy",
    "many_virtual_registers",
    "predicate_pressure",
    "register_pressure",
    "scalar_loads",
    "uncoalesced_access",
    "wide_shared_address",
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
