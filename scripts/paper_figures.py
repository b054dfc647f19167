"""Figures 2–7 of Potter, Schniter and Ziniel, "Sparse Reconstruction for Radar" (2008), on simulated data.

    python scripts/paper_figures.py                  everything, into docs/images
    python scripts/paper_figures.py --only runtime   just the timings, in CPU time on one thread

Every method sees the same draws. Each peer is tuned at each point, with the truth, to its best mean error.
"""

import argparse
import time
import timeit
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import sparse_peers as peers
from matplotlib.figure import Figure
from sparse_peers import Draw
from threadpoolctl import threadpool_limits

import sarsparse as ss
from sarsparse.bayes import Posterior

Method = Callable[[Draw], list[np.ndarray]]
SMALL = {"samples": 64, "columns": 256, "p_active": 0.04, "snr_db": 15.0}  # Figures 2–4
LARGE = {"samples": 128, "columns": 512, "p_active": 0.04, "snr_db": 22.0}  # Figures 5–7
BEAMS = (1, 2, 5, 10)
NMSE, SAMPLES, SNR = "NMSE (dB)", "measurements M", "SNR (dB)"


def posterior(d: Draw, beam: int = 5, refine: bool = False) -> Posterior:
    return ss.fbmp(d.A, d.y, d.p_active, 1.0, d.noise_var, beam, refine)


METHODS: dict[str, Method] = {
    "FBMP": lambda d: [posterior(d, refine=True).mean],
    "FBMP, tree alone": lambda d: [posterior(d).mean],
    "OMP": peers.omp,
    "StOMP": peers.stomp,
    "L1": peers.l1,
    "sparse Bayesian learning": peers.sparse_bayes,
    "message passing": peers.message_passing,
    "known support": peers.known_support,
}
TREES: dict[str, Method] = {f"beam {b}": lambda d, b=b: [posterior(d, b).mean] for b in BEAMS}


def draws(trials: int, setting: dict, **changes: float) -> list[Draw]:
    return [peers.draw(seed, **setting | changes) for seed in range(trials)]


def large_draws(trials: int, samples: int) -> list[Draw]:
    """At the paper's σ² = 0.001, whatever the number of measurements."""
    return draws(trials, LARGE, samples=samples, snr_db=10 * np.log10(0.04 * 512 / samples / 0.001))


def nmse(method: Method, problems: list[Draw]) -> float:
    """10 log₁₀ of the mean of ‖x̂ − x‖²/‖x‖², at the method's best setting."""
    errors = [[np.sum((x - d.x) ** 2) / np.sum(d.x**2) for x in method(d)] for d in problems]
    return 10 * np.log10(np.mean(errors, axis=0).min())


def misses(beam: int, problems: list[Draw]) -> float:
    return np.mean([np.count_nonzero(np.delete(d.x, posterior(d, beam).supports[0])) for d in problems])


def milliseconds(method: Method, problems: list[Draw]) -> float:
    """Of CPU time."""
    timers = [timeit.Timer(partial(method, d), timer=time.process_time) for d in problems]
    return 1e3 * np.mean([min(timer.repeat(number=1, repeat=3)) for timer in timers])


