"""The command line from start to finish: help, the demo with and without compiling, and growth with span."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import sarsparse as ss


def measure(*arguments: object, **environment: str) -> tuple[float, float]:
    """Seconds that a command takes, and its peak resident MB summed over processes."""
    start, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "sarsparse", *map(str, arguments)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen(command, env=os.environ | environment, **quiet) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(part.memory_info().rss for part in [process, *process.children(True)]))
            time.sleep(min(0.2, (time.perf_counter() - start) / 20))
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak / 1e6


def _row(path: str, seconds: float, megabytes: float) -> dict:
    return {"path": path, "seconds": seconds, "accuracy": f"peak {megabytes:.0f} MB"}


def run(quick: bool = False) -> list[dict]:
    spans = (10, 20) if quick else (36, 120, 360)
    rows = [{"path": "sarsparse --help", "seconds": min(measure("--help")[0] for _ in range(5))}]
    with tempfile.TemporaryDirectory() as scratch:
        out, data, cache = (Path(scratch, name) for name in ("out", "data", "kernels"))
        writing = ("--out", out, "--overwrite")
        for state in ("compiling", "compiled"):
            cost = measure("demo", "--azimuth", 0, spans[-1], *writing, NUMBA_CACHE_DIR=str(cache))
            rows.append(_row(f"sarsparse demo, {spans[-1]}°, {state}", *cost))

        ph, grid = ss.demo_data((0, spans[-1]))
        ss.write_gotcha(ph, data)
        box = ("--center", *grid.center, "--size", *grid.size)
        for span in spans:
            cost = measure(
                "reconstruct", data, *box, "--azimuth", 0, span, *writing, NUMBA_CACHE_DIR=str(cache)
            )
            rows.append(_row(f"sarsparse reconstruct, the demo car from files, {span}°", *cost))
    return rows


if __name__ == "__main__":
    print(*run("--quick" in sys.argv), sep="\n")
