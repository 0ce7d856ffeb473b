"""What a module's `.target` says."""

from __future__ import annotations

import re

from ptxcore import Context
from ptxcore.ptx import Directive, Module, Version

_MACHINE = re.compile(r"(?:sm|compute)_(\d{1,9})[af]?")
# What ptxas 13.0 takes beyond the SM tables: targets that they omit, and versions before theirs.
_LEAST_VERSIONS = {
    "1.0": "sm_10 sm_11",
    "1.2": "sm_12 sm_13",
    "2.0": "sm_20 sm_21",
    "3.0": "sm_30",
    "3.1": "sm_35",
    "4.0": "sm_32",
    "4.1": "sm_37",
    "5.1": "sm_70",
    "6.2": "sm_82",
    "7.3": "sm_88",
}


def sm_name(target: str) -> str:
    """`.target` takes `compute_80` for `sm_80`."""
    return target.replace("compute_", "sm_", 1)


def target_number(module: Module) -> int | None:
    match = _MACHINE.fullmatch(module.target or "")
    return int(match[1]) if match else None


def least_version(target: str, context: Context) -> Version | None:
    """The oldest `.version` that ptxas takes with a target; None when there is no such target."""
    name = sm_name(target)
    for version, names in _LEAST_VERSIONS.items():
        if name in names.split():
            return Version.parse(version)
    architecture = context.architectures.get(name)
    return architecture.min_ptx if architecture else None


def target_options(module: Module) -> dict[str, Directive]:
    """Every word of the module's `.target` directives, with the last one that holds it."""
    return {
        str(word): directive
        for directive in module.directives
        if directive.name == "target"
        for word in directive.values
    }
