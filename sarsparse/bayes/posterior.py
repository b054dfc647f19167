"""The result of a search, in terms of the user's own columns."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sarsparse.bayes.checks import bounded, indices, whole
from sarsparse.bayes.credible import CredibleSet, credible_sets
from sarsparse.bayes.metric import Metric
from sarsparse.bayes.mixture import Mixture, normalised
from sarsparse.bayes.outsiders import Spread
from sarsparse.bayes.refine import draw_supports
from sarsparse.errors import InputError


class Evaluation(NamedTuple):
    log_joint: float  # ln p(y, s)
    mean: np.ndarray  # E[x | y, s], shaped like `Posterior.mean`


class Posterior:
    """p(x | y) for N columns. Estimates are (N,) for one vector y, and (N, C) for C of them.

    Attributes:
        coverage: the probability of the ranked supports together. Inclusion, moments and samples
            take in the rest of the posterior as well.
        doubts: reasons, in words, to think that the search missed part of the posterior.
    """

    def __init__(
        self, metric: Metric, ranked: Mixture, doubts: Sequence[str] = (), spread: Spread | None = None
    ) -> None:
        """`ranked` lists the best supports. It is also the whole posterior, unless `spread` is given."""
        self._metric, self._ranked, self._spread, self._count = metric, ranked, spread, metric.data.count
        self._mixture = spread.mixture if spread else ranked
        self._problem = self._mixture.problem
        self.coverage, self.doubts = ranked.coverage, (*self._mixture.doubts, *doubts)
        if spread:
            self.coverage *= min(float(np.exp(ranked.log_total - spread.log_total)), 1.0)
            self.doubts += tuple(spread.doubts)
        if metric.certainty and not len(self._order):
            raise InputError(
                "the columns that are always in (p_active is 1) are not independent: leave one out"
            )

    def __repr__(self) -> str:
        ranked = f"{len(self.log_joint)} supports of {self._count} columns"
        best = f"the best has {len(self.supports[0])}, with probability {self.probability[0]:.3g}"
        return f"<Posterior: {'; '.join([ranked, best, *self.doubts])}>"

    @property
    def covered(self) -> bool:
        """False when the search is unlikely to have covered the posterior; `doubts` says why."""
        return not self.doubts

    @property
    def p_active(self) -> Any:
        """As given or learned: a float, or (N,)."""
        return self._metric.prior.p_active.squeeze()[()]

    @property
    def signal_var(self) -> Any:
        """As given or learned: a float, (C,), (N,) or (N, C)."""
        signal_var = self._metric.prior.signal_var
        return (
            np.broadcast_to(signal_var, (self._metric.data.channels, signal_var.shape[1]))
            .T.squeeze()
            .copy()[()]
        )

    @property
    def noise_var(self) -> Any:
        """As given or learned: a float, or (C,)."""
        return self._metric.prior.noise_var.squeeze()[()]

    @cached_property
    def log_joint(self) -> np.ndarray:
        """(S,) ln p(y, s) of the ranked supports; exact, so that their odds are too."""
        return self._ranked.scores[self._order] + self._metric.offset

    @cached_property
    def probability(self) -> np.ndarray:
        """(S,) p(s | y) of each. They sum to `coverage`."""
        return self.coverage * normalised(self._ranked.scores[self._order])

    @cached_property
    def supports(self) -> list[np.ndarray]:
        """Ascending column numbers of each ranked support, most probable first."""
        return [self._ranked.problem.columns[atoms] for atoms in self._ranked_atoms]

    @cached_property
    def mean_index(self) -> list[np.ndarray]:
        """For each support, which of the prior's `means` each column takes."""
        return [self._ranked.problem.mean_index[atoms] for atoms in self._ranked_atoms]

    @cached_property
    def inclusion(self) -> np.ndarray:
        """(N,) probability that each column is active."""
        inclusion = self._spread.inclusion if self._spread else self._mixture.column_inclusion(self._count)
        inclusion[self._metric.prior.always] = 1.0
        return np.minimum(inclusion, 1.0)

    @cached_property
    def mean(self) -> np.ndarray:
        """The MMSE estimate E[x | y]."""
        return self._for_user(self._mean)

    @cached_property
    def map_estimate(self) -> np.ndarray:
        """E[x | y, s] for the most probable support."""
        problem, atoms = self._ranked.problem, self._ranked_atoms[0]
        return self._scattered(problem.columns[atoms], problem.amplitudes(atoms))

    @cached_property
    def variance(self) -> np.ndarray:
        """Var[x | y], including the spread between supports."""
        _, supports, fit = self._mixture.components
        present = supports >= 0
        deviation = np.abs(fit.mean - self._mean[:, self._problem.columns.take(supports)]) ** 2 * present
        absent = np.maximum(1 - self._mixture.average(present[None] * 1.0, self._count), 0)
        active = self._mixture.average(fit.variance + deviation, self._count)
        return self._for_user(active + absent * np.abs(self._mean) ** 2)

    def covariance(self, columns: Any) -> np.ndarray:
        """Cov[x | y] of L columns, including the spread between supports: (L, L), or (C, L, L)."""
        columns = indices(columns, "columns", self._count)
        weights, supports, fit = self._mixture.components
        place = np.full(self._count, -1)
        place[columns] = np.arange(len(columns))
        deviations = np.repeat(-self._mean[:, None, columns], len(weights), axis=1)
        total = np.zeros((len(self._mean), len(columns), len(columns)), self._mean.dtype)
        for s, (weight, support) in enumerate(zip(weights, supports, strict=True)):
            atoms = support[support >= 0]
            places = place[self._problem.columns[atoms]]
            wanted, places = np.flatnonzero(places >= 0), places[places >= 0]
            root = self._problem.covariance_root(atoms)[:, wanted]
            total[:, places[:, None], places] += weight * root @ root.conj().mT
            deviations[:, s, places] += fit.mean[:, s, wanted]
        total += (deviations.mT * weights) @ deviations.conj()
        return total[0] if self._metric.data.single else total

    def evaluate(self, support: Any, mean_index: Any = 0) -> Evaluation:
        """The log joint and conditional mean of any support; `mean_index` picks each column's prior mean."""
        columns, states = indices(support, "support", self._count), len(self._metric.prior.means)
        choice = bounded(mean_index, "mean_index", len(columns), -1, states).astype(int)
        fit = self._metric.pose(columns).fit((np.arange(len(columns)) * states + choice)[None])
        admissible = not self._metric.certainty or np.isin(self._metric.prior.always, columns).all()
        log_joint = float(fit.score[0] + self._metric.offset) if admissible else -np.inf
        return Evaluation(log_joint, self._scattered(columns, fit.mean[:, 0]))

    def sample_supports(self, count: int, seed: int = 0) -> np.ndarray:
        """(count, N) bool draws from the whole posterior, ranked or not."""
        draws, atoms = np.nonzero(self._draw(count, np.random.default_rng(seed)))
        active = np.zeros((count, self._count), bool)
        active[draws, self._problem.columns[atoms]] = True
        return active

    def sample(self, count: int, seed: int = 0) -> np.ndarray:
        """Draws of x: (count, N), or (count, N, C). They have the supports of `sample_supports`."""
        rng, problem = np.random.default_rng(seed), self._problem
        masks = self._draw(count, rng)
        samples = np.zeros((count, *self.mean.shape), self.mean.dtype)
        for sample, mask in zip(samples, masks, strict=True):
            atoms = np.flatnonzero(mask)
            parts = rng.standard_normal((len(problem.drive), len(atoms), round(2 * problem.half)))
            noise = parts.view(samples.dtype) / np.sqrt(2 * problem.half)
            values = problem.amplitudes(atoms) + (problem.covariance_root(atoms) @ noise)[..., 0]
            sample[problem.columns[atoms]] = self._for_user(values)
        return samples

    def credible_sets(self, level: float = 0.95, purity: float = 0.5) -> list[CredibleSet]:
        """Disjoint sets of columns, coherent to `purity` or more, that each hold an active one."""
        if not (0 < level < 1 and 0 <= purity <= 1):
            raise InputError("level and purity must lie between 0 and 1")
        return credible_sets(self._metric, self._mixture, self.inclusion, level, purity)

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return draw_supports(self._mixture, whole(count, "count", 0), rng)

    @cached_property
    def _order(self) -> np.ndarray:
        """Of the listed supports, less any that lack a column which is always in."""
        order, always = self._ranked.order, self._metric.prior.always
        if not len(always):
            return order
        supports = self._ranked.supports[order]
        held = np.isin(self._ranked.problem.columns.take(supports), always) & (supports >= 0)
        return order[held.sum(axis=1) == len(always)]

    @cached_property
    def _ranked_atoms(self) -> list[np.ndarray]:
        ranked = (atoms[atoms >= 0] for atoms in self._ranked.supports[self._order])
        return [atoms[np.argsort(self._ranked.problem.columns[atoms])] for atoms in ranked]

    @cached_property
    def _mean(self) -> np.ndarray:
        return self._mixture.average(self._mixture.components[2].mean, self._count)

    def _scattered(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        x = np.zeros((len(values), self._count), values.dtype)
        x[:, columns] = values
        return self._for_user(x)

    def _for_user(self, values: np.ndarray) -> np.ndarray:
        return values[0] if self._metric.data.single else values.T
