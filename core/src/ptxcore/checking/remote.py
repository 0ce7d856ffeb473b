"""Runs jobs on an Executor, whose workers may have other files, no cache and other code."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from importlib import metadata
from pathlib import Path

from ptxcore.checking.faults import package_of
from ptxcore.checking.jobs import NOT_CHECKED, Job, installed_plugins, run_job
from ptxcore.checking.runner import Outcome
from ptxcore.errors import InputError
from ptxcore.plugins import Plugins

_WATCH_SECONDS = 1
# Each input is in memory until its outcome is back.
_MOST_BYTES_UNDER_WAY = 2**29


def run_on(
    executor: Executor,
    jobs: Mapping[int, Job],
    plugins: Plugins,
    watch: Callable[[], None] | None = None,
    *,
    trusted: bool = False,
) -> Iterator[tuple[int, Outcome]]:
    """Each job's key and outcome. `watch` is called while nothing happens, and may raise.

    Workers are `trusted` when they were just started from this installation.
    """
    code = {} if trusted else _code_of(plugins)
    waiting = sorted(jobs, key=lambda key: jobs[key].source.size)
    sent: dict[Future[bytes | str], tuple[int, Path | None, int]] = {}
    under_way = 0
    try:
        while waiting or sent:
            while waiting and under_way < _MOST_BYTES_UNDER_WAY:
                job = jobs[key := waiting.pop()]
                if job.array_files():  # a worker's file of that name may be another one
                    yield key, run_job(job, plugins)
                    continue
                try:
                    data = job.source.read()
                    future = executor.submit(_work, code, _packed(job, data))
                except InputError as error:
                    yield key, job.failed(str(error))
                except BrokenExecutor as error:
                    yield key, _lost(job, error)
                else:
                    sent[future] = key, job.cache_entry(data), len(data)
                    under_way += len(data)
            wait(sent, _WATCH_SECONDS, FIRST_COMPLETED)
            done = [future for future in sent if future.done()]  # `wait` misses cancelled ones
            if watch and sent and not done:
                watch()
            for future in done:
                key, entry, size = sent.pop(future)
                under_way -= size
                yield key, jobs[key].remember(entry, _outcome_of(future, jobs[key]))
    finally:
        for future in sent:
            future.cancel()


def _packed(job: Job, data: bytes) -> bytes:
    """Bytes, so that a worker compares its code before it has to understand a Job."""
    source = dataclasses.replace(job.source, data=data)
    return pickle.dumps(dataclasses.replace(job, source=source, cache=None))


def _work(code: Mapping[str, str], job: bytes) -> bytes | str:
    """The pickled outcome, or how this worker differs from the client."""
    own = _installed_code() if code else {}
    differences = [
        f"{name} is {own.get(name, 'absent')} there and {code.get(name, 'absent')} here"
        for name in {**code, **own}
        if own.get(name) != code.get(name)
    ]
    return "; ".join(differences) or pickle.dumps(run_job(pickle.loads(job)))


def _outcome_of(future: Future[bytes | str], job: Job) -> Outcome:
    if future.cancelled():
        return job.failed(f"{NOT_CHECKED}the executor cancelled it")
    if error := future.exception():
        return _lost(job, error)
    if isinstance(answer := future.result(), str):
        return job.failed(f"{NOT_CHECKED}a worker has another installation: {answer}")
    outcome: Outcome = pickle.loads(answer)
    return outcome


def _lost(job: Job, error: BaseException) -> Outcome:
    cause = " ".join(f"{type(error).__name__}: {error}".split())
    return job.failed(f"{NOT_CHECKED}a worker failed: {cause}")


@functools.cache
def _installed_code() -> dict[str, str]:
    return _code_of(installed_plugins())


def _code_of(plugins: Plugins) -> dict[str, str]:
    """What decides a result beside the job, in terms that hold on any machine."""
    code = {
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "NumPy": metadata.version("numpy"),
        "ptxcore": f"{metadata.version('ptxcore')} ({_digest_of('ptxcore')})",
    }
    for plugin in plugins.installed:
        digest = _digest_of(package_of(plugin.module))
        code[f"plugin '{plugin.name}'"] = f"{plugin.version} ({digest})"
    return code | {f"plugin '{failure.name}'": "broken" for failure in plugins.failures}


@functools.cache
def _digest_of(package: str) -> str:
    """Of a package's code and data, since two checkouts have one version number."""
    module = sys.modules.get(package)
    files = [path for root in getattr(module, "__path__", ()) for path in _files_in(Path(root))]
    if not files and (file := getattr(module, "__file__", None)):
        files = [Path(file)]
    digest = hashlib.sha256()
    for path in files:
        digest.update(hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).digest())
    return digest.hexdigest()[:12]


def _files_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.glob("[!.]*"), key=lambda each: each.name):
        if path.is_file():
            yield path
        elif path.name != "__pycache__":
            yield from _files_in(path)
