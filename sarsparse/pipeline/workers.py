"""Worker processes on this machine. This module imports little, so that they can start before all else."""

import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import Pipe, resource_tracker
from multiprocessing.connection import Connection
from typing import Self

import loky

from sarsparse._machine import lasting_import

_ENVIRONMENT = {
    f"{library}_THREADS": "1"
    for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "NUMBA_NUM", "VECLIB_MAXIMUM")
}
_FEEDER_SECONDS = 1  # one that was in the middle of a job for a killed worker never ends


def _import_solver(_: int) -> None:
    """Import what the jobs of a run need."""
    lasting_import("sarsparse.pipeline.reconstruct")


class Helper:
    """A process that neither forks this one nor imports its main script, and cannot outlive it."""

    def __init__(self, prepare: Callable[[], None]) -> None:
        self._lifeline = Pipe(duplex=False)
        self.process = loky.ProcessPoolExecutor(
            1, initializer=_start, initargs=self._lifeline[:1], env=_ENVIRONMENT
        )
        self.lost = False
        self._starter = ThreadPoolExecutor(1, initializer=_shield)
        self.ready: Future[None] = self._starter.submit(lambda: self.process.submit(prepare).result())

    def close(self) -> None:
        """End it at once, whatever it is doing."""
        self.process.shutdown(kill_workers=True)
        self._starter.shutdown()
        for end in self._lifeline:
            end.close()


class Workers:
    """This process and its helpers, which start when first asked for and last until the block ends.

    Args:
        count: processes, this one included. None takes one for each core.
        prepare: what each helper does before its first job, given its number from 0.
    """

    def __init__(self, count: int | None = None, prepare: Callable[[int], None] = _import_solver) -> None:
        self._count, self._prepare = count, prepare
        self._helpers: list[Helper] = []
        self._others_feeders = _feeders()

    def helpers(self, most: int) -> list[Helper]:
        """As many as the count allows, up to `most`. They may not be ready yet, and none is replaced."""
        wanted = most and min(most, (self._count or loky.cpu_count()) - 1)
        while len(self._helpers) < wanted:
            self._helpers.append(Helper(partial(self._prepare, len(self._helpers))))
        return [helper for helper in self._helpers[:wanted] if not helper.lost]

    def close(self) -> None:
        if not self._helpers:
            return
        while self._helpers:
            self._helpers.pop().close()
        for feeder in _feeders() - self._others_feeders:
            feeder.join(_FEEDER_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _feeders() -> set[threading.Thread]:
    """The threads that send jobs to workers.

    Each frees its queue's semaphores as it ends. loky does not wait for that, and reports them as leaked if
    Python exits meanwhile.
    """
    return {thread for thread in threading.enumerate() if thread.name == "QueueFeederThread"}


def _shield() -> None:
    """Block Ctrl-C in this thread, so that a process that it starts is deaf to it even before `_start`."""
    if os.name == "posix":
        resource_tracker.ensure_running()  # starting this later would lift the block
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


def _start(lifeline: Connection) -> None:
    """Leave Ctrl-C to the parent, and end when the parent's end of `lifeline` closes, however it does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(lifeline,), daemon=True).start()


def _end_with(lifeline: Connection) -> None:
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(1)
