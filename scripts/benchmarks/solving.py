"""Reconstruction beside the L1 baseline, and its growth with voxels, pulses, looks and scatterers."""

import os
import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numba
import numpy as np
import pandas as pd
from benchmarks.runs import measure
from scene_families import AXES, BOX, CIRCLE, FAMILIES, Family, make, scores
from threadpoolctl import threadpool_limits

import sarsparse as ss
from sarsparse.imaging import l1

CORES = os.cpu_count()


def timed(work, repeats=1):
    """The least time of `work`, and what it returns."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = work()
        times.append(time.perf_counter() - start)
    return min(times), value


def peak_megabytes(work):
    """Of the arrays that `work` allocates."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def l1_seconds(ph, grid):
    """The baseline's iterations alone on one core, divided by the number of cores."""
    numba.set_num_threads(1)
    with threadpool_limits(1):
        operators = ss.dictionaries(ph, grid, l1.TOLERANCE)
        penalties = [0.02 * abs(A.rmatvec(A.data)).max() for A in operators]
        l1.fista(operators[0], operators[0].data, penalties[0], 1)
        seconds = sum(
            timed(lambda A=A, cut=cut: l1.fista(A, A.data, cut))[0]
            for A, cut in zip(operators, penalties, strict=True)
        )
    numba.set_num_threads(numba.config.NUMBA_NUM_THREADS)
    return seconds * l1.ITERATIONS / (l1.ITERATIONS + l1.POWER_STEPS) / CORES


def looks(name, family, grid=BOX, seeds=3, memory=False):
    scenes = [make(family, seed) for seed in range(seeds)]
    runs = [timed(lambda ph=ph: ss.reconstruct(ph, grid)) for ph, _ in scenes]
    figures = scores([truth for _, truth in scenes], [ss.scatterer_table(result) for _, result in runs])
    about = f"F1 {figures['f1']:.3f}"
    if memory:
        about += f", arrays {peak_megabytes(lambda: ss.reconstruct(scenes[0][0], grid)):.0f} MB"
    return {
        "path": f"ss.reconstruct, {name}",
        "seconds": np.mean([seconds for seconds, _ in runs]),
        "accuracy": about,
    }


def on_grid():
    """The engine alone on 10⁶ voxels, with 40 scatterers on them."""
    grid, (ph, truth) = ss.Grid((0, 0, 1), (9.9, 9.9, 9.9), 0.1), make(FAMILIES["car"], 0)
    columns = np.ravel_multi_index(
        np.rint((truth[AXES].values - grid.corners[0]) / 0.1).astype(int).T, grid.shape
    )
    places = dict(zip(AXES, ss.dictionary(ph, grid).positions(columns).T, strict=True))
    ph = ss.simulate(truth.assign(**places), azimuth=(ph.azimuth.min().item(), ph.azimuth.max().item()))

    def solve():
        operators = ss.dictionaries(ph, grid)
        return ss.fbmp(operators, [A.data for A in operators])

    seconds, posterior = timed(solve, 2)
    peer = {"peer": "L1", "peer_seconds": l1_seconds(ph, grid)}
    found = f"{np.isin(columns, posterior.supports[0]).sum()} of 40, {len(posterior.supports[0])} columns"
    yield {
        "path": "ss.fbmp, 10⁶ voxels",
        "seconds": seconds,
        **peer,
        "accuracy": f"{found}, arrays {peak_megabytes(solve):.0f} MB",
    }
    yield {"path": "ss.reconstruct, the same", "seconds": timed(lambda: ss.reconstruct(ph, grid))[0], **peer}


def from_files(name, family):
    """L1 is timed just before and just after, since the speed of a shared machine drifts."""
    (ph, truth), look = make(family, 0), make(FAMILIES["car"], 0)[0]
    with tempfile.TemporaryDirectory() as scratch:
        data, out = Path(scratch, "data"), Path(scratch, "out")
        ss.write_gotcha(ph, data)
        del ph
        os.sync()  # or the writing would go on beside the run
        box = ("--center", *BOX.center, "--size", *BOX.size)
        before = l1_seconds(look, BOX)
        seconds, megabytes = measure("reconstruct", data, *box, "--out", out)
        baseline = (before + l1_seconds(look, BOX)) / 2
        table = pd.read_csv(out / ("fused.csv" if family.span > 5 else "scatterers.csv"))
    return {
        "path": f"sarsparse reconstruct, {name}, files to report",
        "seconds": seconds,
        "peer": "L1, solving alone",
        "peer_seconds": baseline * family.span / 5,
        "accuracy": f"F1 {scores([truth], [table])['f1']:.3f}, peak {megabytes:.0f} MB",
    }


def run(quick: bool = False) -> Iterator[dict]:
    car = FAMILIES["car"]
    ss.reconstruct(make(car, 9)[0], BOX)
    baseline = np.mean([l1_seconds(make(car, seed)[0], BOX) for seed in range(1 if quick else 3)])
    yield looks("car", car, seeds=5, memory=True) | {"peer": "L1, solving alone", "peer_seconds": baseline}
    yield looks("field", FAMILIES["field"])
    yield from_files("one car look", car)
    if "SARSPARSE_DATA" in os.environ:
        ph, box = (
            ss.load(Path(os.environ["SARSPARSE_DATA"], "gotcha")).load(),
            ss.Grid((22.7, -28.8, 0), (8, 8, 0)),
        )
        yield {
            "path": "ss.reconstruct, measured Sentra",
            "seconds": timed(lambda: ss.reconstruct(ph, box), 2)[0],
        }
    if quick:
        return
    yield from on_grid()
    yield from_files("the circle", CIRCLE)
    yield looks(
        "car, 10× the pulses", replace(car, radar=ss.Radar(pulses_per_degree=1180)), seeds=1, memory=True
    )
    for name, size in ("10× the voxels", (17.3, 17.3, 8.7)), ("10⁷ voxels", (32, 32, 9.7)):
        yield looks(f"car, {name}", car, ss.Grid(BOX.center, size, 0.1), seeds=1, memory=True)
    for count, side in (10, 5.5), (100, 5.5), (300, 5.5), (600, 5.5), (1000, 5.5), (300, 14), (1000, 14):
        box = ss.Grid(BOX.center, (max(1.42 * side, 8),) * 2 + BOX.size[2:], 0.1)
        family = Family(count, size=(side, side, 2.8))
        yield looks(f"{count} scatterers in {side} × {side} × 2.8 m", family, box, seeds=1)
