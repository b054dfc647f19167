"""Counting the columns outside the working set.

One effect can have more plausible columns than any working set holds. So the posterior is sampled on a random
choice of them. A column is chosen with a chance π that grows with its probability, and then has its prior
odds divided by π. It thus stands for those left out, and every sum over supports keeps its expected value.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sarsparse.bayes.metric import Metric
from sarsparse.bayes.mixture import Mixture
from sarsparse.bayes.refine import Effort, refine
from sarsparse.bayes.relocation import SLIGHT, relocated_inclusion, smoothed_inclusion
from sarsparse.bayes.screening import Screen, largest

NEGLIGIBLE = 0.005  # active columns expected outside the working set, below which it is sampled alone
UNLIKELY = 1e-9  # the probability below which a column is no candidate
STAND_INS = 768  # columns in the random choice, besides the certain ones
DENSEST = 4096  # chance of being chosen, over probability
MISJUDGED = 0.02  # probability in columns that were chosen far too rarely, from which the choice is renewed
ROUNDS = 6


class Spread(NamedTuple):
    """The posterior over all columns."""

    mixture: Mixture  # on the working set, or on stand-ins
    inclusion: np.ndarray  # (N,)
    log_total: float  # ln Σ exp(score) over all supports
    doubts: list[str]


def count_outsiders(
    metric: Metric, mixture: Mixture, screen: Screen, effort: Effort, room: int, rng: np.random.Generator
) -> Spread:
    """From the posterior on a working set, and the screen of its best support. `room` is in columns."""
    searched, inclusion = np.unique(mixture.problem.columns), screen.chances.copy()
    likely = np.flatnonzero(inclusion > UNLIKELY)
    likely = likely[largest(inclusion[likely], metric.data.most_candidates)]
    nearby = np.union1d(screen.neighbours, searched)
    inclusion[nearby] = np.maximum(inclusion[nearby], relocated_inclusion(metric, mixture, nearby, 16))

    doubts, counted = [], searched
    if inclusion.sum() - inclusion[searched].sum() <= NEGLIGIBLE:
        inclusion[searched] = smoothed_inclusion(metric, mixture)[searched]
    else:
        counted = np.union1d(nearby, likely)
        for _ in range(ROUNDS):
            slight = max(float(np.minimum(inclusion[counted], SLIGHT).sum()), UNLIKELY)
            density = min(min(STAND_INS, room) / slight, DENSEST)
            chance = np.minimum(density * inclusion[counted], 1)
            chance[counted.searchsorted(mixture.problem.columns[mixture.best])] = 1
            mixture = _sample_stand_ins(metric, mixture, counted, chance, effort, rng)
            inclusion[counted] = found = relocated_inclusion(metric, mixture, counted)
            if found[np.minimum(density * found, 1) > 8 * chance].sum() < MISJUDGED:
                break
        else:
            doubts.append("the count of rivals outside the working set had not settled when it stopped")
        strong = counted[(chance == 1) & (found >= SLIGHT)]
        inclusion[strong] = mixture.column_inclusion(len(inclusion))[strong]

    uncounted = max(float(inclusion.sum() - inclusion[counted].sum()), 0.0)
    if uncounted > 0.05:
        doubts.append(f"about {uncounted:.2f} active columns are expected among those too many to search")
    return Spread(mixture, np.minimum(inclusion, 1), mixture.log_total + uncounted, doubts)


def _sample_stand_ins(
    metric: Metric,
    start: Mixture,
    columns: np.ndarray,
    chance: np.ndarray,
    effort: Effort,
    rng: np.random.Generator,
) -> Mixture:
    """Columns are chosen at even steps through their summed chances, so that neighbours share a stand-in."""
    steps = np.floor(np.append(0, chance.cumsum()) + rng.random())
    chosen = (np.diff(steps) > 0) | (chance == 1)
    problem = metric.pose(columns[chosen])
    problem = replace(problem, bias=problem.bias - np.log(chance[chosen]).repeat(len(metric.prior.means)))
    return refine(problem, [problem.mask_of(start.problem, start.best)], effort, rng)
