"""Picks the compilers' lines out of a build log and splits each into its parts.

Every pattern is anchored, starts with a literal or repeats a bounded number of times, so the
cost of a line is linear in its length.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple, cast

from ptxcore.jit.entries import Diagnostic, Level

_LEVEL = r"(?P<level>fatal|error|warning|info)"
_NUMBER = r"(?P<line>\d{1,18})"
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,32}[mK]")
# What build tools put in front: a CI time stamp, Docker's step and time, MSBuild's project
# number, and MSBuild's name for a tool whose line it took for an error.
_WRAPPER = re.compile(
    r"\ufeff?(?:\d{4}-\d\d-\d\dT[\d:.]{8,20}Z )?(?:#\d{1,9} [\d.]{1,12} )?"
    r"\s*+(?:\d{1,9}(?::\d{1,9})?>)?\s*+(?:CUDACOMPILE ?: )?"
)
# MSBuild ends an error or a warning with its project's path.
_PROJECT = re.compile(r" \[[^\[\]]{1,1024}\.vcxproj\]$")
# A log printed as a Python or JSON string is one line, with its line ends spelled out.
_QUOTED = re.compile(r"\\n(?:ptxas|nvlink) ")
_ESCAPE = re.compile(r"\\([nr\\'\"])")
_SPLIT_DRIVE = re.compile(r"^([A-Za-z]) : (?=[/\\])")  # MSBuild's spelling of `C:/`
_TOOL = re.compile(
    r"(?<![\w.-])(?P<tool>ptxas|nvlink|nvrtc|nvcc|fatbinary)(?:-[\w.]{1,20}?)?(?:\.exe)?[ :]"
)
_PLAIN = re.compile(rf" *+(?:: )?{_LEVEL} *+:")
_CONTINUED = re.compile(r" *+\. ")
_LOCATED = re.compile(rf", line {_NUMBER}; {_LEVEL} *+:")
_NAMED = re.compile(rf"'(?P<kernel>[^']++)', line {_NUMBER}; {_LEVEL} *+:")
# nvJitLink's link stage prints no tool name. The padding tells it from rustc's or pip's "error:".
_LINKER = re.compile(rf"{_LEVEL} ++:")
_LINKER_STATUS = re.compile(r"ERROR (?:NVJITLINK_\w++|\d{1,2}): ")
_FRONT_END = re.compile(
    rf"\({_NUMBER}\) ?: (?P<level>catastrophic error|internal error|error|warning|remark)"
    r"(?: #\d{1,9}(?:-D)?)? ?: "
)
_PREPROCESSOR = re.compile(rf":{_NUMBER}(?::\d{{1,9}})?: (?P<level>fatal error|error|warning): ")
_CUDA_SOURCES = (".cu", ".cuh")
_HOST_SOURCES = (".c", ".cc", ".cpp", ".cxx")
STACK_FRAME = re.compile(r"\d{1,18} bytes stack frame")
_LEVELS = {
    "catastrophic error": "fatal",
    "internal error": "fatal",
    "fatal error": "fatal",
    "remark": "info",
}
_KERNEL = re.compile(
    r"(?:[Ee]ntry function|(?<!extern )function|register limit \d{1,9} for) '([\w$%.]++)'"
    r"|for entry (?!function)([\w$%]++)"
)
_LINE_IN_MESSAGE = re.compile(r"(?:encountered on|in around) line (\d{1,18})")


class Line(NamedTuple):
    """A line of one of NVIDIA's compilers."""

    tool: str
    level: str
    text: str
    file: str | None = None
    line: int | None = None
    kernel: str | None = None

    def diagnostic(self) -> Diagnostic:
        """The line as a message, with the kernel and line number that its wording names."""
        kernel, line = self.kernel, self.line
        if self.tool != "front end":
            if kernel is None and (named := _KERNEL.search(self.text)):
                kernel = named[1] or named[2]
            if line is None and (numbered := _LINE_IN_MESSAGE.search(self.text)):
                line = int(numbered[1])
        severity = cast("Level", _LEVELS.get(self.level, self.level))
        return Diagnostic(
            severity=severity, message=self.text, kernel=kernel, file=self.file, line=line
        )


def read_lines(log: str) -> Iterator[Line]:
    """The lines of `log` that NVIDIA's compilers wrote."""
    for raw in _split(log):
        text = _PROJECT.sub("", _WRAPPER.sub("", raw, count=1).rstrip())
        if text and (line := _of_tool(text) or _of_linker(text) or _of_source(text)):
            yield line


def _split(log: str) -> Iterator[str]:
    log = log.replace("\xa0", " ")  # a log copied from a web page has these
    for raw in re.split(r"[\r\n\0]", _COLOUR.sub("", log)):
        if _QUOTED.search(raw):
            yield from _ESCAPE.sub(lambda m: "\n" if m[1] in "nr" else m[1], raw).split("\n")
        else:
            yield raw


def _of_tool(text: str) -> Line | None:
    if STACK_FRAME.match(text):
        return Line("ptxas", "info", text)
    if not (start := _TOOL.search(text)):
        return None
    tool, rest = start["tool"], text[start.end() :]
    if plain := _PLAIN.match(rest):
        message = rest[plain.end() :].strip()
        if named := _NAMED.match(message):
            message = message[named.end() :].strip()
            return Line(tool, named["level"], message, None, int(named["line"]), named["kernel"])
        return Line(tool, plain["level"], message)
    if continued := _CONTINUED.match(rest):
        return Line(tool, "info", rest[continued.end() :].strip())
    if located := _LOCATED.search(rest):
        file = _SPLIT_DRIVE.sub(r"\1:", rest[: located.start()].removeprefix(": ").strip())
        message = rest[located.end() :].strip()
        on_disk = None if file == "application ptx input" else file
        return Line(tool, located["level"], message, on_disk, int(located["line"]))
    return None


def _of_linker(text: str) -> Line | None:
    if plain := _LINKER.match(text):
        return Line("nvlink", plain["level"], text[plain.end() :].strip())
    if _LINKER_STATUS.match(text):
        return Line("nvlink", "error", text.removeprefix("ERROR "))
    return None


def _of_source(text: str) -> Line | None:
    """A message about CUDA C++: nvcc's and NVRTC's own, or the host preprocessor's."""
    if found := _FRONT_END.search(text):
        ours = not text[: found.start()].lower().endswith(_HOST_SOURCES) or "#" in found[0]
    elif found := _PREPROCESSOR.search(text):
        ours = text[: found.start()].lower().endswith(_CUDA_SOURCES)
    if not (found and ours):
        return None
    file, message = text[: found.start()], text[found.end() :]
    return Line("front end", found["level"], message, file, int(found["line"]))
