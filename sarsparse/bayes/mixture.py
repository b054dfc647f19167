"""A posterior over supports as a finite Gaussian mixture, in terms of a problem's atoms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sarsparse.bayes.problem import Fit, Problem

NEGLIGIBLE_WEIGHT = 1e-15


def normalised(scores: np.ndarray) -> np.ndarray:
    """Probabilities in proportion to exp(scores)."""
    odds = np.exp(scores - scores[scores.argmax()])
    return odds / odds.sum()


@dataclass
class Mixture:
    """Distinct supports with exact scores come first; any further rows are draws from the rest."""

    problem: Problem
    supports: np.ndarray  # (S, K)
    weights: np.ndarray  # (S,), summing to 1
    scores: np.ndarray  # (≤ S,)
    coverage: float = 1.0  # the probability of the scored supports together
    sampled_inclusion: np.ndarray | None = None  # (n,), if there are draws
    doubts: tuple[str, ...] = ()
    rivalry: float = 0.0  # the atoms of pools that the draws have visited, for each member of a pool

    @classmethod
    def over(cls, problem: Problem, supports: np.ndarray, scores: np.ndarray | None = None) -> "Mixture":
        """The posterior if these were the only supports. Their scores may already be at hand."""
        scores = problem.fit(supports).score if scores is None else scores
        return cls(problem, supports, normalised(scores), scores)

    @property
    def sampled(self) -> bool:
        return self.sampled_inclusion is not None

    @property
    def inclusion(self) -> np.ndarray:
        """(n,) probability of each atom."""
        if self.sampled_inclusion is not None:
            return self.sampled_inclusion
        weights = self.weights.repeat(self.supports.shape[1])
        return np.bincount(self.supports.ravel() + 1, weights, len(self.problem.bias) + 1)[1:]

    def column_inclusion(self, count: int) -> np.ndarray:
        """(count,) probability of each of the user's columns."""
        return np.bincount(self.problem.columns, self.inclusion, count)

    @property
    def best(self) -> np.ndarray:
        """The atoms of the most probable support."""
        atoms = self.supports[self.scores.argmax()]
        return atoms[atoms >= 0]

    @property
    def log_total(self) -> float:
        """ln Σ exp(score) over all supports, listed or not."""
        return float(np.logaddexp.reduce(self.scores) - np.log(max(self.coverage, 1e-300)))

    @cached_property
    def order(self) -> np.ndarray:
        """Of the scored supports, most probable first."""
        return np.argsort(-self.scores, kind="stable")

    def leaders(self, count: int) -> list[np.ndarray]:
        """The most probable supports, as (n,) bool."""
        return [self.problem.mask(self.supports[i]) for i in self.order[:count]]

    @cached_property
    def components(self) -> tuple[np.ndarray, np.ndarray, Fit]:
        """Weights, supports and fits of the rows that matter to double precision."""
        kept = self.weights > NEGLIGIBLE_WEIGHT
        supports = self.supports[kept]
        return self.weights[kept], supports, self.problem.fit(supports)

    def average(self, values: np.ndarray, length: int) -> np.ndarray:
        """The weighted mean of (C, S, K) values of the components, as (C, length) over the user's columns."""
        weights, supports, _ = self.components
        total = np.zeros((len(values), length), values.dtype)
        columns = self.problem.columns.take(supports).ravel()
        for row, weighted in zip(total, values * weights[:, None], strict=True):
            np.add.at(row, columns, weighted.ravel())
        return total
