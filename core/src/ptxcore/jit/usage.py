"""Gathers resource figures, which are spread over lines that mostly name no function."""

import re
from typing import Any

from ptxcore.jit.entries import Resources
from ptxcore.jit.lines import STACK_FRAME, Line

_COMPILING = re.compile(r"Compiling entry function '([^']++)' for '([^']++)'")
_PROPERTIES = re.compile(r"Function properties for '?([^'\s]++)")
_USED = re.compile(r"(?:'([^']++)' )?[Uu]sed (?=\d++ registers)")
_MODULE = re.compile(r"(\d{1,18}) bytes gmem")
_PROGRESS = re.compile(r"Compile time = |Processing \S++$")
_TARGET = re.compile(r" \(target: (\w++)\)$")
# Old releases write sums, as in "16+16 bytes smem".
_FIGURE = re.compile(r" ?(?:used )?(\d{1,18})(?:\+(\d{1,18}))? (?:bytes )?(.++)")
_BANK = re.compile(r"cmem\[(\d{1,9})\]")
_FIELDS = {
    "registers": "registers",
    "barriers": "barriers",
    "smem": "shared_bytes",
    "lmem": "local_bytes",
    "stack frame": "stack_bytes",
    "stack": "cumulative_stack_bytes",
    "cumulative stack size": "cumulative_stack_bytes",
    "spill stores": "spill_store_bytes",
    "spill loads": "spill_load_bytes",
}


class Usage:
    """Reads a log's lines in order and keeps the figures."""

    def __init__(self) -> None:
        self.global_bytes: int | None = None
        self.constant_banks: dict[int, int] = {}
        self._entries: list[dict[str, Any]] = []
        self._function: dict[str, Any] | None = None  # awaits its stack frame line
        self._kernel: dict[str, Any] | None = None  # awaits its "Used" line

    def resources(self) -> tuple[Resources, ...]:
        """An entry for each function seen so far."""
        return tuple(Resources(**entry) for entry in self._entries)

    def take(self, line: Line) -> bool:
        """Keep the line's figures. False if it is a message, not figures or progress."""
        if line.level != "info" or line.line is not None:
            return False
        text, arch = line.text, None
        if target := _TARGET.search(text):
            text, arch = text[: target.start()], target[1]
        if found := _COMPILING.match(text):
            self._kernel = self._start(found[1], arch=found[2], is_kernel=True)
        elif found := _PROPERTIES.match(text):
            if self._kernel and self._kernel["name"] == found[1]:
                self._function = self._kernel
            else:
                self._function = self._start(found[1], arch=arch)
        elif STACK_FRAME.match(text):
            self._function = self._function or self._start(None)
            self._function.update(_figures(text))
        elif found := _USED.match(text):
            entry = self._kernel or self._function
            if entry is None or found[1] not in (None, entry["name"]):
                entry = self._start(found[1])
            entry.update(_figures(text[found.end() :]), is_kernel=True)
            entry["linked"] = line.tool == "nvlink"
            self._kernel = self._function = None
        elif found := _MODULE.match(text):
            self.global_bytes = int(found[1])
            self.constant_banks = _figures(text).get("constant_banks", {})
        else:
            return bool(_PROGRESS.match(text))
        return True

    def _start(self, name: str | None, **known: object) -> dict[str, Any]:
        self._entries.append({"name": name, **known})
        return self._entries[-1]


def _figures(text: str) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    for part in text.split(","):
        if found := _FIGURE.match(part):
            amount = int(found[1]) + int(found[2] or 0)
            if bank := _BANK.match(found[3]):
                figures.setdefault("constant_banks", {})[int(bank[1])] = amount
            elif name := _FIELDS.get(found[3]):
                figures[name] = amount
    return figures
