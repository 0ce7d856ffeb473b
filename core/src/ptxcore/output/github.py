"""GitHub Actions workflow commands, which become annotations on a pull request."""

from __future__ import annotations

from pathlib import Path

from ptxcore.output import wording
from ptxcore.output.terminal import printable
from ptxcore.report import Report, ReportedFinding
from ptxcore.rules import Severity

_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.ADVICE: "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def render(report: Report) -> str:
    lines = [_annotation(file.path, finding) for file in report.files for finding in file.findings]
    lines += [_command("notice", text, title="ptxcore") for text in wording.notices(report)]
    lines += [_command("error", printable(str(f)), title="ptxcore") for f in report.failures]
    return "".join(lines)


def _annotation(path: str, finding: ReportedFinding) -> str:
    position = wording.annotated_position(path, finding.location)
    return _command(
        _LEVELS[finding.severity],
        "\n".join([printable(finding.message), *wording.details(path, finding)]),
        file=Path(wording.short_path(position.path)).as_posix(),
        line=str(position.line),
        col=str(position.column or 1),
        title=f"ptxcore ({finding.rule})",
    )


def _command(level: str, message: str, **properties: str) -> str:
    pairs = (f"{key}={printable(text).translate(_IN_PROPERTY)}" for key, text in properties.items())
    return f"::{level} {','.join(pairs)}::{message.translate(_IN_MESSAGE)}\n"
