"""Executes PTX on the CPU."""

from __future__ import annotations

from ptxcore import hookimpl
from ptxcore.driver import BackendFactory


@hookimpl
def ptxcore_backends() -> list[BackendFactory]:
    return []
