"""From a prior and a selection rule to the quadratic form that the searches maximise."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sarsparse.bayes._algebra import aligned, scale_rows
from sarsparse.bayes.data import Data
from sarsparse.bayes.prior import Prior, column_sum, is_alike, of_columns
from sarsparse.bayes.problem import Problem
from sarsparse.errors import InputError

BAYESIAN = ("map", "ml")
CRITERIA = (*BAYESIAN, "zellner", "glrt", "aic", "bic", "ric")
WITH_ACTIVITY = ("map", "zellner")
CERTAINTY = 1e3  # more than any channel's ln det term can charge for one column
LARGEST_SCORE = 1e280  # leaves room for division by the smallest pivot
TAIL_SIGMAS = 3.8906  # the paper's Pr(more active columns than the depth) = 5e-5


class Rule(NamedTuple):
    """How supports are compared, and which are admissible."""

    criterion: str = "map"
    size: int | None = None
    models: list[np.ndarray] | None = None


@dataclass
class Metric:
    """ln p(y, s) = offset + score(s), with precision `weight` · AᴴA + diag(`ridge`).

    There is one precision for each channel, or G = 1 where all channels have the same.
    """

    data: Data
    prior: Prior
    rule: Rule
    weight: np.ndarray  # (G,)
    ridge: np.ndarray  # (G, N or 1)
    bonus: np.ndarray  # (N or 1,) for each active column
    certainty: float  # the part of the bonus that keeps a column always in

    @cached_property
    def offset(self) -> float:
        data, noise_var = self.data, self.prior.noise_var
        misfit = data.samples @ np.log(np.pi / data.half * noise_var) + (data.energy / noise_var).sum()
        priced = self.rule.criterion in WITH_ACTIVITY
        normaliser = _log_normaliser(self.prior, data.count, self.rule) if priced else 0.0
        return -data.half * misfit - normaliser - self.certainty * len(self.prior.always)

    @property
    def depth(self) -> int:
        """Of the tree: the paper's, from the prior mean and variance of the number of active columns."""
        count, p, depth = self.data.count, self.prior.p_active, 2 + len(self.prior.always)
        if self.rule.criterion in WITH_ACTIVITY:
            expected = column_sum(p, count)
            depth = math.ceil(expected + TAIL_SIGMAS * math.sqrt(column_sum(p - p * p, count)))
        return min(depth, max(self.data.samples.tolist()) or count)

    def pose(self, columns: np.ndarray, gram: np.ndarray | None = None) -> Problem:
        """The problem on these columns, whose (C or 1, n, n) block of AᴴA may already be at hand."""
        gram = self.data.gram(columns, columns) if gram is None else gram
        return self._with_rows(columns, np.arange(len(columns)), gram, gram.diagonal(axis1=1, axis2=2).real)

    def pose_rows(self, members: np.ndarray, columns: np.ndarray) -> Problem:
        """The problem on the sorted `columns`, with rows of H for just those that are `members`."""
        gram, energy = self.data.gram(members, columns), self.data.exact_energy(columns)
        return self._with_rows(columns, columns.searchsorted(members), gram, energy)

    def _with_rows(
        self, columns: np.ndarray, places: np.ndarray, gram: np.ndarray, energy: np.ndarray
    ) -> Problem:
        """`gram` holds the rows of AᴴA for columns[places], and `energy` its whole diagonal."""
        states = len(self.prior.means)
        if states > 1:
            gram, energy = gram.repeat(states, axis=1).repeat(states, axis=2), energy.repeat(states, axis=1)
        problem = self._atoms(columns, energy)
        scale, atoms = problem.scale, (places[:, None] * states + np.arange(states)).ravel()
        slots, left = np.arange(len(atoms)), self.weight[:, None] * scale.take(atoms, axis=1)
        rows = aligned((len(scale), *gram.shape[1:]), problem.drive.dtype, 0)
        scale_rows(np.ascontiguousarray(gram), left, scale, rows)
        # A column takes one mean at a time. Twice the ridge between its atoms makes H indefinite on
        # any support with two of them, and no other support reads those entries.
        for shift in range(1, states):
            twins = atoms - atoms % states + (atoms + shift) % states
            rows[:, slots, twins] += 2 * of_columns(self.ridge, problem.columns[atoms]) * scale[:, atoms] ** 2
        rows[:, slots, atoms] = 1.0
        problem.rows, problem.slot = rows, np.full(len(problem.bias), -1)
        problem.slot[atoms] = slots
        return problem

    def pose_lazily(self, matrix: np.ndarray) -> Problem:
        """For the tree search alone, which then computes just the rows of H that it needs."""
        problem = self._atoms(np.arange(self.data.count), self.data.column_energy)
        problem.matrix = np.asarray(matrix, problem.drive.dtype)
        return problem

    def _atoms(self, columns: np.ndarray, column_energy: np.ndarray) -> Problem:
        """Everything but H."""
        data, means, half = self.data, self.prior.means, self.data.half
        occam = data.channels / len(self.weight) if self.rule.criterion in BAYESIAN else 0.0
        mean_index = np.zeros(len(columns), int)
        if len(means) > 1:
            columns, mean_index = columns.repeat(len(means)), np.tile(np.arange(len(means)), len(columns))
        ridge, weight = of_columns(self.ridge, columns), self.weight
        with np.errstate(all="ignore"):
            precision = weight[:, None] * column_energy + ridge
            scale = 1 / np.sqrt(precision if occam else np.where(precision == 0, 1.0, precision), order="C")
            drive = data.correlation.take(columns, axis=1) / self.prior.noise_var[:, None]
            cost = -2 * half * occam * np.log(scale).sum(axis=0)
            if np.count_nonzero(means):
                drive += ridge * means[mean_index]
                cost += half * occam * (ridge * np.abs(means[mean_index]) ** 2).sum(axis=0)
            drive *= scale
            if not abs(np.vdot(drive, drive) + cost.sum()) < LARGEST_SCORE:
                raise InputError(
                    "the scores overflow: signal_var, noise_var or means are out of scale with the data"
                )
        samples = int(data.samples[0])
        chance = min(math.sqrt(2 * math.log(len(columns) + 1) / half / samples), 0.5) if samples else 0.0
        none, bias = np.empty((0, len(columns)), drive.dtype), of_columns(self.bonus, columns) - cost
        return Problem(
            none, mean_index, none, weight, scale, drive, bias,
            half, occam, self.rule.size, columns, mean_index, chance,
        )  # fmt: skip


