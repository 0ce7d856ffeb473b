"""`ptxcore check`: find faults in PTX files."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import sys

from ptxcore.checking.batch import Batch
from ptxcore.checking.cache import Cache
from ptxcore.checking.inputs import Source, read_bounded
from ptxcore.checking.jobs import available_cores
from ptxcore.cli import reporting
from ptxcore.cli.input_options import input_options
from ptxcore.cli.launch_options import add_launch_options, given_launch
from ptxcore.errors import InputError, PtxcoreError
from ptxcore.output.progress import progress
from ptxcore.plugins import Plugins
from ptxcore.settings import Projects, split_names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="a file, a folder, or - for standard input")
    add("--stdin-filename", metavar="NAME", help="the path that standard input stands for")
    add("--entry", action="append", metavar="GLOB", help="only kernels with this PTX or C++ name")
    add("--arch", metavar="sm_XX", help="also check that the PTX loads on this architecture")
    add("--cuda", metavar="X.Y", help="also check that it loads with this CUDA release")
    add_launch_options(parser)

    add = parser.add_argument_group("rules").add_argument
    add("--select", action="append", metavar="A,B", help="run only these rules and groups")
    add("--ignore", action="append", metavar="A,B", help="leave out these rules and groups")
    add("--strict", action="store_const", const=True, help="add opt-in rules, drop allowances")
    add("--bugs-only", action="store_const", const=True, help="leave out advice")
    add(
        "--require-coverage",
        action="store_const",
        const=True,
        help="fail unless every kernel is covered in full",
    )
    add("--baseline", metavar="FILE", help="leave out the findings that this file lists")
    add("--write-baseline", action="store_true", help="record the findings in the baseline")

    reporting.add_output_options(parser)
    add = reporting.add_settings_options(parser).add_argument
    add("--show-settings", action="store_true", help="print the settings for PATH, and stop")
    add(
        "--jobs",
        type=reporting.positive,
        metavar="N",
        help="the most processes; default: all cores",
    )


def run(arguments: argparse.Namespace, plugins: Plugins) -> int:
    projects = _projects(arguments)
    if arguments.show_settings:
        _show_settings(arguments, projects)
        return 0
    if not arguments.paths:
        raise PtxcoreError("nothing to check: give a PTX file, a folder, or - for standard input")
    if arguments.write_baseline and (arguments.entry or arguments.bugs_only):
        raise PtxcoreError("--write-baseline would lose what --entry or --bugs-only leaves out")

    reporting.keep_numpy_to_one_thread()
    batch = Batch(
        plugins,
        projects,
        entries=arguments.entry or (),
        options=input_options(arguments),
        cache=None if arguments.no_cache else Cache.open(plugins),
        write_baseline=arguments.write_baseline,
        launch=given_launch(arguments),
    )
    for path in dict.fromkeys(arguments.paths):
        if path == "-":
            _add_standard_input(batch, arguments.stdin_filename or "<stdin>")
        else:
            batch.add_path(path)
    read = {os.path.realpath(job.source.name) for job in batch.jobs}
    reporting.protect_inputs(arguments, batch.real_paths | read)
    with (
        contextlib.redirect_stdout(sys.stderr),  # a plugin's `print` must not spoil the report
        progress(sum(job.source.size for job in batch.jobs)) as advance,
    ):
        workers = arguments.jobs or available_cores()
        report = batch.run(workers=workers, on_done=lambda job: advance(job.source.size))

    for failure in report.failures[len(plugins.failures) :]:  # `main` has named the plugins
        reporting.complain(failure)
    return reporting.finish(report, arguments, plugins)


def _projects(arguments: argparse.Namespace) -> Projects:
    keys = ("arch", "cuda", "strict", "bugs_only", "baseline", "require_coverage")
    overrides = {key: getattr(arguments, key) for key in keys}
    overrides |= {key: split_names(getattr(arguments, key)) for key in ("select", "ignore")}
    return Projects(overrides, config=arguments.config, isolated=arguments.isolated)


def _show_settings(arguments: argparse.Namespace, projects: Projects) -> None:
    path = arguments.paths[0] if arguments.paths else "."
    project = projects.of((arguments.stdin_filename or ".") if path == "-" else path)
    file = project.file and str(project.file)
    print(json.dumps({"file": file, "settings": project.settings.as_table()}, indent=2))


def _add_standard_input(batch: Batch, name: str) -> None:
    try:
        if sys.stdin is None:
            raise InputError("standard input is closed")
        batch.add_source(Source(name, read_bounded(sys.stdin.buffer)))
    except InputError as error:
        batch.fail(name, str(error))
