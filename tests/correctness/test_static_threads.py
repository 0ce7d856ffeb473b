"""The static checks about threads and indices, called with no trace."""

import pytest

from ptxcore import Context, architectures, parse
from ptxcore_correctness import ptxcore_rules

RULES = {rule.id: rule for rule in ptxcore_rules()}
MODULE = """.version 8.0 .target {} .address_size 64
.visible .entry kernel(.param .u64 out, .param .u32 count) {{
.reg .b32 t, n, x; .reg .b64 o; .reg .pred p;
ld.param.u64 o, [out]; ld.param.u32 n, [count]; mov.u32 t, %tid.x; {} }}"""
SKIP = "setp.ge.u32 p, t, {}; @p bra L; {}; L: {};"
BAR, SHUFFLE = "bar.sync 0", "shfl.sync.bfly.b32 x, t, 1, 31, {}"
STORE = "mad.wide.s32 o, x, 4, o; st.global.u32 [o], t;"
ROW = f"mov.u32 x, %ctaid.x; {{}} mul.lo.s32 x, x, n; {{}} {STORE}"
GRID = f"mov.u32 x, %ctaid.x; mad.lo.s32 x, x, 256, t; {{}} {STORE}"


def count(rule, body, target="sm_80", arch=None):
    module = parse(MODULE.format(target, body))
    known = architectures()
    context = Context(module, architectures=known, arch=known.get(arch))
    return sum(
        len(list(check(module.kernels[0], context))) for check in RULES[rule].function_checks
    )


@pytest.mark.parametrize(
    ("rule", "body", "expected"),
    [
        ("divergent-barrier", SKIP.format(16, BAR, BAR), 1),
        ("divergent-barrier", SKIP.format(128, BAR, BAR), 0),
        ("divergent-barrier", SKIP.format("n", BAR, BAR), 0),
        ("divergent-barrier", SKIP.format(16, f"{BAR}; {BAR}", "ret"), 0),
        ("divergent-barrier", SKIP.format(16, "barrier.sync 0", BAR), 0),
        ("divergent-barrier", SKIP.format(16, "bar.sync 1, 32", BAR), 0),
        ("warp-sync", SKIP.format(8, SHUFFLE.format(-1), BAR), 1),
        ("warp-sync", SKIP.format(8, SHUFFLE.format(255), BAR), 0),
        ("warp-sync", SKIP.format(32, SHUFFLE.format(-1), BAR), 0),
        ("warp-sync", SKIP.format(8, f"{SHUFFLE.format(-1)}; {BAR}", "ret"), 0),
        ("exit-before-barrier", SKIP.format("n", BAR, "ret"), 1),
        ("exit-before-barrier", SKIP.format("n", BAR, "trap"), 0),
        ("exit-before-barrier", f"setp.eq.u32 p, n, 0; @p ret; {BAR};", 0),
        ("index-overflow", ROW.format("", ""), 1),
        ("index-overflow", ROW.format("and.b32 x, x, 7;", ""), 0),
        ("index-overflow", ROW.format("", "setp.ge.s32 p, x, n; @p ret;"), 0),
        ("missing-bounds-check", GRID.format(""), 1),
        ("missing-bounds-check", GRID.format("setp.eq.s32 p, n, 0; @p ret;"), 1),
        ("missing-bounds-check", GRID.format("setp.ge.s32 p, x, n; @p ret;"), 0),
        ("missing-bounds-check", GRID.format("min.s32 x, x, n;"), 0),
    ],
)
def test_snippet(rule, body, expected):
    assert count(rule, body) == expected


@pytest.mark.parametrize(
    ("target", "arch", "expected"),
    [("sm_60", None, 1), ("sm_70", None, 0), ("sm_60", "sm_80", 0), ("sm_70", "sm_60", 1)],
)
def test_an_early_exit_is_a_warning_where_it_can_hang(target, arch, expected):
    assert count("divergent-barrier", SKIP.format("n", BAR, "ret"), target, arch) == expected
