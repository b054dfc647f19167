"""This machine: where files and compiled kernels can be kept, and what makes a process slow to start."""

import gc
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any


def provide_caches() -> None:
    """Give numba and matplotlib a folder if the home folder is read-only."""
    if {"NUMBA_CACHE_DIR", "MPLCONFIGDIR"} <= os.environ.keys():
        return
    home_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    if os.name != "posix" or (home_cache.is_absolute() and obstacle(home_cache) is None):
        return
    folder = _private_folder()
    os.environ.setdefault("NUMBA_CACHE_DIR", str(folder / "numba"))
    os.environ.setdefault("MPLCONFIGDIR", str(folder / "matplotlib"))
    if numba := sys.modules.get("numba"):
        numba.config.CACHE_DIR = os.environ["NUMBA_CACHE_DIR"]  # it has read the environment already


def obstacle(folder: Path) -> Path | None:
    """The file or read-only folder that keeps `folder` from being made or written in, if there is one."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    return None if os.access(nearest, os.W_OK | os.X_OK) and nearest.is_dir() else nearest


def _private_folder() -> Path:
    """A temporary folder that lasts between runs. It holds code, so only its owner may write there."""
    folder = Path(tempfile.gettempdir(), f"sarsparse-cache-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid == os.getuid() and not status.st_mode & 0o022:
        return folder
    return Path(tempfile.mkdtemp(prefix="sarsparse-cache-"))


def lasting_import(name: str) -> ModuleType:
    """Import a module, and spare the garbage collector its walks through it. For our own processes."""
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()


@cache
def keep_freed_memory() -> None:
    """Spare arrays of a few megabytes their page faults.

    glibc hands freed blocks back to the system unless it has seen a larger one freed, of up to 32 MiB.
    """
    bytes(31 << 20)


def one_blas_thread() -> AbstractContextManager[Any]:
    """Within this context, the numerical libraries that are loaded use no threads of their own."""
    return _libraries(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _libraries(modules: int) -> Any:
    """Finding them takes a while, so it is done again only when the number of `modules` has changed."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def on_compile(notify: Callable[[], object]) -> AbstractContextManager[Any]:
    """Within this context, call `notify` whenever a kernel is compiled and not read from the cache."""
    from numba.core import event

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            notify()

        def on_end(self, _: Any) -> None:
            pass

    return event.install_listener("numba:compile", Listener())
