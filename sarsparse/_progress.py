"""The `progress` argument of the long calls."""

import sys
from collections.abc import Callable

from sarsparse.errors import InputError

Progress = Callable[[int, int], object]


def progress_function(progress: Progress | bool | None) -> Progress | None:
    """What to call with (done, total), if anything. True stands for a counter on standard error."""
    if callable(progress):
        return progress
    if not isinstance(progress, bool | None):
        raise InputError(f"progress must be True, or a function of (done, total), not {progress!r}")
    return _count if progress else None


def _count(done: int, total: int) -> None:
    print(f"\r{done} of {total} looks", end="\n" if done == total else "", file=sys.stderr, flush=True)
