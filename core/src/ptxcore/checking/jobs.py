"""The unit of work, which is one input, and spreading such units over processes."""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ptxcore.checking.cache import Cache
from ptxcore.checking.faults import describe_exception
from ptxcore.checking.inputs import Source, text_of
from ptxcore.checking.plan import Plan
from ptxcore.checking.runner import Outcome, Runner, collector_paused
from ptxcore.errors import InputError
from ptxcore.plugins import Plugins, load_plugins
from ptxcore.ptx import parse
from ptxcore.report import Failure

# A worker takes about as long to start as this much PTX takes to check.
BYTES_PER_WORKER = 2**20
_MOST_WORKERS = 61  # Windows can wait on no more

installed_plugins = functools.cache(load_plugins)


@dataclass(frozen=True)
class Job:
    """One input and what to do with it. Jobs and outcomes can be pickled.

    `arrays` holds a digest of each `.npy` file of the plan. `replays` is for an input that
    `ptxcore run` could be given.
    """

    source: Source
    plan: Plan
    cache: Cache | None = None
    arrays: tuple[str, ...] = ()
    replays: bool = False

    def cache_entry(self, data: bytes) -> Path | None:
        further = self.source.launches, self.arrays, self.replays
        return self.cache.entry(data, self.plan, *further) if self.cache else None

    def failed(self, message: str) -> Outcome:
        return Outcome(None, (Failure(message=message, path=self.source.name),))


def run_job(job: Job, plugins: Plugins | None = None) -> Outcome:
    """Check one input, by default with this process's own plugins. Any Executor can call it."""
    try:
        data = job.source.read()
        entry = job.cache_entry(data)
        text = text_of(data)
        del data  # as large as the text, and the tree is still to come
        with collector_paused():
            runner = Runner(
                parse(text),
                job.plan,
                plugins or installed_plugins(),
                launches=job.source.launches,
                replays=job.replays,
            )
            outcome = runner.run(job.source.name)
            del runner  # so that the collector does not wake up to a live tree
            if job.plan.judges:  # collecting between kernels has made the tree older
                gc.collect(1)
    except InputError as error:
        return job.failed(str(error))
    except Exception as error:  # noqa: BLE001 - the other inputs are still worth checking
        return job.failed(f"could not be checked: {describe_exception(error)}")
    if job.cache and entry and outcome.file and not (outcome.failures or outcome.skipped):
        job.cache.store(entry, outcome.file)
    return outcome


def run_jobs(jobs: Sequence[Job], plugins: Plugins, workers: int) -> Iterator[tuple[int, Outcome]]:
    """Each job's index and outcome, in the order that they finish."""
    sizes = {}
    for index, job in enumerate(jobs):
        if outcome := _remembered(job):
            yield index, outcome
        else:
            sizes[index] = job.source.size
    # The largest input takes as long however many workers there are.
    shareable = sum(sizes.values()) - max(sizes.values(), default=0)
    workers = min(workers, len(sizes), 1 + shareable // BYTES_PER_WORKER, _MOST_WORKERS)
    if workers > 1:
        yield from _run_in_pool(jobs, sorted(sizes, key=lambda index: -sizes[index]), workers)
    else:
        yield from ((index, run_job(jobs[index], plugins)) for index in sizes)


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _remembered(job: Job) -> Outcome | None:
    if job.cache:
        with contextlib.suppress(InputError):  # running the job reports it
            entry = job.cache_entry(job.source.read())
            if entry and (file := job.cache.load(entry, job.source.name)):
                return Outcome(file)
    return None


def _run_in_pool(
    jobs: Sequence[Job], order: Sequence[int], workers: int
) -> Iterator[tuple[int, Outcome]]:
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed

    # Forking is unsafe beside the progress bar's thread.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _prepare_worker)
    unfinished = set(order)
    try:
        futures = {pool.submit(run_job, jobs[index]): index for index in order}
        for future in as_completed(futures):
            if not future.exception():
                unfinished.remove(futures[future])
                yield futures[future], future.result()
    except BrokenExecutor:
        pass
    finally:
        pool.shutdown(cancel_futures=True)
    for index in unfinished:
        yield index, jobs[index].failed("not checked: a worker process died; try --jobs 1")


def _prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it with no traceback
    sys.stdout = sys.stderr  # a plugin's `print` must not spoil a JSON report
