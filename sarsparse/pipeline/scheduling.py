"""Running jobs on this machine's cores or on a Dask cluster, a few at a time.

On a cluster they go to Dask's executor. On one machine, each process is a lane that takes a job, does it and
takes the next. The calling thread is itself a lane, and the others join as their processes come up, so a
short run never waits for them. A plain pool would leave this process idle and start one more, which adds a
sixth to the CPU time of the demo's circle, and three quarters to that of three looks.
"""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from numbers import Integral
from threading import Condition
from typing import Any

import numba

from sarsparse import __version__
from sarsparse._machine import keep_freed_memory, on_compile, one_blas_thread
from sarsparse.errors import InputError
from sarsparse.pipeline.workers import Helper, Workers

_CLUSTER_JOBS = (8, 512)  # in hand at once: the fewest, for a cluster that is still growing, and the most

Work = Callable[[], Any]


@dataclass(frozen=True)
class Job:
    """`work` may run anywhere, so it must pickle. `then` takes its result here, and returns further jobs."""

    work: Work
    then: Callable[[Any], Iterable["Job"]]


class _Queue:
    """Jobs shared between lanes. Those that follow from others go first. No two `then` run at once."""

    def __init__(self, jobs: Iterator[Job]) -> None:
        self._fresh, self._following = jobs, deque[Job]()
        self._changed = Condition()
        self._running = 0
        self._begun, self._compiling, self._warm = False, False, False
        self.error: BaseException | None = None
        self.closed: Future[None] = Future()

    def serve(self, execute: Callable[[Work], Any], expendable: bool = False) -> None:
        """Do jobs until none is left. An `expendable` lane that breaks hands its job back."""
        try:
            while job := self._take(expendable):
                try:
                    result = execute(job.work)
                except BrokenExecutor:
                    if expendable:
                        self._release([job])
                    raise
                with self._changed:
                    if not self.closed.done():
                        following = list(job.then(result))
                        self._warm |= not following
                        self._release(following)
        except BaseException as error:
            if expendable and isinstance(error, BrokenExecutor):
                raise
            self.close(error)

    def _take(self, patient: bool) -> Job | None:
        """A `patient` lane lets this process take the first job, and put any new kernels in the cache."""
        with self._changed:
            while not self.closed.done():
                if patient and (not self._begun or (self._compiling and not self._warm)):
                    self._changed.wait()
                elif job := (self._following.popleft() if self._following else next(self._fresh, None)):
                    self._running, self._begun = self._running + 1, True
                    self._changed.notify_all()
                    return job
                elif self._running:
                    self._changed.wait()
                else:
                    self.close()
            return None

    def _release(self, following: list[Job]) -> None:
        with self._changed:
            self._running -= 1
            self._following.extend(following)
            self._changed.notify_all()

    def note_compiling(self) -> None:
        self._compiling = True

    def close(self, error: BaseException | None = None) -> None:
        """Start no more jobs. Only the first cause counts."""
        with self._changed:
            if not self.closed.done():
                self.error = error
                self.closed.set_result(None)
            self._changed.notify_all()


def check_workers(workers: int | Workers | None, client: Any) -> None:
    """Refuse a choice of where to run that `run_jobs` cannot follow."""
    if not (isinstance(workers, Workers | None) or (isinstance(workers, Integral) and workers >= 1)):
        raise InputError(f"workers must be a whole number, 1 or more, not {workers!r}")
    if client is not None and not hasattr(client, "get_executor"):
        raise InputError(f"client must be a dask.distributed.Client, not {client!r}")
    if client is not None and workers is not None:
        raise InputError("a Dask cluster has its own workers: give workers or a cluster, not both")


def run_jobs(
    jobs: Iterator[Job], count: int, workers: int | Workers | None = None, client: Any = None
) -> None:
    """Do `jobs` and all that follow from them, and raise the first error.

    Args:
        count: the most jobs that could run at once.
        workers: processes, this one included, or their number. None takes one for each core.
        client: a Dask client, whose cluster then does all the work.
    """
    if client is not None:
        _run_on_cluster(jobs, client)
        return
    with nullcontext(workers) if isinstance(workers, Workers) else Workers(workers) as processes:
        _run_here(jobs, processes, count)


def _run_here(jobs: Iterator[Job], workers: Workers, count: int) -> None:
    queue, helpers = _Queue(jobs), workers.helpers(count - 1)
    with ThreadPoolExecutor(len(helpers) or 1) as lanes, on_compile(queue.note_compiling):
        try:
            for helper in helpers:
                lanes.submit(_help, queue, helper)
            queue.serve(_on_one_thread)
        except BaseException as error:
            queue.close(error)
        if queue.error:
            workers.close()  # or their lanes would wait for the jobs in hand
            raise queue.error


def _help(queue: _Queue, helper: Helper) -> None:
    try:
        wait([helper.ready, queue.closed], return_when=FIRST_COMPLETED)
        if helper.ready.done():
            helper.ready.result()
            queue.serve(partial(_elsewhere, helper.process), expendable=True)
    except Exception as error:
        helper.lost = True
        if not queue.closed.done():
            warnings.warn(
                "a worker process was lost, and the others took over its work. If memory ran out, use "
                f"fewer workers. ({str(error).splitlines()[0]})",
                stacklevel=1,
            )


def _run_on_cluster(jobs: Iterator[Job], client: Any) -> None:
    _check_cluster(client)
    fewest, most = _CLUSTER_JOBS
    in_hand = min(max(2 * sum(client.nthreads().values()), fewest), most)
    executor = client.get_executor(pure=False)
    following = deque[Job]()
    running: dict[Future, Job] = {}
    try:
        while True:
            while len(running) < in_hand and (job := following.popleft() if following else next(jobs, None)):
                running[executor.submit(_on_one_thread, job.work)] = job
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                following.extend(running.pop(future).then(future.result()))
    finally:
        executor.shutdown(wait=False)


def _check_cluster(client: Any) -> None:
    installed = client.run(version, "sarsparse", on_error="return")
    for address, found in installed.items():
        if found != __version__:
            raise InputError(f"the Dask worker {address} needs sarsparse {__version__} installed ({found})")
    if not installed:
        warnings.warn("the Dask cluster has no workers yet: waiting for some", stacklevel=1)


def _elsewhere(executor: Executor, work: Work) -> Any:
    return executor.submit(_on_one_thread, work).result()


def _on_one_thread(work: Work) -> Any:
    """Small BLAS calls are slower with threads, and sums split between threads would round differently."""
    keep_freed_memory()
    before = numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        with one_blas_thread():
            return work()
    finally:
        numba.set_num_threads(before)
