"""A quick start for a command: its first worker comes up while this process is still importing."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from sarsparse._machine import lasting_import


@contextmanager
def started(command: str, arguments: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """`arguments`, with any number of `workers` replaced by the processes, which last to the end."""
    # If xarray is there already, another program has called this one, and the process is its own.
    fresh, local = "xarray" not in sys.modules, not arguments.get("scheduler")
    if not (local and "workers" in arguments):
        yield arguments
        return
    from sarsparse.pipeline.workers import Workers

    with Workers(arguments["workers"], partial(_prepare_worker, command)) as workers:
        if fresh:
            workers.helpers(1)
        yield arguments | {"workers": workers}


def _prepare_worker(command: str, number: int) -> None:
    lasting_import("sarsparse.pipeline.reconstruct")
    if number == 0 and command != "spotlight":  # it has time to spare now, and none at the end
        lasting_import("sarsparse.render.outputs")
