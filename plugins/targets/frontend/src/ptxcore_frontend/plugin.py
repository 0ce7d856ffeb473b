"""The porting commands. Every run of ptxcore imports this file, so it only declares them."""

from __future__ import annotations

from ptxcore import Command, hookimpl
from ptxcore_frontend.porting import COMMANDS


@hookimpl
def ptxcore_commands() -> list[Command]:
    return [*COMMANDS]
