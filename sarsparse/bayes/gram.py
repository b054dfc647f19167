"""The engine's entry for callers who hold AᴴA and Aᴴy."""

from typing import Any

import numpy as np

from sarsparse.bayes.beam import beam_search
from sarsparse.bayes.checks import VARIANCES, bounded, check_gram, indices, numbers, whole
from sarsparse.bayes.data import Data
from sarsparse.bayes.metric import LARGEST_SCORE, Rule, build_metric
from sarsparse.bayes.mixture import Mixture
from sarsparse.bayes.posterior import Posterior
from sarsparse.bayes.prior import Prior
from sarsparse.bayes.refine import Effort, climb, refine
from sarsparse.errors import InputError

CHEAP_DRAWS = 160  # columns, up to which the chains may be lengthened
UNSAMPLED = "with draws=0, every support but the best is left out"


def fbmp_gram(
    gram: Any,
    correlation: Any,
    *,
    log_odds: Any,
    signal_var: Any,
    noise_var: Any,
    beam: int = 5,
    start: Any = None,
    hypotheses: int = 16,
    draws: int = 16,
) -> Posterior:
    """The posterior of C channels with one support, from their sufficient statistics.

    Args:
        gram: (C, N, N) AᴴA, Hermitian and positive semidefinite.
        correlation: (C, N) Aᴴy.
        log_odds: (N,) prior ln(p / (1 − p)) of each column.
        signal_var: (N,) variance of each active coefficient.
        noise_var: per sample; one number, or (C,).
        beam: survivors at each level of the tree search.
        start: a good support, as column numbers or a mask. It takes the place of the tree search.
        hypotheses: how many supports to rank.
        draws: Gibbs passes; in small problems, raised up to fourfold until the chains agree. Few
            suffice for `inclusion`; the moments and credible sets want a few hundred. With 0,
            the result is the best support alone, found by climbing, at a small part of the cost.

    Log joints are relative to the likelihood of the empty support, and estimates are (N, C).
    """
    gram, correlation = numbers(gram, "gram"), numbers(correlation, "correlation")
    if correlation.ndim != 2 or gram.shape != (*correlation.shape, correlation.shape[1]):
        raise InputError(
            f"gram must be (C, N, N) and correlation (C, N), not {gram.shape} and {correlation.shape}"
        )
    check_gram(gram, "gram")
    channels, count = correlation.shape
    data = Data(
        gram=lambda rows, columns: gram[:, rows[:, None], columns],
        correlation=correlation.astype(np.result_type(gram, correlation)),
        column_energy=gram.diagonal(axis1=1, axis2=2).real,
        energy=np.zeros(channels),
        samples=np.zeros(channels, int),
        single=False,
        zero=np.zeros(0, int),
    )
    prior = Prior(
        log_odds=bounded(log_odds, "log_odds", count, -LARGEST_SCORE, LARGEST_SCORE),
        signal_var=np.tile(bounded(signal_var, "signal_var", count, *VARIANCES), (channels, 1)),
        noise_var=bounded(noise_var, "noise_var", channels, *VARIANCES) * np.ones(channels),
        means=np.zeros(1),
    )
    hypotheses, draws = whole(hypotheses, "hypotheses", 1), 0 if draws == 0 else whole(draws, "draws", 8)
    metric = build_metric(data, prior, Rule())
    problem = metric.pose(np.arange(count), gram)
    if start is None:
        seeds = beam_search(problem, whole(beam, "beam", 1), metric.depth).leaders(hypotheses)
    else:
        seeds = [problem.mask(indices(start, "start", count))]
    best = climb(problem, seeds[0])
    if draws == 0:
        return Posterior(metric, Mixture.over(problem, np.flatnonzero(best)[None]), [UNSAMPLED])
    effort = Effort(hypotheses, draws, 4 * draws if count <= CHEAP_DRAWS else draws)
    return Posterior(metric, refine(problem, [best, *seeds], effort, np.random.default_rng(0)))
