"""What a trace rule sees: a launch, and the events of its execution."""

from ptxcore.trace.events import (
    Access,
    AsyncOperation,
    Barrier,
    Completion,
    End,
    Event,
    Fault,
    Fence,
    Phase,
    Signal,
    Site,
    Wait,
    WarpSync,
)
from ptxcore.trace.launch import WARP_SIZE, Batch, Launch, Observer, Region, Taint, Thread

__all__ = [
    "WARP_SIZE",
    "Access",
    "AsyncOperation",
    "Barrier",
    "Batch",
    "Completion",
    "End",
    "Event",
    "Fault",
    "Fence",
    "Launch",
    "Observer",
    "Phase",
    "Region",
    "Signal",
    "Site",
    "Taint",
    "Thread",
    "Wait",
    "WarpSync",
]
