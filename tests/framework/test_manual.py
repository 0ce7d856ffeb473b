"""The examples and the pages on plugins say what the product does."""

import json
import re
import runpy
import shlex
import subprocess
import sys

import pytest

import ptxcore


@pytest.fixture
def plugin_blocks(repository):
    """The Python blocks of docs/plugins.md, by the file name in their first line."""
    page = (repository / "docs/plugins.md").read_text(encoding="utf-8")
    blocks = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", page, re.DOTALL))
    assert len(blocks) == page.count("```python")
    return blocks


def test_the_rules_page_is_current(repository):
    tool = runpy.run_path(str(repository / "tools/rules_page.py"))
    written = tool["PAGE"].read_text(encoding="utf-8")
    assert written == tool["page"](), "run `python tools/rules_page.py`"


def test_the_documented_detector_passes_its_documented_test(plugin_blocks, add_plugin, tmp_path):
    for name in ("house_rules.py", "test_house_rules.py"):
        (tmp_path / name).write_text(plugin_blocks[name])
    add_plugin("house", "", module="house_rules")
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, check=True)
    listing = subprocess.check_output([sys.executable, "-m", "ptxcore", "rules"], cwd=tmp_path)
    assert b"leftover-breakpoint" in listing


def test_the_documented_architecture_can_be_checked_for(
    plugin_blocks, add_plugin, ptxcore_command, repository
):
    check = ["check", "--no-cache", "--arch=sm_130", repository / "examples/kernels/reduce.ptx"]
    assert ptxcore_command(*check).returncode == 2
    add_plugin("next", plugin_blocks["next_gpu.py"])
    assert ptxcore_command(*check).returncode == 0


def test_the_documented_input_and_command_work(
    plugin_blocks, add_plugin, ptxcore_command, tmp_path
):
    add_plugin("templates", plugin_blocks["templates.py"])
    (tmp_path / "k.tmpl").write_text(".version 8.0\n.target sm_80\n.global .b8 a[TILE];\n")
    done = ptxcore_command("check", "k.tmpl", "--tile=64", "--json", "--no-cache")
    assert (done.returncode, json.loads(done.stdout)["files"][0]["path"]) == (0, "k.tmpl[64]")
    assert ptxcore_command("tiles").stdout == "32 64\n"


def test_the_documented_generator_gives_its_kernel(plugin_blocks, add_plugin, ptxcore_command):
    add_plugin("empty", plugin_blocks["empty.py"])
    done = ptxcore_command("run", "--kernel=empty", "--blocks=4", "--json")
    assert (done.returncode, json.loads(done.stdout)["run"]["grid"]) == (0, [4, 1, 1])


def test_the_documented_meter_follows_its_settings(
    plugin_blocks, add_plugin, ptxcore_command, repository, tmp_path
):
    add_plugin("events", plugin_blocks["events.py"])
    command = [
        "events",
        "--no-cache",
        "--config=own.toml",
        repository / "examples/kernels/reduce.ptx",
    ]
    for key, status in (("most-events = 1", 1), ("most-events = 9999", 0), ("most = 1", 2)):
        (tmp_path / "own.toml").write_text(f"[plugins.events]\n{key}\n")
        done = ptxcore_command(*command)
        assert done.returncode == status
    assert "plugins.events.most: unknown key" in done.stderr


def test_the_examples_have_their_deliberate_mistakes_and_no_others(repository):
    report = ptxcore.check(repository / "examples")
    assert {(finding.kernel, finding.rule) for finding in report.findings} == {
        ("stage", "unavailable-instruction"),
        ("total", "uninitialized-read"),
        # Advice: like most kernels, these number their elements in 32 bits.
        ("_Z9transposePKfPfii", "index-overflow"),
        ("softmax", "index-overflow"),
    }


def test_the_readme_shows_real_output_and_links_every_page(repository, ptxcore_command):
    readme = (repository / "README.md").read_text(encoding="utf-8")
    [shown] = re.findall(r"```text\n(.*?)```", readme, re.DOTALL)
    assert shown in ptxcore_command("check", "examples", "--no-cache", cwd=repository).stdout
    pages = {f"docs/{page.name}" for page in repository.glob("docs/*.md")}
    assert set(re.findall(r"\((docs/[\w-]+\.md)", readme)) == pages


def test_the_pre_commit_hook_takes_many_files(repository, ptxcore_command):
    hook = (repository / ".pre-commit-hooks.yaml").read_text()
    fields = dict(re.findall(r"^  (\w+): (.*)$", hook, re.MULTILINE))
    kernels = (repository / "examples/kernels").iterdir()
    files = [path for path in kernels if re.search(fields["files"], path.name)]
    program, *arguments = shlex.split(fields["entry"])
    done = ptxcore_command(*arguments, *files, "--json", "--no-cache")
    assert (program, done.returncode) == ("ptxcore", 1)
    assert len(json.loads(done.stdout)["files"]) == len(files) > 1


def test_the_documented_target_ports(plugin_blocks, add_plugin, ptxcore_command, tmp_path):
    add_plugin("shout", plugin_blocks["shout.py"])
    (tmp_path / "k.cu").write_text('#include "k.cuh"\ncudaError_t e;\n')
    (tmp_path / "k.cuh").touch()
    assert ptxcore_command("migrate", "-i", "k.cu", "-o", "out").returncode == 0
    assert (tmp_path / "out/shout/k.cu.txt").read_text() == '#include "k.cuh.txt"\nCUDAError_t e;\n'
    assert (tmp_path / "out/hip/Makefile").exists()
    assert "CUDAFree" in ptxcore_command("list-apis", "--target", "shout").stdout
