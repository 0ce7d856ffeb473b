"""What a compiler's log holds: messages, and the resources of each function."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Level = Literal["fatal", "error", "warning", "info"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Diagnostic:
    """One message. `kernel`, `file` and `line` are None where the log does not give them."""

    severity: Level
    message: str
    kernel: str | None = None
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Resources:
    """What one function uses. A figure that the log leaves out is None, not zero.

    `name` is None if the log was cut before the line that names the function. `linked` marks
    a linker's figures, which count the functions called too.
    """

    name: str | None
    arch: str | None = None
    is_kernel: bool = False
    linked: bool = False
    registers: int | None = None
    barriers: int | None = None
    shared_bytes: int | None = None
    constant_banks: Mapping[int, int] = field(default_factory=dict)
    local_bytes: int | None = None
    stack_bytes: int | None = None
    cumulative_stack_bytes: int | None = None
    spill_store_bytes: int | None = None
    spill_load_bytes: int | None = None

    @property
    def constant_bytes(self) -> int | None:
        """Constant memory over all banks; bank 0 holds the parameters."""
        return sum(self.constant_banks.values()) if self.constant_banks else None