class Sheet:
    """One picture of side-by-side panels, whose numbers are printed as well."""

    def __init__(self, title: str, panels: int) -> None:
        self.figure = Figure(figsize=(5.2 * panels + 1.8 * (panels == 1), 4), layout="constrained")
        self.figure.suptitle(title, fontsize=10)
        self.axes = iter(self.figure.subplots(1, panels, squeeze=False)[0])
        print(title, flush=True)

    def panel(
        self, xs: Sequence[float], curves: dict[str, list[float]], xlabel: str, ylabel: str, **style: str
    ) -> None:
        ax = next(self.axes)
        print(f"  {ylabel} against {xlabel}: {list(xs)}")
        for (name, values), marker in zip(curves.items(), "os^vD<>x+*", strict=False):
            ax.plot(xs, values, marker=marker, markersize=4, label=name, zorder=3 if name == "FBMP" else 2)
            print(f"    {name:26}", np.round(values, 3), flush=True)
        ax.set(xlabel=xlabel, ylabel=ylabel, **style)
        ax.grid(alpha=0.3)
        if len(curves) > len(BEAMS):
            ax.legend(fontsize=8, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        else:
            ax.legend(fontsize=8)


def sweep(measure: Callable, methods: dict, points: list[list[Draw]]) -> dict[str, list[float]]:
    return {name: [measure(method, problems) for problems in points] for name, method in methods.items()}


def figure_2(trials: int) -> Sheet:
    sheet = Sheet(f"Tree search alone: N = 256, activity 0.04, 15 dB, {trials} draws", 2)
    sizes = range(32, 97, 8)
    points = [draws(trials, SMALL, samples=m) for m in sizes]
    sheet.panel(sizes, sweep(nmse, TREES, points), SAMPLES, NMSE)
    beams = dict(zip(TREES, BEAMS, strict=True))
    sheet.panel(sizes, sweep(misses, beams, points), SAMPLES, "active columns missed by the best support")
    return sheet


def figure_3(trials: int) -> Sheet:
    sheet = Sheet(f"Tree search alone: N = 256, M = 64, 15 dB or activity 0.04, {trials} draws", 2)
    counts, levels = range(4, 21, 2), range(0, 31, 5)
    points = [draws(trials, SMALL, p_active=count / 256) for count in counts]
    sheet.panel(counts, sweep(nmse, TREES, points), "expected active columns", NMSE)
    sheet.panel(levels, sweep(nmse, TREES, [draws(trials, SMALL, snr_db=s) for s in levels]), SNR, NMSE)
    return sheet


def figure_4(trials: int) -> Sheet:
    sheet = Sheet(f"Tree search alone, beam 5: N = 256, M = 64, activity 0.04, {trials} draws", 1)
    estimates = {"MMSE": TREES["beam 5"], "MAP": lambda d: [posterior(d).map_estimate]}
    levels = range(0, 31, 5)
    sheet.panel(levels, sweep(nmse, estimates, [draws(trials, SMALL, snr_db=s) for s in levels]), SNR, NMSE)
    return sheet


def figure_5(trials: int) -> Sheet:
    sheet = Sheet(f"N = 512, activity 0.04, σ² = 0.001, {trials} draws", 1)
    sizes = (64, 80, 96, 128, 160)
    sheet.panel(sizes, sweep(nmse, METHODS, [large_draws(trials, m) for m in sizes]), SAMPLES, NMSE)
    return sheet


def figure_6(trials: int) -> Sheet:
    sheet = Sheet(f"N = 512, M = 128, activity 0.04, {trials} draws", 1)
    levels = (3, 9, 15, 22)
    methods = METHODS | {
        "FBMP, nothing given": lambda d: [ss.fbmp(d.A, d.y).mean],
        "OMP, stopped at the noise": partial(peers.omp, levels=(1.0,)),
    }
    sheet.panel(levels, sweep(nmse, methods, [draws(trials, LARGE, snr_db=s) for s in levels]), SNR, NMSE)
    return sheet


def runtime(trials: int) -> Sheet:
    """Figures 4(b) and 7. Each peer runs at one good setting."""
    sheet = Sheet(
        f"Run time at N = 256, M = 64, 15 dB (left) and N = 512, σ² = 0.001 (right), {trials} draws", 2
    )
    beams, problems = range(1, 11), draws(trials, SMALL)
    times = [milliseconds(lambda d, b=b: [posterior(d, b).mean], problems) for b in beams]
    sheet.panel(beams, {"FBMP, tree alone": times}, "beam", "CPU time (ms)")
    methods = {
        "FBMP": METHODS["FBMP"],
        "FBMP, tree of beam 1": TREES["beam 1"],
        "OMP": partial(peers.omp, levels=(1.0,)),
        "StOMP": partial(peers.stomp, thresholds=(3.2,)),
        "L1": partial(peers.l1, weights=(4,)),
        "sparse Bayesian learning": partial(peers.sparse_bayes, inflations=(4.5,)),
        "message passing": partial(peers.message_passing, steps=(0.9,)),
    }
    sizes = (96, 128, 160, 192)
    curves = sweep(milliseconds, methods, [large_draws(trials, m) for m in sizes])
    sheet.panel(sizes, curves, SAMPLES, "CPU time (ms)", yscale="log")
    return sheet


def enumeration(trials: int) -> Sheet:
    """Not in the paper: how far the stated probabilities are from the exact ones."""
    sheet = Sheet(f"Against enumeration: M = 8, 4× oversampled Fourier, activity 0.15, {trials} draws", 2)
    sizes = (14, 16, 18)
    for level in (10, 20):
        errors = [[inclusion_errors(peers.fourier_draw(s, n, level)) for s in range(trials)] for n in sizes]
        curves = dict(zip(("FBMP", "FBMP, tree alone"), np.mean(errors, axis=1).T, strict=True))
        sheet.panel(sizes, curves, "columns N", f"worst inclusion error of a draw, {level} dB")
    return sheet


def inclusion_errors(d: Draw) -> list[float]:
    exact = peers.enumerated_inclusion(d)
    return [np.abs(posterior(d, refine=refine).inclusion - exact).max() for refine in (True, False)]


STUDIES = {
    "2": (figure_2, 200),
    "3": (figure_3, 200),
    "4": (figure_4, 200),
    "5": (figure_5, 20),
    "6": (figure_6, 50),
    "enumeration": (enumeration, 20),
    "runtime": (runtime, 5),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--trials", type=int, help="draws at each point, in place of each study's own number")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs" / "images")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    threadpool_limits(1)
    for name in options.only:
        study, trials = STUDIES[name]
        study(options.trials or trials).figure.savefig(options.out / f"paper-{name}.png", dpi=100)


if __name__ == "__main__":
    main()
