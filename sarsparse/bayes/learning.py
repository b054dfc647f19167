"""Activity, signal variance and noise variance from the data, by expectation–maximisation.

What is learned of the signal is the energy ‖a x‖² that an active column adds to y, which has no part in the
column's units. Columns that are always in get a wide prior, and say nothing about the others.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logit

from sarsparse.bayes.beam import grow_tree
from sarsparse.bayes.data import Data
from sarsparse.bayes.metric import Rule, build_metric
from sarsparse.bayes.mixture import Mixture
from sarsparse.bayes.prior import Given, Prior, of_columns

NOISE_FLOOR = 1e-14  # of ‖y‖², below which the residual energy is rounding error
CANCELLATION = 10.0  # the most that a first guess lets the columns' own energy exceed that of their sum
SINGULAR = 1e6  # one column's energy over the data's, beyond which a fit is not believed at all
WIDE = 100.0  # the prior energy of a column that is always in, over the data's
FEWEST = 0.1  # active columns that a learned prior expects
TOLERANCE = 0.03  # in the logarithm of each hyperparameter


class Estimate(NamedTuple):
    """The hyperparameters that can be learned."""

    expected: float  # number of active columns, among those that may be in or out
    energy: np.ndarray  # (C or 1,) that an active column adds to y
    noise_var: np.ndarray  # (C,)

    def prior(self, given: Given, data: Data) -> Prior:
        log_odds = logit([self.expected / max(given.free, 1)]) if given.log_odds is None else given.log_odds
        signal_var = given.signal_var
        if signal_var is None:
            signal_var = self.energy[:, None] / _units(given, data)
            if len(given.always):
                wide = WIDE * _pooled(given, _scale(data))[:, None] / data.column_energy[:, given.always]
                signal_var = signal_var * np.ones(data.count)
                signal_var[:, given.always] = wide if len(wide) == len(signal_var) else wide.mean(axis=0)
        return Prior(given.pinned(log_odds), signal_var, self.noise_var, given.means)

    def is_near(self, other: "Estimate", given: Given) -> bool:
        """In all that is being learned."""
        known = (given.log_odds, given.signal_var, given.noise_var)
        ratios = (
            self.expected / other.expected,
            self.energy / other.energy,
            self.noise_var / other.noise_var,
        )
        learned = (ratio for ratio, value in zip(ratios, known, strict=True) if value is None)
        return all(np.abs(np.log(ratio)).max() < TOLERANCE for ratio in learned)


def first_guess(
    given: Given, data: Data, columns: np.ndarray, gram: np.ndarray, null: bool = False
) -> Estimate:
    """From the greedy least-squares fit whose size has most evidence, which needs no scale to be known.

    The `null` guess takes all that the columns which are always in leave of y to be noise.
    """
    noise_var = _pooled(given, _scale(data)) * np.ones(data.channels) / data.samples
    blank = Prior(given.pinned(np.zeros(1)), np.ones((1, 1)), noise_var, np.zeros(1))
    problem = build_metric(data, blank, Rule("glrt")).pose(columns, gram)
    longest = min(len(columns), (int(data.samples.min()) + len(given.always)) // 2)
    depth = 16 + len(given.always)
    while True:
        depth = min(2 * depth, longest)
        paths, _ = grow_tree(problem, 1, depth, depth)
        amplitudes, chosen = problem.fit(paths).mean, columns[paths]
        explained = (data.correlation[:, chosen].conj() * amplitudes).real.sum(axis=2).T
        # Past the numerical rank of the columns, what a fit seems to explain is rounding error.
        strongest = (np.abs(amplitudes) ** 2 * data.column_energy[:, chosen]).max(axis=2, initial=0)
        sound = np.logical_and.accumulate((data.energy >= strongest.T / SINGULAR).all(axis=1))
        fixed = int(np.isin(chosen[sound][-1], given.always)[paths[sound][-1] >= 0].sum())  # these come first
        size = fixed + int(_evidence(given, data, explained[sound][fixed:], fixed).argmax())
        if null or 2 * size < depth + fixed or depth == longest:
            break
    size = fixed if null else size
    unexplained = (data.energy - explained[size]) / (data.samples - size)
    nearest = np.abs(amplitudes[:, size, fixed:size, None] - given.means).min(axis=2)
    spread = (nearest**2 * of_columns(_units(given, data), chosen[size, fixed:size])).sum(axis=1)
    # Least squares gives nearly equal columns huge opposed amplitudes, which say nothing of the prior.
    plausible = CANCELLATION * (explained[size] - explained[fixed])
    return _estimate(given, data, size - fixed, np.minimum(spread, plausible), unexplained)


def _evidence(given: Given, data: Data, explained: np.ndarray, fixed: int) -> np.ndarray:
    """Of nested fits with 0, 1, … columns past the `fixed` ones, from the (sizes, C) energy they explain.

    This is Zellner's prior, with each size given its most likely variances and an equal share of the prior.
    """
    sizes = np.arange(len(explained))
    inside, outside = sizes[:, None], data.samples - fixed - sizes[:, None]
    noise = _pooled(given, floor_noise(data, (data.energy - explained) / outside), outside)
    signal = np.maximum(_pooled(given, explained - explained[0]) / np.maximum(inside, 1), noise)
    fit = -data.half * (outside * np.log(noise) + inside * np.log(signal)).sum(axis=1)
    return fit + gammaln(sizes + 1) + gammaln(given.free - sizes + 1)


def maximise(given: Given, data: Data, prior: Prior, mixture: Mixture) -> Estimate:
    """The hyperparameters under which the posterior's expected log joint is greatest."""
    weights, supports, fit = mixture.components
    problem, present = mixture.problem, supports >= 0
    columns = problem.columns.take(supports)
    centres = prior.means[problem.mean_index.take(supports)] * present
    ridge = present / np.broadcast_to(prior.signal_var, data.correlation.shape)[:, columns]
    free = present & ~np.isin(columns, given.always)
    units = np.broadcast_to(_units(given, data), data.correlation.shape)[:, columns]
    spread = (np.abs(fit.mean - centres) ** 2 + fit.variance) * units * free

    # E‖y − Ax‖² follows from the normal equations, without a product with A.
    explained = (data.correlation[:, columns].conj() * fit.mean).real
    shrinkage = present - ridge * (fit.variance + (fit.mean.conj() * (fit.mean - centres)).real)
    misfit = data.energy + (prior.noise_var[:, None, None] * shrinkage - explained).sum(axis=2) @ weights
    size = weights @ free.sum(axis=1)
    return _estimate(given, data, size, spread.sum(axis=2) @ weights, misfit / data.samples)


