"""The flags that describe a launch."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NoReturn

from ptxcore.errors import InputError, PtxcoreError

if TYPE_CHECKING:
    from ptxcore.specs import LaunchSpec


def add_launch_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("launch").add_argument
    shape = _reported("parse_shape")
    add("--grid", type=shape, metavar="X[,Y[,Z]]", help="blocks in the grid")
    add("--block", type=shape, metavar="X[,Y[,Z]]", help="threads in a block")
    add("--shared", type=_reported("parse_bytes"), metavar="BYTES", help="dynamic shared memory")
    add(
        "--arg",
        type=_reported("parse_spec"),
        action="append",
        metavar="SPEC",
        help="one for each parameter, in order: f32[1024] (zeros), f32[1024]=iota, =random or =1.5,"
        " i32:32, @data.npy, null, or a structure such as {f32[64],i32:64}",
    )
    add(
        "--symbol",
        type=_reported("parse_symbol"),
        action="append",
        metavar="NAME=SPEC",
        help="set a .global or .const variable",
    )


def launch_spec(arguments: argparse.Namespace) -> LaunchSpec:
    from ptxcore.specs import LaunchSpec

    return LaunchSpec(
        grid=arguments.grid,
        block=arguments.block,
        shared_bytes=arguments.shared,
        arguments=tuple(arguments.arg) if arguments.arg else None,
        symbols=tuple(arguments.symbol or ()),
    )


def given_launch(arguments: argparse.Namespace) -> LaunchSpec | None:
    """None when no launch flag was given."""
    parts = (arguments.grid, arguments.block, arguments.shared, arguments.arg, arguments.symbol)
    return None if all(part is None for part in parts) else launch_spec(arguments)


def parse_flags(words: Sequence[str], *others: str) -> argparse.Namespace:
    """Launch flags that come from no terminal, among `others` with a value. Raises PtxcoreError."""
    parser = _QuietParser(add_help=False, allow_abbrev=False)
    add_launch_options(parser)
    for flag in others:
        parser.add_argument(flag)
    return parser.parse_args(words)


class _QuietParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise PtxcoreError(message)


def _reported(parse: str) -> Callable[[str], object]:
    """argparse names the flag before the message, but only for its own kind of error."""

    def parsed(text: str) -> object:
        from ptxcore import specs  # a check with no launch starts sooner without it

        try:
            return getattr(specs, parse)(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    return parsed
