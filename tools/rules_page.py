"""Write docs/rules.md from the installed rules."""

import itertools
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PAGE = Path(__file__).parent.parent / "docs" / "rules.md"
INTRODUCTION = """\
<!-- Written by tools/rules_page.py. Edit the rules, not this page. -->

# Rules

`ptxcore rules` lists the installed rules, and `ptxcore rules RULE` explains one. An error is
certain, a warning is likely, and advice never changes the exit status. An example with no
`.version` shows only the statements of a kernel.
"""


def page() -> str:
    command = [sys.executable, "-m", "ptxcore", "rules", "--json"]
    rules = json.loads(subprocess.check_output(command))["rules"]
    return "\n".join([INTRODUCTION, *index(rules), *sections(rules)]) + "\n"


def index(rules: list[dict[str, Any]]) -> Iterator[str]:
    yield "| Rule | Group | Severity | Summary |"
    yield "| --- | --- | --- | --- |"
    for rule in rules:
        link, summary = f"[{rule['id']}](#{rule['id']})", rule["summary"].replace("|", r"\|")
        yield f"| {link} | {rule['group']} | {rule['severity']} | {summary} |"


def sections(rules: list[dict[str, Any]]) -> Iterator[str]:
    for group, members in itertools.groupby(rules, key=lambda rule: rule["group"]):
        yield f"\n## {group.capitalize()}"
        for rule in members:
            yield f"\n### {rule['id']}\n\n{rule['explanation']}"
            if rule["opt_in"]:
                yield "\nThis rule runs only under `--strict` or when selected by its id."
            if rule["mandatory"]:
                yield "\nThis rule cannot be switched off."
            for kind in ("bad", "good"):
                if rule[kind]:
                    yield f"\n{kind.capitalize()}:\n\n```ptx\n{rule[kind]}\n```"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
