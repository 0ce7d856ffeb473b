"""What a plugin needs to add a subcommand."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace


@dataclass(frozen=True, kw_only=True)
class Command:
    """`ptxcore NAME`. `run` returns the exit status, or raises PtxcoreError for status 2.

    `add_arguments` is called only when this command is chosen, or for shell completion.
    """

    name: str
    summary: str
    add_arguments: Callable[[ArgumentParser], None]
    run: Callable[[Namespace], int]
