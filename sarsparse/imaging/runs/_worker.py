"""The start of a worker process. It imports little, so that it takes effect at once."""

import os
import signal
from contextlib import suppress
from importlib import import_module
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from threading import Thread

from sarsparse._machine import lasting_imports

ENVIRONMENT = {
    f"{library}_THREADS": "1"
    for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "NUMBA_NUM", "VECLIB_MAXIMUM")
}


def shield() -> None:
    """Block Ctrl-C in this thread, so that a process that it starts is deaf to it even before `start`."""
    if os.name == "posix":
        resource_tracker.ensure_running()  # starting this later would lift the block
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


def start(lifeline: Connection) -> None:
    """Leave Ctrl-C to the parent, and end when the parent's end of `lifeline` closes, however it does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_end_with, args=(lifeline,), daemon=True).start()


def _end_with(lifeline: Connection) -> None:
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(1)


def prepare() -> None:
    """Import what the jobs need."""
    with lasting_imports():
        import_module("sarsparse.imaging.reconstruct")
