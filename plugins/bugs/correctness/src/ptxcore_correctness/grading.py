"""How far a fault in a trace can be trusted."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ptxcore import Severity
from ptxcore.trace import Fault, Launch, Taint

if TYPE_CHECKING:
    from ptxcore_correctness.races.detector import Race


def severity(launch: Launch, taint: int) -> Severity | None:
    return None if taint & Taint.UNMODELLED else Severity.ERROR


def fault_severity(launch: Launch, fault: Fault) -> Severity | None:
    return severity(launch, fault.taint | fault.path_taint)


def race_severity(launch: Launch, race: Race) -> Severity | None:
    return severity(launch, 0)
