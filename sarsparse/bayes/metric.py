"""From a prior and a selection rule to the quadratic form that the searches maximise."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sarsparse.bayes.data import Data
from sarsparse.bayes.prior import Prior, column_sum, of_columns
from sarsparse.bayes.problem import Problem

BAYESIAN = ("map", "ml")
CRITERIA = (*BAYESIAN, "zellner", "glrt", "aic", "bic", "ric")
WITH_ACTIVITY = ("map", "zellner")
TAIL_SIGMAS = 3.8906  # the paper's Pr(more active columns than the depth) = 5e-5


class Rule(NamedTuple):
    """How supports are compared, and which are admissible."""

    criterion: str = "map"
    size: int | None = None
    models: list[np.ndarray] | None = None


@dataclass
class Metric:
    """ln p(y, s) = offset + score(s), with precision `weight` · AᴴA + diag(`ridge`) in each channel."""

    data: Data
    prior: Prior
    rule: Rule
    weight: np.ndarray  # (C,)
    ridge: np.ndarray  # (C, N or 1)
    bonus: np.ndarray  # (N or 1,) for each active column

    @cached_property
    def offset(self) -> float:
        data, noise_var = self.data, self.prior.noise_var
        misfit = data.samples @ np.log(np.pi / data.half * noise_var) + (data.energy / noise_var).sum()
        priced = self.rule.criterion in WITH_ACTIVITY
        return -data.half * misfit - (
            _log_normaliser(self.prior.log_odds, data.count, self.rule) if priced else 0
        )

    @property
    def depth(self) -> int:
        """Of the tree: the paper's, from the prior mean and variance of the number of active columns."""
        count, p, depth = self.data.count, self.prior.p_active, 2
        if self.rule.criterion in WITH_ACTIVITY:
            expected = column_sum(p, count)
            depth = math.ceil(expected + TAIL_SIGMAS * math.sqrt(expected - column_sum(p * p, count)))
        return min(depth, max(self.data.samples.tolist()) or count)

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
        problem.rows, problem.slot = rows, atoms
        return problem

    def pose_lazily(self, matrix: np.ndarray) -> Problem:
        """For the tree search alone, which then computes just the rows of H that it needs."""
        problem = self._atoms(np.arange(self.data.count), self.data.column_energy)
        problem.matrix = np.asarray(matrix, problem.drive.dtype)
        return problem

    def _atoms(self, columns: np.ndarray, column_energy: np.ndarray) -> Problem:
        """Everything but H."""
        means, half, occam = self.prior.means, self.data.half, float(self.rule.criterion in BAYESIAN)
        mean_index = np.zeros(len(columns), int)
        if len(means) > 1:
            columns, mean_index = columns.repeat(len(means)), np.tile(np.arange(len(means)), len(columns))
        ridge, weight = of_columns(self.ridge, columns), self.weight
        scale = 1 / np.sqrt(weight[:, None] * column_energy + ridge)
        drive = self.data.correlation.take(columns, axis=1) / self.prior.noise_var[:, None]
        bias = of_columns(self.bonus, columns) + 2 * half * occam * np.log(scale).sum(axis=0)
        if np.count_nonzero(means):
            drive += ridge * means[mean_index]
            bias -= half * (ridge * np.abs(means[mean_index]) ** 2).sum(axis=0)
        none = np.empty((0, len(columns)), drive.dtype)
        return Problem(
            none, mean_index, none, weight, scale, drive * scale, bias,
            half, occam, self.rule.size, columns, mean_index,
        )  # fmt: skip


def build_metric(data: Data, prior: Prior, rule: Rule) -> Metric:
    half, noise_var, criterion = data.half, prior.noise_var, rule.criterion
    weight, ridge = 1 / noise_var, np.zeros((len(noise_var), 1))
    if criterion in BAYESIAN:
        ridge = 1 / prior.signal_var
        bonus = half * np.log(ridge).sum(axis=0)
    elif criterion == "zellner":
        gamma = (prior.signal_var * data.column_energy).mean(axis=1) / noise_var
        weight, bonus = weight * (1 + 1 / gamma), -half * np.log1p(gamma).sum(keepdims=True)
    else:
        penalties = [information_penalty(criterion, samples, data.count) for samples in data.samples]
        bonus = np.array([-half * sum(penalties)])
    if criterion in WITH_ACTIVITY:
        bonus = bonus + (prior.log_odds - math.log(len(prior.means)))
    return Metric(data, prior, rule, weight, ridge, bonus)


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