def build_metric(data: Data, prior: Prior, rule: Rule) -> Metric:
    half, noise_var, signal_var, criterion = data.half, prior.noise_var, prior.signal_var, rule.criterion
    if len(data.column_energy) == 1 and is_alike(noise_var) and is_alike(signal_var):
        noise_var, signal_var = noise_var[:1], signal_var[:1]
    weight, ridge = 1 / noise_var, np.zeros((len(noise_var), 1))
    if criterion in BAYESIAN:
        ridge = ridge + 1 / signal_var
        bonus = half * data.channels / len(ridge) * np.log(ridge).sum(axis=0)
    elif criterion == "zellner":
        snr = signal_var * data.column_energy / noise_var[:, None]
        free = np.broadcast_to(np.isfinite(prior.log_odds), data.count)
        gamma = (snr[:, free] if free.any() else snr).mean(axis=1)
        weight, bonus = weight * (1 + 1 / gamma), -half * data.channels * np.log1p(gamma).mean(keepdims=True)
    else:
        penalties = [information_penalty(criterion, samples, data.count) for samples in data.samples]
        bonus = np.array([-half * sum(penalties)])

    log_odds, certainty = prior.log_odds, 0.0
    if len(log_odds) == data.count and np.isinf(log_odds).any():
        certainty = _certainty(data, prior)
        bonus = bonus + np.select([log_odds == np.inf, log_odds == -np.inf], [certainty, -np.inf])
        log_odds = np.where(np.isinf(log_odds), 0.0, log_odds)
    if criterion in WITH_ACTIVITY:
        bonus = bonus + (log_odds - math.log(len(prior.means)))
    return Metric(data, prior, rule, weight, ridge, bonus, certainty)


def _certainty(data: Data, prior: Prior) -> float:
    """A bonus that no change of fit can outweigh, so that the searches need not know what is always in."""
    pull = (
        np.abs(prior.means).max() ** 2 * data.column_energy[:, prior.always].sum(axis=1) * len(prior.always)
    )
    return float((CERTAINTY + 2 * (data.energy + pull) / prior.noise_var).sum())


def information_penalty(criterion: str, samples: int, columns: int) -> float:
    """η, in the rule that minimises ‖y − A x_LS‖²/σ² + η · (number of active columns)."""
    return {"glrt": 0.0, "aic": 2.0, "bic": math.log(samples), "ric": 2 * math.log(columns)}[criterion]


def _log_normaliser(prior: Prior, count: int, rule: Rule) -> float:
    """ln of the sum, over the admissible supports, of the product of their free columns' prior odds."""
    _, size, models = rule
    log_odds, always = prior.log_odds, prior.always
    if models is not None:
        terms = np.broadcast_to(np.where(log_odds == np.inf, 0.0, log_odds), count)
        return float(np.logaddexp.reduce([terms[model].sum() for model in models]))
    if len(always):
        log_odds = np.where(log_odds == np.inf, -np.inf, log_odds)
    if size is None:
        return column_sum(np.logaddexp(0, log_odds), count)
    totals = np.zeros(count + 1)  # over the supports of each size in turn, within the first n columns
    for _ in range(size - len(always)):
        totals = np.concatenate([[-np.inf], np.logaddexp.accumulate(totals[:-1] + log_odds)])
    return float(totals[-1])
