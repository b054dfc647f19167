"""Where compiled kernels are kept, and how to tell that some are being compiled."""

import os
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any


def provide_caches() -> None:
    """Give numba and matplotlib a folder if the home folder is read-only. Call it before importing them."""
    home_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    nearest = next(folder for folder in (home_cache, *home_cache.parents) if os.path.exists(folder))  # noqa: PTH110
    if os.name != "posix" or (home_cache.is_absolute() and os.access(nearest, os.W_OK)):
        return
    folder = _private_folder()
    os.environ.setdefault("NUMBA_CACHE_DIR", str(folder / "numba"))
    os.environ.setdefault("MPLCONFIGDIR", str(folder / "matplotlib"))


def _private_folder() -> Path:
    """A temporary folder that lasts between runs. It holds code, so only its owner may write there."""
    folder = Path(tempfile.gettempdir(), f"sarsparse-cache-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid == os.getuid() and not status.st_mode & 0o022:
        return folder
    return Path(tempfile.mkdtemp(prefix="sarsparse-cache-"))


def on_compile(notify: Callable[[], object]) -> AbstractContextManager[Any]:
    """Within this context, call `notify` whenever a kernel is compiled and not read from the cache."""
    from numba.core import event

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            notify()

        def on_end(self, _: Any) -> None:
            pass

    return event.install_listener("numba:compile", Listener())
