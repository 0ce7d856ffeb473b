"""Checks many inputs, each under its own settings, and gathers one report."""

# `os.path` answers False where pathlib raises: a name too long, a folder that may not be read.
# ruff: noqa: PTH112

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ptxcore.checking import names
from ptxcore.checking.baseline import Baseline
from ptxcore.checking.cache import Cache
from ptxcore.checking.inputs import Source, ptx_files_under
from ptxcore.checking.jobs import Job, run_jobs
from ptxcore.checking.plan import Plan, plan_for
from ptxcore.checking.readers import sources_of
from ptxcore.checking.runner import Outcome
from ptxcore.checking.suppressions import UNUSED_SUPPRESSION
from ptxcore.errors import InputError, PtxcoreError
from ptxcore.inputs import InputRequest
from ptxcore.plugins import Plugins
from ptxcore.report import Failure, FileReport, Report
from ptxcore.settings import Project, Projects


class Batch:
    """Add inputs, then `run`. Settings that cannot be honoured raise before any work is done."""

    def __init__(
        self,
        plugins: Plugins,
        projects: Projects,
        *,
        entries: Sequence[str] = (),
        options: Mapping[str, Sequence[str]] | None = None,
        cache: Cache | None = None,
        write_baseline: bool = False,
    ) -> None:
        self._plugins = plugins
        self._projects = projects
        self._entries = entries
        self._options = options or {}
        self._cache = cache
        self._write_baseline = write_baseline
        self._mandatory = {rule.id for rule in plugins.rules.values() if rule.mandatory}
        self._plans: dict[Project, Plan] = {}
        self._baselines: dict[str, Baseline] = {}
        self._failures = [Failure(message=str(failure)) for failure in plugins.failures]
        self.jobs: list[Job] = []
        self.real_paths: set[str] = set()

    def add_path(self, path: str) -> None:
        """Add a file, or the PTX files under a folder."""
        if not os.path.isdir(path):
            self._add_file(path)
            return
        files = list(ptx_files_under(path, lambda error: self.fail(error.filename, error.strerror)))
        if not files:
            self.fail(path, "no .ptx files in this folder")
        for file in files:
            if not self._projects.of(file).excludes(file):
                self._add_file(file)

    def add_source(self, source: Source) -> None:
        self.jobs.append(Job(source, self._plan_for(source.name), self._cache))

    def _plan_for(self, path: str) -> Plan:
        project = self._projects.of(path)
        if project not in self._plans:
            self._plans[project] = plan_for(
                project.settings, self._plugins, self._entries, project.must_answer
            )
            self._open_baseline(project.settings.baseline)
        return self._plans[project]

    def fail(self, path: str | None, message: str | None) -> None:
        self._failures.append(Failure(message=message or "cannot be read", path=path))

    def run(self, *, workers: int = 1, on_done: Callable[[Job], None] | None = None) -> Report:
        outcomes: dict[int, Outcome] = {}
        for index, outcome in run_jobs(self.jobs, self._plugins, workers):
            outcomes[index] = outcome
            if on_done:
                on_done(self.jobs[index])
        checked = []
        skipped = [skip for plan in self._plans.values() for skip in plan.skipped]
        for index, outcome in sorted(outcomes.items()):
            self._failures += outcome.failures
            skipped += outcome.skipped
            if outcome.file:
                checked.append((outcome.file, self.jobs[index].plan))
        self._require_work([file for file, _ in checked])
        if self._write_baseline:
            self._record(checked)
        if self._cache:
            self._cache.prune()
        return Report(
            files=tuple(self._without_known(file) for file, _ in checked),
            strict=any(project.settings.strict for project in self._plans),
            skipped=tuple(dict.fromkeys(skipped)),
            failures=tuple(dict.fromkeys(self._failures)),
        )

    def _add_file(self, path: str) -> None:
        if (identity := os.path.realpath(path)) in self.real_paths:
            return
        self.real_paths.add(identity)
        request = InputRequest(path=path, arch=self._plan_for(path).arch, options=self._options)
        try:
            for source in sources_of(request, self._plugins.readers.values(), self._cache):
                self.add_source(source)
        except InputError as error:
            for message in causes_of(error):
                self.fail(path, message)

    def _require_work(self, files: Sequence[FileReport]) -> None:
        if not (files or self._failures):
            self.fail(None, "nothing was checked: the settings exclude every file")
        kernels = [kernel.name for file in files for kernel in file.kernels]
        for glob in self._entries if files else ():
            if not any(names.matches(kernel, glob) for kernel in kernels):
                self.fail(None, f"no kernel matches the entry '{glob}'")

    def _open_baseline(self, path: str | None) -> None:
        if path is None and self._write_baseline:
            raise PtxcoreError("--write-baseline needs --baseline FILE or the setting `baseline`")
        if path is not None and path not in self._baselines:
            baseline = Baseline(Path(path), must_exist=not self._write_baseline)
            baseline.forget(self._mandatory)
            self._baselines[path] = baseline

    def _baseline_of(self, file: FileReport) -> Baseline | None:
        path = self._projects.of(file.path).settings.baseline
        return None if path is None else self._baselines[path]

    def _without_known(self, file: FileReport) -> FileReport:
        baseline = self._baseline_of(file)
        return baseline.without_known(file) if baseline else file

    def _record(self, checked: Sequence[tuple[FileReport, Plan]]) -> None:
        if self._failures:
            self.fail(None, "the baseline was not written, because the check was incomplete")
            return
        for file, plan in checked:
            if baseline := self._baseline_of(file):
                baseline.record(file, {*plan.rules, UNUSED_SUPPRESSION.id} - self._mandatory)
        for baseline in self._baselines.values():
            baseline.save()


def causes_of(error: InputError) -> list[str]:
    """Each of a compiler's errors with its place, or else the one message."""
    from ptxcore.jit import CompileError
    from ptxcore.output.wording import short_path

    errors = error.log.errors() if isinstance(error, CompileError) else []
    return [
        f"{short_path(each.file)}:{each.line}: {each.message}" if each.file else each.message
        for each in errors
    ] or [str(error)]
