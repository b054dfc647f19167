"""Where else a member of a support could be: its exact posterior over any columns, given the other members.

Averaged over draws, this gives each of thousands of rivals its share, though few of them were ever drawn.
"""

from collections.abc import Iterator

import numpy as np

from sarsparse.bayes.metric import Metric
from sarsparse.bayes.mixture import Mixture, normalised
from sarsparse.bayes.problem import Problem

BLOCK_ENTRIES = 2**22  # of the Gram matrix, held at a time
MOST_WORK = 2**24  # members × columns × supports, for one estimate of the probabilities
RIVALRY = 48  # columns drawn for each member, from which the draws are too few to give each its share
SLIGHT = 0.05  # the probability below which relocation is then the better estimate


class Relocation:
    """One support of one or more atoms, posed among `columns`, which are sorted and include its own."""

    def __init__(self, problem: Problem, atoms: np.ndarray, states: int) -> None:
        self.problem, self.atoms, self.states = problem, atoms, states
        whitened, self.solved, self.inverse, self.mean, self.residual = problem.sweep(atoms)
        self.pivot = 1 - (whitened * whitened.conj()).real.sum(axis=1)

    def gains(self, member: int) -> np.ndarray:
        """(columns,) log odds, up to a constant, that each takes the place of the support's `member`-th."""
        row, pivot = self.solved[:, member], self.inverse[:, member, member, None].real
        residual = self.residual + row.conj() * (self.mean[:, member, None] / pivot)
        gains = self.problem.gains(residual, self.pivot + np.abs(row) ** 2 / pivot).reshape(-1, self.states)
        gains[np.delete(self.atoms, member) // self.states] = -np.inf
        return gains[:, 0] if self.states == 1 else np.logaddexp.reduce(gains, axis=1)

    def inclusion(self) -> np.ndarray:
        """(columns,) the sum of every member's posterior."""
        return np.sum([normalised(self.gains(member)) for member in range(len(self.atoms))], axis=0)


def relocations(
    metric: Metric, source: Problem, supports: np.ndarray, columns: np.ndarray
) -> Iterator[Relocation]:
    """For each of some padded supports of the problem `source`."""
    states = len(metric.prior.means)
    renumbered = columns.searchsorted(source.columns) * states + source.mean_index
    batch = max(BLOCK_ENTRIES // max(len(source.scale) * supports.shape[1] * len(columns) * states**2, 1), 1)
    for first in range(0, len(supports), batch):
        some = supports[first : first + batch]
        problem = metric.pose_rows(np.unique(source.columns[some[some >= 0]]), columns)
        for atoms in some:
            yield Relocation(problem, renumbered[atoms[atoms >= 0]], states)


def thinned(weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `count` places that stand for all, and their new weights, by systematic resampling."""
    if len(weights) <= count:
        return np.arange(len(weights)), weights
    total = weights.cumsum()
    picks, times = np.unique(
        total.searchsorted((np.arange(count) + 0.5) / count * total[-1]), return_counts=True
    )
    return picks, times * total[-1] / count


def relocated_inclusion(metric: Metric, mixture: Mixture, columns: np.ndarray, most: int = 512) -> np.ndarray:
    """The probability of each of `columns`, from at most `most` of the mixture's supports.

    The columns are sorted, and include all that the mixture uses.
    """
    sizes = (mixture.supports >= 0).sum(axis=1)
    by_size = np.argsort(sizes, kind="stable")[np.count_nonzero(sizes == 0) :]
    affordable = max(MOST_WORK // (len(columns) * max(len(mixture.best), 1)), 32)
    picks, weights = thinned(mixture.weights[by_size], min(most, affordable))
    posed = relocations(metric, mixture.problem, mixture.supports[by_size[picks]], columns)
    return sum(
        (weight * one.inclusion() for weight, one in zip(weights, posed, strict=True)), np.zeros(len(columns))
    )


def smoothed_inclusion(metric: Metric, mixture: Mixture) -> np.ndarray:
    """(N,) the sampler's own estimate, unless it has spread over more rivals than it can count."""
    inclusion = mixture.column_inclusion(metric.data.count)
    if mixture.rivalry > RIVALRY:
        columns = np.unique(mixture.problem.columns)
        sampled = inclusion[columns]
        inclusion[columns] = np.where(
            sampled < SLIGHT, relocated_inclusion(metric, mixture, columns), sampled
        )
    return inclusion
