"""Activity, signal variance and noise variance from the data, by expectation–maximisation."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logit

from sarsparse.bayes.beam import grow_tree
from sarsparse.bayes.data import Data
from sarsparse.bayes.metric import Rule, build_metric
from sarsparse.bayes.mixture import Mixture
from sarsparse.bayes.prior import Prior

NOISE_FLOOR = 1e-14  # of ‖y‖², below which the residual energy is rounding error
CANCELLATION = 10.0  # the most that a first guess lets the columns' own energy exceed that of their sum
SINGULAR = 1e6  # one column's energy over the data's, beyond which a fit is not believed at all
TOLERANCE = 0.03  # in the logarithm of each hyperparameter


class Given(NamedTuple):
    """A `Prior` in which None stands for what is to be learned."""

    log_odds: np.ndarray | None
    signal_var: np.ndarray | None
    noise_var: np.ndarray | None
    means: np.ndarray

    @property
    def prior(self) -> Prior | None:
        """The prior, if nothing is left to learn."""
        if self.log_odds is None or self.signal_var is None or self.noise_var is None:
            return None
        return Prior(self.log_odds, self.signal_var, self.noise_var, self.means)


def first_guess(given: Given, data: Data, columns: np.ndarray, gram: np.ndarray) -> Prior:
    """From the greedy least-squares fit whose size has most evidence, which needs no scale to be known."""
    unit = Prior(np.zeros(1), np.ones((1, 1)), floor_noise(data, data.energy), np.zeros(1))
    problem = build_metric(data, unit, Rule("glrt")).pose(columns, gram)
    longest, depth = min(len(columns), int(data.samples.min()) // 2), 16
    while True:
        depth = min(2 * depth, longest)
        paths, _ = grow_tree(problem, 1, depth, depth)
        amplitudes = problem.fit(paths).mean
        explained = (data.correlation[:, columns[paths]].conj() * amplitudes).real.sum(axis=2).T
        # Past the numerical rank of the columns, what a fit seems to explain is rounding error.
        largest = np.sqrt(SINGULAR * data.energy / data.column_energy.mean(axis=1))
        believable = largest >= np.abs(amplitudes).max(axis=2, initial=0).T
        sound = np.logical_and.accumulate(believable.all(axis=1))
        size = int(_evidence(data, explained[sound]).argmax())
        if 2 * size < depth or depth == longest:
            break
    unexplained = (data.energy - explained[size]) / (data.samples - size)
    nearest = np.abs(amplitudes[:, size, :size, None] - given.means).min(axis=2)
    # Least squares gives nearly equal columns huge opposed amplitudes, which say nothing of the prior.
    plausible = CANCELLATION * explained[size] / data.column_energy.mean(axis=1)
    return _estimate(given, data, size, np.minimum((nearest**2).sum(axis=1), plausible), unexplained)


def _evidence(data: Data, explained: np.ndarray) -> np.ndarray:
    """Of nested fits of size 0, 1, …, from the (sizes, C) energy that they explain.

    This is Zellner's prior, with each size given its most likely variances and an equal share of the prior.
    """
    sizes = np.arange(len(explained))
    inside, outside = sizes[:, None], data.samples - sizes[:, None]
    noise = floor_noise(data, (data.energy - explained) / outside)
    signal = np.maximum(explained / np.maximum(inside, 1), noise)
    fit = -data.half * (outside * np.log(noise) + inside * np.log(signal)).sum(axis=1)
    return fit + gammaln(sizes + 1) + gammaln(data.count - sizes + 1)


def maximise(given: Given, data: Data, prior: Prior, mixture: Mixture) -> Prior:
    """The prior under which the posterior's expected log joint is greatest."""
    weights, supports, fit = mixture.components
    problem, present = mixture.problem, supports >= 0
    columns = problem.columns.take(supports)
    centres = prior.means[problem.mean_index.take(supports)] * present
    ridge = present / np.broadcast_to(prior.signal_var, data.correlation.shape)[:, columns]
    spread = np.abs(fit.mean - centres) ** 2 + fit.variance

    # E‖y − Ax‖² follows from the normal equations, without a product with A.
    explained = (data.correlation[:, columns].conj() * fit.mean).real
    shrinkage = present - ridge * (fit.variance + (fit.mean.conj() * (fit.mean - centres)).real)
    misfit = data.energy + (prior.noise_var[:, None, None] * shrinkage - explained).sum(axis=2) @ weights
    return _estimate(
        given, data, weights @ present.sum(axis=1), spread.sum(axis=2) @ weights, misfit / data.samples
    )


def _estimate(given: Given, data: Data, size: float, spread: np.ndarray, noise_var: np.ndarray) -> Prior:
    """From the number of active columns, and their (C,) summed squared distance from their means."""
    noise_var = floor_noise(data, noise_var) if given.noise_var is None else given.noise_var
    # Many columns too faint to detect cannot be told from noise, so they are called noise.
    detectable = noise_var / data.column_energy.mean(axis=1) * max(math.log(data.count), 1) / len(noise_var)
    least = np.maximum(detectable - np.abs(given.means).min() ** 2, 1e-3 * detectable)
    signal_var = np.maximum(spread / max(size, 1e-300), least)[:, None]
    expected = np.clip(size, 0.1, min(data.count, data.samples.min()) / 2)
    return Prior(
        log_odds=logit([expected / data.count]) if given.log_odds is None else given.log_odds,
        signal_var=signal_var if given.signal_var is None else given.signal_var,
        noise_var=noise_var,
        means=given.means,
    )


def floor_noise(data: Data, noise_var: np.ndarray) -> np.ndarray:
    """A channel of zeros has no scale, so any positive variance will do for it."""
    return np.maximum(noise_var, NOISE_FLOOR * np.where(data.energy > 0, data.energy, 1.0))


def converged(old: Prior, new: Prior) -> bool:
    changes = (
        new.log_odds - old.log_odds,
        np.log(new.signal_var / old.signal_var),
        np.log(new.noise_var / old.noise_var),
    )
    return all(np.abs(change).max() < TOLERANCE for change in changes)
