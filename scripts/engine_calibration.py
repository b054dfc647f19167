"""How far the engine's probabilities can be trusted, on simulated data.

    python scripts/engine_calibration.py sets    95% credible sets among correlated columns, beside SuSiE's
    python scripts/engine_calibration.py noise   how often pure noise is taken for a signal

Nothing but A and y is given to either method. It needs the `benchmark` extra.
"""

import argparse
import time
import warnings

import numpy as np

import sarsparse as ss
from sarsparse.estimator import FBMPRegressor

SAMPLES, BLOCKS, BLOCK = 200, 20, 15
NOISE_SHAPES = ((20, 50), (32, 100), (128, 512), (200, 50), (100, 5000))


def block_problem(seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """X, y and the true columns.

    Each block has its own correlation, of 0.8 to 0.99. One to five columns, anywhere, have Gaussian effects
    that explain 10–60% of the variance of y.
    """
    rng = np.random.default_rng(seed)
    correlation = rng.uniform(0.8, 0.99, (BLOCKS, 1))
    common, own = rng.normal(size=(SAMPLES, BLOCKS, 1)), rng.normal(size=(SAMPLES, BLOCKS, BLOCK))
    X = (np.sqrt(correlation) * common + np.sqrt(1 - correlation) * own).reshape(SAMPLES, -1)
    true = rng.choice(X.shape[1], rng.integers(1, 6), replace=False)
    signal, explained = X[:, true] @ rng.normal(size=len(true)), rng.uniform(0.1, 0.6)
    return X, signal + signal.std() * np.sqrt(1 / explained - 1) * rng.normal(size=SAMPLES), true


def our_sets(X: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    return [found.columns for found in FBMPRegressor().fit(X, y).credible_sets()]


def susie_sets(X: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    from pysusie import susie

    with warnings.catch_warnings(action="ignore"):
        return [np.asarray(columns) for columns in susie(X, y).sets["cs"] or []]


def sets(seeds: range) -> None:
    print("| Method | Sets | Hold a true column | Mean size | Median size | Power | CPU ms |")
    print("|---" * 7 + "|")
    for name, method in (("`FBMPRegressor`", our_sets), ("SuSiE (pysusie)", susie_sets)):
        method(*block_problem(0)[:2])  # compiles
        right, sizes, found, start = [], [], [], time.process_time()
        for X, y, true in map(block_problem, seeds):
            listed = method(X, y)
            right += [np.isin(columns, true).any() for columns in listed]
            sizes += [len(columns) for columns in listed]
            found += [any(column in columns for columns in listed) for column in true]
        milliseconds = 1e3 * (time.process_time() - start) / len(seeds)
        print(
            f"| {name} | {len(right)} | {np.mean(right):.1%} | {np.mean(sizes):.1f} | {np.median(sizes):g} "
            f"| {np.mean(found):.1%} | {milliseconds:.0f} |",
            flush=True,
        )


def noise(seeds: range) -> None:
    print("| M × N | Real | Complex |\n|---|---|---|")
    for shape in NOISE_SHAPES:
        rates = [np.mean([false_alarm(seed, shape, unit) for seed in seeds]) for unit in (0, 1j)]
        print(f"| {shape[0]} × {shape[1]} | {rates[0]:.1%} | {rates[1]:.1%} |", flush=True)


def false_alarm(seed: int, shape: tuple[int, int], unit: complex) -> bool:
    """Whether the best support of pure noise is not empty. `unit` is 0 for real data, or j."""
    real, imaginary = np.random.default_rng(seed).normal(size=(2, shape[0], shape[1] + 1))
    values = real + unit * imaginary
    return len(ss.fbmp(values[:, 1:], values[:, 0]).supports[0]) > 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=("sets", "noise"))
    parser.add_argument("--trials", type=int, help="problems; by default 500 for sets and 200 for noise")
    parser.add_argument("--seed", type=int, default=0, help="of the first problem")
    options = parser.parse_args()
    study, trials = (sets, 500) if options.study == "sets" else (noise, 200)
    study(range(options.seed, options.seed + (options.trials or trials)))


if __name__ == "__main__":
    main()
