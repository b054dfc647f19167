"""`ss.fbmp` beside scikit-learn's orthogonal matching pursuit, and on a dictionary of a million voxels.

All data is simulated. Every timed call includes the MMSE estimate.
"""

import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.linear_model import orthogonal_mp

import sarsparse as ss

SAMPLES, COLUMNS, P_ACTIVE, NOISE_VAR = 128, 512, 0.04, 0.001

Solver = Callable[[np.ndarray, np.ndarray], np.ndarray]


def omp(A: np.ndarray, y: np.ndarray) -> np.ndarray:
    return orthogonal_mp(A, y, tol=SAMPLES * NOISE_VAR)


def given(A: np.ndarray, y: np.ndarray, **options: object) -> np.ndarray:
    return ss.fbmp(A, y, P_ACTIVE, 1.0, NOISE_VAR, **options).mean


def compare(path: str, solver: Solver, trials: int, repeats: int) -> dict:
    """Mean over draws of the quickest run, with the solver and its peer taking turns."""
    rng = np.random.default_rng(0)
    seconds, errors = np.zeros(2), np.zeros(2)
    for _ in range(trials):
        A = rng.standard_normal((SAMPLES, COLUMNS))
        A /= np.linalg.norm(A, axis=0)
        x = rng.standard_normal(COLUMNS) * (rng.random(COLUMNS) < P_ACTIVE)
        y = A @ x + np.sqrt(NOISE_VAR) * rng.standard_normal(SAMPLES)
        jobs = [partial(method, A, y) for method in (solver, omp)]
        errors += [np.sum((job() - x) ** 2) / np.sum(x**2) for job in jobs]
        seconds += [min(timeit.repeat(job, number=1, repeat=repeats)) for job in jobs]
    ours, theirs = 10 * np.log10(errors / trials)
    return {
        "path": f"ss.fbmp, {SAMPLES} × {COLUMNS} real, {path}",
        "seconds": float(seconds[0] / trials),
        "peer": "scikit-learn orthogonal_mp",
        "peer_seconds": float(seconds[1] / trials),
        "accuracy": f"NMSE {ours:.1f} dB; peer {theirs:.1f} dB",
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
    trials = 3 if quick else 20
    return [
        compare("priors given, refine=False, beam 1", partial(given, beam=1, refine=False), trials, 30),
        compare("priors given, refine=False, beam 5", partial(given, refine=False), trials, 30),
        compare("priors given", given, trials, 2),
        compare("nothing given", lambda A, y: ss.fbmp(A, y).mean, trials, 2),
        voxels(50 if quick else 100),
    ]


if __name__ == "__main__":
    print(*run(), sep="\n")
