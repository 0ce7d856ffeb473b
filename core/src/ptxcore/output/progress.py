"""A progress bar on standard error, for a person who has to wait."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

# A quicker run never imports rich.
DELAY_SECONDS = 0.3


@contextlib.contextmanager
def progress(total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each amount of work that is done."""
    wanted = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    due = time.monotonic() + DELAY_SECONDS
    bar: Progress | None = None
    done = 0

    def advance(amount: int) -> None:
        nonlocal bar, done
        done += amount
        if bar:
            bar.update(bar.task_ids[0], completed=done)
        elif wanted and done < total and time.monotonic() >= due:
            bar = _new_bar()
            bar.add_task("Checking", total=total, completed=done)
            bar.start()

    try:
        yield advance
    finally:
        if bar:
            bar.stop()


def _new_bar() -> Progress:
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
