"""From a prior and a selection rule to the quadratic form that the searches maximise."""

import math
from typing import NamedTuple

import numpy as np

from sarsparse.bayes.beam import tail_depth
from sarsparse.bayes.data import Data
from sarsparse.bayes.prior import Prior, column_sum, of_columns
from sarsparse.bayes.problem import Problem

BAYESIAN = ("map", "ml")
CRITERIA = (*BAYESIAN, "zellner", "glrt", "aic", "bic", "ric")


class Rule(NamedTuple):
    """How supports are compared, and which are admissible."""

    criterion: str = "map"
    size: int | None = None
    models: list[np.ndarray] | None = None


class Metric(NamedTuple):
    """ln p(y, s) = offset + score(s), with precision `weight` · AᴴA + diag(`ridge`) in each channel."""

    data: Data
    prior: Prior
    weight: np.ndarray  # (C,)
    ridge: np.ndarray  # (C, N or 1)
    bonus: np.ndarray  # (N or 1,) for each active column
    occam: float
    offset: float
    depth: int
    size: int | None

    def pose(self, columns: np.ndarray, gram: np.ndarray | None = None) -> Problem:
        """The problem on these columns, whose (C or 1, n, n) block of AᴴA may already be at hand."""
        gram = self.data.gram(columns, columns) if gram is None else gram
        states = len(self.prior.means)
        if states > 1:
            gram = gram.repeat(states, axis=1).repeat(states, axis=2)
        problem = self._atoms(columns, gram.diagonal(axis1=1, axis2=2).real)
        scale, atoms = problem.scale, np.arange(len(problem.bias))
        rows = np.multiply(
            gram, (self.weight[:, None] * scale)[:, :, None], dtype=problem.drive.dtype, order="C"
        )
        rows *= scale[:, None, :]
        # A column takes one mean at a time. Twice the ridge between its atoms makes H indefinite on
        # any support with two of them, and no other support reads those entries.
        for shift in range(1, states):
            twins = atoms - problem.mean_index + (problem.mean_index + shift) % states
            rows[:, atoms, twins] += 2 * of_columns(self.ridge, problem.columns) * scale**2
        rows[:, atoms, atoms] = 1.0
        return problem._replace(rows=rows, slot=atoms)

    def pose_lazily(self, matrix: np.ndarray) -> Problem:
        """For the tree search alone, which then computes just the rows of H that it needs."""
        problem = self._atoms(np.arange(self.data.count), self.data.column_energy)
        return problem._replace(matrix=np.asarray(matrix, problem.drive.dtype))

    def _atoms(self, columns: np.ndarray, column_energy: np.ndarray) -> Problem:
        """Everything but H."""
        means, half = self.prior.means, self.data.half
        mean_index = np.arange(len(columns) * len(means)) % len(means)
        columns = columns.repeat(len(means))
        ridge = of_columns(self.ridge, columns)
        diagonal = self.weight[:, None] * column_energy + ridge
        drive = self.data.correlation.take(columns, axis=1) / self.prior.noise_var[:, None]
        bias = of_columns(self.bonus, columns) - half * self.occam * np.log(diagonal).sum(axis=0)
        if means.any():
            drive += ridge * means[mean_index]
            bias -= half * (ridge * np.abs(means[mean_index]) ** 2).sum(axis=0)
        scale = 1 / np.sqrt(diagonal)
        none = np.empty((0, len(columns)), drive.dtype)
        return Problem(
            none, mean_index, none, self.weight, scale, drive * scale, bias,
            half, self.occam, self.size, columns, mean_index,
        )  # fmt: skip


def build_metric(data: Data, prior: Prior, rule: Rule) -> Metric:
    half, noise_var, criterion = data.half, prior.noise_var, rule.criterion
    offset = -half * float(data.samples @ np.log(np.pi / half * noise_var) + (data.energy / noise_var).sum())
    weight, ridge, depth = 1 / noise_var, np.zeros((len(noise_var), 1)), 2
    if criterion in BAYESIAN:
        ridge = 1 / prior.signal_var
        bonus = half * np.log(ridge).sum(axis=0)
    elif criterion == "zellner":
        gamma = (prior.signal_var * data.column_energy).mean(axis=1) / noise_var
        weight, bonus = weight * (1 + 1 / gamma), -half * np.log1p(gamma).sum(keepdims=True)
    else:
        penalties = [information_penalty(criterion, samples, data.count) for samples in data.samples]
        bonus = np.array([-half * sum(penalties)])
    if criterion in ("map", "zellner"):
        bonus = bonus + (prior.log_odds - math.log(len(prior.means)))
        offset -= _log_normaliser(prior.log_odds, data.count, rule)
        p = prior.p_active
        depth = tail_depth(column_sum(p, data.count), column_sum(p * (1 - p), data.count))
    depth = min(depth, int(data.samples.max()) or data.count)
    return Metric(data, prior, weight, ridge, bonus, float(criterion in BAYESIAN), offset, depth, rule.size)


def information_penalty(criterion: str, samples: int, columns: int) -> float:
    """η, in the rule that minimises ‖y − A x_LS‖²/σ² + η · (number of active columns)."""
    return {"glrt": 0.0, "aic": 2.0, "bic": math.log(samples), "ric": 2 * math.log(columns)}[criterion]


def _log_normaliser(log_odds: np.ndarray, count: int, rule: Rule) -> float:
    """ln of the sum, over the admissible supports, of the product of their prior odds."""
    _, size, models = rule
    if models is not None:
        return float(np.logaddexp.reduce([np.broadcast_to(log_odds, count)[model].sum() for model in models]))
    if size is None:
        return column_sum(np.logaddexp(0, log_odds), count)
    totals = np.zeros(count + 1)  # over the supports of each size in turn, within the first n columns
    for _ in range(size):
        totals = np.concatenate([[-np.inf], np.logaddexp.accumulate(totals[:-1] + log_odds)])
    return float(totals[-1])
