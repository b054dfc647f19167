"""Running jobs on this machine's cores or on a Dask cluster, a few at a time.

Each lane takes a job, has it done and takes the next, so only as many jobs exist as there are lanes. On one
machine the calling thread is itself a lane. The others join as their processes come up, so a short run never
waits for them.
"""

import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.metadata import version
from multiprocessing import Pipe
from numbers import Integral
from threading import Condition
from typing import Any

import loky
import numba
from threadpoolctl import ThreadpoolController

from sarsparse import __version__
from sarsparse._machine import on_compile
from sarsparse.errors import InputError
from sarsparse.imaging.runs import _worker

_CLUSTER_LANES = (8, 512)  # fewest, for a cluster that is still growing, and most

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
        self._running, self._closed = 0, False
        self._compiling, self._warm = False, False
        self.error: BaseException | None = None

    def serve(self, execute: Callable[[Work], Any], expendable: bool = False) -> None:
        """Do jobs until none is left. An `expendable` lane that breaks hands its job back."""
        try:
            while job := self._take():
                try:
                    result = execute(job.work)
                except BrokenExecutor:
                    if expendable:
                        self._release([job])
                    raise
                with self._changed:
                    if not self._closed:
                        following = list(job.then(result))
                        self._warm |= not following
                        self._release(following)
        except BaseException as error:
            if expendable and isinstance(error, BrokenExecutor):
                raise
            self.close(error)

    def _take(self) -> Job | None:
        with self._changed:
            while not self._closed:
                if job := (self._following.popleft() if self._following else next(self._fresh, None)):
                    self._running += 1
                    return job
                if self._running:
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

    def wait_for_kernels(self) -> None:
        """If this process is compiling, wait until one chain of jobs has put its kernels in the cache."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._warm or not self._compiling)

    @property
    def closed(self) -> bool:
        return self._closed

    def close(self, error: BaseException | None = None) -> None:
        """Start no more jobs. Only the first cause counts."""
        with self._changed:
            if not self._closed:
                self._closed, self.error = True, error
            self._changed.notify_all()


def check_workers(workers: int | None, client: Any) -> None:
    """Refuse a choice of where to run that `run_jobs` cannot follow."""
    if workers is not None and not (isinstance(workers, Integral) and workers >= 1):
        raise InputError(f"workers must be a whole number, 1 or more, not {workers!r}")
    if client is not None and not hasattr(client, "get_executor"):
        raise InputError(f"client must be a dask.distributed.Client, not {client!r}")
    if client is not None and workers is not None:
        raise InputError("a Dask cluster has its own workers: give workers or a cluster, not both")


def run_jobs(jobs: Iterator[Job], count: int, workers: int | None = None, client: Any = None) -> None:
    """Do `jobs` and all that follow from them, and raise the first error.

    Args:
        count: the most jobs that could run at once.
        workers: processes, this one included. None takes one for each core.
        client: a Dask client, whose cluster then does all the work.
    """
    queue = _Queue(jobs)
    if client is None:
        _run_here(queue, min(workers or loky.cpu_count(), count) - 1)
    else:
        fewest, most = _CLUSTER_LANES
        _run_on_cluster(queue, client, min(max(2 * sum(client.nthreads().values()), fewest), most, count))
    if queue.error:
        raise queue.error


def _run_here(queue: _Queue, helpers: int) -> None:
    with ExitStack() as stack:
        lanes = stack.enter_context(ThreadPoolExecutor(max(helpers, 1)))
        stack.enter_context(on_compile(queue.note_compiling))
        try:
            for _ in range(helpers):
                process = stack.enter_context(_process())
                lanes.submit(_help, queue, process)
            queue.serve(_on_one_thread)
        finally:
            queue.close()


@contextmanager
def _process() -> Iterator[Executor]:
    """A worker that neither forks this process nor imports its main script, and cannot outlive it."""
    theirs, ours = Pipe(duplex=False)
    process = loky.ProcessPoolExecutor(
        1, initializer=_worker.start, initargs=(theirs,), env=_worker.ENVIRONMENT
    )
    with theirs, ours:
        try:
            yield process
        finally:
            process.shutdown(kill_workers=True)


def _help(queue: _Queue, process: Executor) -> None:
    try:
        _worker.shield()
        process.submit(_worker.prepare).result()
        queue.wait_for_kernels()
        queue.serve(partial(_elsewhere, process), expendable=True)
    except Exception as error:
        if not queue.closed:
            warnings.warn(
                "a worker process was lost, and the others took over its work. If memory ran out, use "
                f"fewer workers. ({str(error).splitlines()[0]})",
                stacklevel=1,
            )


def _run_on_cluster(queue: _Queue, client: Any, count: int) -> None:
    installed = client.run(version, "sarsparse", on_error="return")
    for address, found in installed.items():
        if found != __version__:
            raise InputError(f"the Dask worker {address} needs sarsparse {__version__} installed ({found})")
    if not installed:
        warnings.warn("the Dask cluster has no workers yet: waiting for some", stacklevel=1)
    cluster = client.get_executor(pure=False)
    with ThreadPoolExecutor(count) as lanes:
        try:
            for lane in [lanes.submit(queue.serve, partial(_elsewhere, cluster)) for _ in range(count)]:
                lane.result()
        finally:
            queue.close()
            cluster.shutdown(wait=False)


def _elsewhere(executor: Executor, work: Work) -> Any:
    return executor.submit(_on_one_thread, work).result()


@lru_cache(maxsize=1)
def _libraries(modules: int) -> ThreadpoolController:
    """Finding them takes a while, so it is done again only when the number of `modules` has changed."""
    return ThreadpoolController()


def _on_one_thread(work: Work) -> Any:
    """Small BLAS calls are slower with threads, and sums split between threads would round differently."""
    before = numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        with _libraries(len(sys.modules)).limit(limits=1):
            return work()
    finally:
        numba.set_num_threads(before)
