"""The bug and fix pairs of tests/cases. Their labels are model-labelled."""

import subprocess
from pathlib import Path

import pytest

from ptxcore import Severity
from ptxcore.testing import findings
from ptxcore_correctness import ptxcore_rules

CASES = Path(__file__).parent.parent / "cases"
WARNINGS = [rule.id for rule in ptxcore_rules() if rule.severity is not Severity.ADVICE]


def builds():
    for bad in sorted(path for rule in WARNINGS for path in (CASES / rule).glob("*.bad.*")):
        if bad.suffix == ".ptx":
            yield pytest.param(bad, None, id=bad.name)
        else:
            for flag in ("-lineinfo", "-G"):
                yield pytest.param(bad, flag, id=bad.name + flag, marks=pytest.mark.toolkit)


def ptx_of(case, flag, folder):
    if flag is None:
        return case.read_text()
    output = folder / "case.ptx"
    subprocess.run(["nvcc", "-w", "-ptx", "-arch=sm_80", flag, case, "-o", output], check=True)
    return output.read_text()


@pytest.mark.parametrize(("bad", "flag"), list(builds()))
def test_the_fault_is_found_and_its_fix_is_clean(bad, flag, tmp_path):
    lines = enumerate(bad.read_text().splitlines(), 1)
    marked = {number for number, line in lines if "<- fault" in line}
    named = set()
    for finding in findings(bad.parent.name, ptx_of(bad, flag, tmp_path)):
        place = finding.location
        named |= (
            {s.line for s in place.source if s.path.endswith(bad.name)} if flag else {place.line}
        )
    assert named & marked

    good = ptx_of(bad.with_name(bad.name.replace(".bad.", ".good.")), flag, tmp_path)
    assert [finding for rule in WARNINGS for finding in findings(rule, good)] == []
