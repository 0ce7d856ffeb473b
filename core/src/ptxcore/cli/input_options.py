"""The flags that input readers add to a command that takes inputs."""

from __future__ import annotations

import argparse

from ptxcore.errors import PtxcoreError
from ptxcore.plugins import Plugins

# Keeps a plugin's flag from overwriting one of the command's own values.
_PREFIX = "input:"


def add_input_options(parser: argparse.ArgumentParser, plugins: Plugins) -> None:
    group = parser.add_argument_group("inputs other than PTX")
    options = {
        tuple(option.flags): (reader, option)
        for reader in plugins.readers.values()
        for option in reader.options
    }
    for flags, (reader, option) in options.items():
        try:
            group.add_argument(
                *flags,
                action="append",
                dest=_PREFIX + flags[-1],
                metavar=option.metavar,
                help=option.help.replace("%", "%%"),
            )
        except (argparse.ArgumentError, ValueError) as error:
            raise PtxcoreError(f"input reader '{reader.name}' has a bad option: {error}") from error


def input_options(arguments: argparse.Namespace) -> dict[str, list[str]]:
    return {
        key.removeprefix(_PREFIX): values
        for key, values in vars(arguments).items()
        if key.startswith(_PREFIX) and values
    }