def _estimate(given: Given, data: Data, size: float, spread: np.ndarray, noise_var: np.ndarray) -> Estimate:
    """From the number of active columns, and the (C,) summed energy of their departures from their means."""
    if given.noise_var is None:
        noise_var = _pooled(given, floor_noise(data, noise_var), data.samples) * np.ones(data.channels)
    else:
        noise_var = given.noise_var
    # Many columns too faint to detect cannot be told from noise, so they are called noise.
    detectable = noise_var * max(math.log(data.count), 1) / data.channels
    least = detectable
    if given.means.any():
        least = np.maximum(least - np.abs(given.means).min() ** 2 * _units(given, data)[:, 0], 1e-3 * least)
    energy = np.maximum(_pooled(given, spread) / max(size, 1e-300), _pooled(given, least))
    expected = min(max(size, FEWEST), max(min(given.free, data.samples.min()), 1) / 2)
    return Estimate(expected, energy, noise_var)


def _units(given: Given, data: Data) -> np.ndarray:
    """(C or 1, N or 1) energy for each unit of |x|². Given means tie x to the columns' own units."""
    return data.column_energy.mean(axis=1, keepdims=True) if given.means.any() else data.brief_energy


def _pooled(given: Given, values: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """The weighted mean over the last axis, of channels, if they share their variances."""
    if not given.shared:
        return values
    return np.average(values, -1, np.broadcast_to(weights, values.shape), keepdims=True)


def _scale(data: Data) -> np.ndarray:
    """(C,) ‖y‖². A channel of zeros has no scale, so any positive number will do for it."""
    return np.where(data.energy > 0, data.energy, 1.0)


def floor_noise(data: Data, noise_var: np.ndarray) -> np.ndarray:
    return np.maximum(noise_var, NOISE_FLOOR * _scale(data))
