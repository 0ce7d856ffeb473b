"""Turns the values of `--target` into installed targets."""

from __future__ import annotations

from collections.abc import Sequence

from ptxcore import PtxcoreError
from ptxcore.porting import Target, targets


def chosen_targets(values: Sequence[str] | None) -> list[Target]:
    installed = targets()
    names = dict.fromkeys(name for value in values or ["all"] for name in value.split(","))
    for name in names:
        if name != "all" and name not in installed:
            known = ", ".join(installed) or "none"
            raise PtxcoreError(f"no installed plugin gives the target '{name}'; installed: {known}")
    if not installed:
        raise PtxcoreError("no installed plugin gives a porting target")
    return [installed[name] for name in (installed if "all" in names else names)]
