"""The mock's own errors and warnings, and the line of the user's code that they point at."""

from __future__ import annotations

import sys
import warnings
from types import FrameType

from ptxcore import PtxcoreError


class RecordingError(PtxcoreError):
    """A recording cannot be written, or cannot be read: it is missing, damaged or too new."""


class ReplayError(PtxcoreError):
    """The calls differ from the recorded ones. The message shows the first difference."""


class NotComputedWarning(UserWarning):
    """Memory was read that a kernel could have written, but the mock runs no kernels."""


class NotValidatedWarning(UserWarning):
    """PTX was loaded without all the checks, so a driver may still refuse it."""


def warn(warning: Warning) -> None:
    warnings.warn(warning, stacklevel=_users_frame()[1])


def users_line() -> str:
    frame, _ = _users_frame()
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def _users_frame() -> tuple[FrameType, int]:
    """The nearest frame outside ptxcore, and its `stacklevel` as our caller counts."""
    frame, level = sys._getframe(1), 1
    ours = ("ptxcore.", "ptxcore_mock.")
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(ours):
        frame, level = frame.f_back, level + 1
    return frame, level
