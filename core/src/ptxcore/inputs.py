"""What a plugin needs to turn other files into PTX."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class KnownLaunch:
    """What an input knows of how a kernel is launched. `origin` says where that is written."""

    kernel: str
    origin: str
    block: tuple[int, int, int] | None = None
    dynamic_shared_bytes: int | None = None


@dataclass(frozen=True, kw_only=True)
class Input:
    """One PTX module. `name` is its path in reports; with no `ptx`, that file holds the PTX.

    `depends_on` lists every file that decided the PTX, and any folder where a new file would.
    The reader is not asked again until one of them, the request or the environment changes.
    Left empty, it is asked every time.
    """

    name: str
    ptx: bytes | None = field(default=None, repr=False)
    launches: Sequence[KnownLaunch] = ()
    depends_on: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class InputRequest:
    """A regular file that the user named. ptxcore makes these; plugins do so only in tests.

    `arch` is the GPU asked about. `options` holds the values given for each plugin option, in
    order, under its last flag; one that was not given is absent.
    """

    path: str
    arch: str | None = None
    options: Mapping[str, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Option:
    """A flag that takes a value and may be repeated, such as `flags=("-I", "--include-path")`."""

    flags: Sequence[str]
    metavar: str
    help: str


@dataclass(frozen=True, kw_only=True)
class InputReader:
    """Gives the modules in the files that it `claims`. `read` raises InputError if it cannot.

    `claims` is asked about every file, so it must be quick.
    """

    name: str
    claims: Callable[[InputRequest], bool]
    read: Callable[[InputRequest], Iterable[Input]]
    options: Sequence[Option] = ()
