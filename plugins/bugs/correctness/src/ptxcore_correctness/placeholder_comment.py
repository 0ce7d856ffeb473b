from __future__ import annotations

import re
from collections.abc import Iterator

from ptxcore import Context, Finding, Rule, Severity
from ptxcore.ptx import Module

_EXAMPLE = """\
.reg .b64 %out;
ld.param.u64 %out, [out];
// {}
st.global.u32 [%out], 0;
"""
RULE = Rule(
    "placeholder-comment",
    group="tidiness",
    severity=Severity.ADVICE,
    explanation="""\
A comment says that the code is unfinished.

A kernel with a part left out still loads and runs, and gives wrong results without a word. The
rule looks for notes such as TODO, FIXME, "not implemented", "omitted" and "placeholder". Finish
the code, then remove the comment.
""",
    bad=_EXAMPLE.format("TODO: store the real sum"),
    good=_EXAMPLE.format("The total starts at zero."),
)

# Only whole words of prose: compilers repeat file and symbol names in their comments.
_ADMISSION = re.compile(
    r"(?<![\w/\\.$%@-])"
    r"(?:todo|fixme|placeholder|omitted|unimplemented|not (?:yet )?implemented|for brevity"
    r"|for now|goes here|simplified version|in a real (?:implementation|kernel))"
    r"(?![\w/\\$-]|\.\w)",
    re.IGNORECASE,
)
_MACHINE_NOTES = (".globl", ".weak", "-- Begin function", "ptxcore:")


@RULE.on_module
def check(module: Module, context: Context) -> Iterator[Finding]:
    for comment in module.comments():
        found = _ADMISSION.search(comment.text)
        if found and not comment.text.startswith(_MACHINE_NOTES):
            yield Finding(comment, f'this comment says that code is unfinished: "{found[0]}"')
