"""The bug and fix pairs of tests/cases. Their labels are model-labelled."""

import functools
import json
import re
import shlex
from pathlib import Path

import pytest

from ptxcore import Severity
from ptxcore.cli.main import main
from ptxcore.testing import findings
from ptxcore_correctness import ptxcore_rules

from ..emulator.kernels import nvcc

CASES = Path(__file__).parent.parent / "cases"
WARNINGS = [rule.id for rule in ptxcore_rules() if rule.severity is not Severity.ADVICE]


def builds():
    for bad in sorted(path for rule in WARNINGS for path in (CASES / rule).glob("*.bad.*")):
        if bad.suffix == ".ptx":
            yield pytest.param(bad, None, id=bad.name)
        else:
            for flag in ("-lineinfo", "-G"):
                yield pytest.param(bad, flag, id=bad.name + flag, marks=pytest.mark.toolkit)


@functools.cache
def ptx_of(case, flag):
    if flag is None:
        return case.read_text()
    return nvcc(case, "-arch=sm_80", flag)


def twin(bad):
    return bad.with_name(bad.name.replace(".bad.", ".good."))


@pytest.mark.parametrize(("bad", "flag"), list(builds()))
def test_a_run_finds_the_fault_and_passes_its_fix(bad, flag, tmp_path):
    def run(case):
        path, report = tmp_path / "case.ptx", tmp_path / "report.json"
        path.write_text(ptx_of(case, flag))
        launch = shlex.split(re.findall(r"// launch: (.*)", case.read_text())[0])
        options = ["--backend=emulator", "--output-format=json", f"--output-file={report}"]
        return main(["run", str(path), *launch, *options]), json.loads(report.read_text())

    status, report = run(bad)
    assert status == 1
    assert bad.parent.name in {finding["rule"] for finding in report["files"][0]["findings"]}
    assert run(twin(bad))[0] == 0


@pytest.mark.parametrize(("bad", "flag"), list(builds()))
def test_the_fault_is_found_and_its_fix_is_clean(bad, flag):
    lines = enumerate(bad.read_text().splitlines(), 1)
    marked = {number for number, line in lines if "<- fault" in line}
    named = set()
    for finding in findings(bad.parent.name, ptx_of(bad, flag)):
        place = finding.location
        named |= (
            {s.line for s in place.source if s.path.endswith(bad.name)} if flag else {place.line}
        )
    assert named & marked

    good = ptx_of(twin(bad), flag)
    assert [finding for rule in WARNINGS for finding in findings(rule, good)] == []
