"""A posterior over supports as a finite Gaussian mixture, in terms of a problem's atoms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sarsparse.bayes.problem import Fit, Problem

NEGLIGIBLE_WEIGHT = 1e-15


@dataclass(frozen=True)
class Mixture:
    """Distinct supports with exact scores come first; any further rows are draws from the rest."""

    problem: Problem
    supports: np.ndarray  # (S, K)
    weights: np.ndarray  # (S,), summing to 1
    scores: np.ndarray  # (≤ S,)
    coverage: float  # the probability of the scored supports together
    inclusion: np.ndarray  # (n,)
    doubts: tuple[str, ...] = ()
    sampled: bool = False

    @classmethod
    def over(cls, problem: Problem, supports: np.ndarray, scores: np.ndarray) -> "Mixture":
        """The posterior if these were the only supports."""
        weights = np.exp(scores - scores.max())
        weights /= weights.sum()
        inclusion = np.bincount(
            supports.ravel() + 1, weights.repeat(supports.shape[1]), len(problem.bias) + 1
        )
        return cls(problem, supports, weights, scores, 1.0, np.minimum(inclusion[1:], 1.0))

    @property
    def best(self) -> np.ndarray:
        """The atoms of the most probable support."""
        atoms = self.supports[self.scores.argmax()]
        return atoms[atoms >= 0]

    def leaders(self, count: int) -> list[np.ndarray]:
        """The most probable supports, as (n,) bool."""
        return [self.problem.mask(self.supports[i]) for i in np.argsort(-self.scores, kind="stable")[:count]]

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
        for channel, terms in zip(total, values * weights[:, None], strict=True):
            np.add.at(channel, columns, terms.ravel())
        return total
