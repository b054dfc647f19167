"""`ss.fbmp` beside scikit-learn's pursuit and lasso, on many snapshots, and on a million voxels.

All data is simulated. Every timed call includes the MMSE estimate.
"""

import timeit
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV, orthogonal_mp
from sparse_peers import Draw, draw

import sarsparse as ss

SAMPLES, COLUMNS, P_ACTIVE = 128, 512, 0.04

Solver = Callable[[Draw], np.ndarray]


def omp(d: Draw) -> np.ndarray:
    return orthogonal_mp(d.A, d.y, tol=SAMPLES * d.noise_var)


def lasso(d: Draw) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return LassoCV(fit_intercept=False).fit(d.A, d.y).coef_


def given(d: Draw, **options: object) -> np.ndarray:
    return ss.fbmp(d.A, d.y, d.p_active, 1.0, d.noise_var, **options).mean


def learned(d: Draw) -> np.ndarray:
    return ss.fbmp(d.A, d.y).mean


PEERS = {"orthogonal_mp": omp, "LassoCV": lasso}


def compare(path: str, solver: Solver, peer: str, snr_db: float, trials: int, repeats: int) -> dict:
    """Mean over draws of the quickest run, with the solver and its peer taking turns."""
    seconds, errors = np.zeros(2), np.zeros(2)
    for seed in range(trials):
        d = draw(seed, SAMPLES, COLUMNS, P_ACTIVE, snr_db)
        jobs = [partial(method, d) for method in (solver, PEERS[peer])]
        errors += [np.sum((job() - d.x) ** 2) / np.sum(d.x**2) for job in jobs]
        seconds += [min(timeit.repeat(job, number=1, repeat=repeats)) for job in jobs]
    ours, theirs = 10 * np.log10(errors / trials)
    return {
        "path": f"ss.fbmp, {SAMPLES} × {COLUMNS} real, {snr_db} dB, {path}",
        "seconds": float(seconds[0] / trials),
        "peer": f"scikit-learn {peer}",
        "peer_seconds": float(seconds[1] / trials),
        "accuracy": f"NMSE {ours:.2f} dB; peer {theirs:.2f} dB",
    }


def snapshots(count: int, trials: int) -> dict:
    """Vectors with one support, beside the first of them alone."""
    rng, seconds = np.random.default_rng(0), np.zeros(2)
    for seed in range(trials):
        d = draw(seed, SAMPLES, COLUMNS, P_ACTIVE, 15)
        X = (d.x != 0)[:, None] * rng.standard_normal((COLUMNS, count))
        Y = d.A @ X + np.sqrt(d.noise_var) * rng.standard_normal((SAMPLES, count))
        jobs = [lambda A=d.A, y=y: ss.fbmp(A, y, shared=True).mean for y in (Y, Y[:, 0])]
        seconds += [min(timeit.repeat(job, number=1, repeat=2)) for job in jobs]
    return {
        "path": f"ss.fbmp, {SAMPLES} × {COLUMNS} real, 15 dB, {count} snapshots, shared=True",
        "seconds": float(seconds[0] / trials),
        "peer": "one snapshot",
        "peer_seconds": float(seconds[1] / trials),
    }


def voxels(side: int, count: int = 40) -> dict:
    """On-grid scatterers of 18–45 dB, in eight passes of HH and VV, with no prior given."""
    rng = np.random.default_rng(0)
    grid = ss.Grid(center=(0, 0, 0), size=(0.1 * (side - 1),) * 3, spacing=0.1)
    support = rng.choice(side**3, count, replace=False)
    x, y, z = ss.dictionary(ss.simulate({"x": [0], "y": 0, "z": 0, "snr_db": 0}), grid).positions(support).T
    As = ss.dictionaries(ss.simulate({"x": x, "y": y, "z": z, "snr_db": rng.uniform(18, 45, count)}), grid)
    job = partial(ss.fbmp, As, [A.data for A in As])
    best = job().supports[0]
    found = np.isin(best, support).sum()
    return {
        "path": f"ss.fbmp, {side**3:,} voxels, HH and VV, nothing given",
        "seconds": min(timeit.repeat(lambda: job().mean, number=1, repeat=2)),
        "accuracy": f"{found} of {count} voxels found, {len(best) - found} false",
    }


def run(quick: bool = False) -> list[dict]:
    trials, tree = 3 if quick else 50, partial(given, refine=False)
    return [
        compare("priors given, refine=False, beam 1", partial(tree, beam=1), "orthogonal_mp", 22, trials, 12),
        compare("priors given, refine=False, beam 5", tree, "orthogonal_mp", 22, trials, 12),
        compare("nothing given", learned, "LassoCV", 15, trials, 1),
        snapshots(100, min(trials, 20)),
        voxels(50 if quick else 100),
    ]
