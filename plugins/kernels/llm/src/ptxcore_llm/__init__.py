"""Kernels of language models, generated at a model's dimensions."""

from collections.abc import Iterable

from ptxcore import Command, hookimpl

__all__: list[str] = []


@hookimpl
def ptxcore_commands() -> Iterable[Command]:
    """Give `ptxcore kernels`."""
    return []
