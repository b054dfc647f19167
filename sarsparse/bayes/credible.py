"""Groups of rival columns, of which one is very probably active."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sarsparse.bayes.data import Data
from sarsparse.bayes.metric import Metric
from sarsparse.bayes.mixture import Mixture, normalised
from sarsparse.bayes.outsiders import UNLIKELY
from sarsparse.bayes.relocation import BLOCK_ENTRIES, relocations, thinned
from sarsparse.bayes.screening import largest

MOST_SUPPORTS = 256  # whose member is relocated, for each set
MOST_ROWS = 256  # of coherences, computed together


class CredibleSet(NamedTuple):
    columns: np.ndarray  # most probable first
    probability: float  # that at least one of them is active
    purity: float  # the least coherence between two of them


class Occupancy(NamedTuple):
    """How S supports occupy a group of n columns. Each has a member there, whose place is uncertain."""

    weights: np.ndarray  # (S,) summing to the probability that the group holds an active column
    chances: np.ndarray  # (S, n) of that member's place
    others: np.ndarray  # (S, K) the places of any further members, and otherwise n


def credible_sets(
    metric: Metric, mixture: Mixture, inclusion: np.ndarray, level: float, purity: float
) -> list[CredibleSet]:
    """Disjoint sets, each grown among the columns that are coherent with a likely one, its seed."""
    used = np.unique(mixture.problem.columns[mixture.supports[mixture.supports >= 0]])
    likely = np.flatnonzero(inclusion > UNLIKELY)
    columns = np.union1d(
        mixture.problem.columns, likely[largest(inclusion[likely], metric.data.most_candidates)]
    )
    seeds = used[np.argsort(-inclusion[used], kind="stable")]
    certain = seeds[inclusion[seeds] >= level]
    sets = [CredibleSet(seed[None], float(inclusion[seed]), 1.0) for seed in certain]

    free, tried = ~np.isin(columns, certain), np.zeros(len(columns), bool)
    seeds = seeds[len(certain) :]
    for place, coherence in zip(
        columns.searchsorted(seeds), _coherences(metric.data, seeds, columns), strict=True
    ):
        if tried[place] or not free[place]:
            continue
        group = np.flatnonzero(free & (coherence >= purity))
        group = group[np.argsort(-coherence[group], kind="stable")]
        found = None
        if (
            inclusion[columns[group]].sum() >= level - 0.1
        ):  # the sum bounds the set's probability, but is noisy
            found = _grow(
                metric.data, columns[group], _occupancy(metric, mixture, columns[group]), level, purity
            )
        if found:
            sets.append(found)
            free[columns.searchsorted(found.columns)] = False
        else:
            tried |= coherence**2 >= (1 + purity) / 2  # within half the angle, they would fare no better
    return sets


def _coherences(data: Data, rows: np.ndarray, columns: np.ndarray) -> Iterator[np.ndarray]:
    """Of each of `rows` with `columns`, averaged over the channels."""
    norms = np.sqrt(data.exact_energy(columns))[:, None]
    step = max(BLOCK_ENTRIES // max(norms.size, 1), 1)
    for first in range(0, len(rows), step):
        some = rows[first : first + step]
        scaled = np.abs(data.gram(some, columns)) / norms / np.sqrt(data.exact_energy(some))[:, :, None]
        yield from np.minimum(scaled.mean(axis=0) + 1e-12, 1)  # so that equal columns reach 1


def _occupancy(metric: Metric, mixture: Mixture, group: np.ndarray) -> Occupancy:
    """`group` runs from the seed outward. The uncertain member of a support is the one nearest the seed."""
    problem, size = mixture.problem, len(group)
    place = np.full(metric.data.count, size)
    place[group] = np.arange(size)
    places = np.where(mixture.supports >= 0, place[problem.columns.take(mixture.supports)], size)
    rows = np.flatnonzero((places < size).any(axis=1))
    picks, weights = thinned(mixture.weights[rows], MOST_SUPPORTS if mixture.sampled else len(rows))
    supports, places = mixture.supports[rows[picks]], places[rows[picks]]
    ordered = np.sort(np.column_stack([places, np.full(len(places), size)]), axis=1)

    chances = np.zeros((len(supports), size))
    if not mixture.sampled:  # the listed supports are then the whole posterior
        chances[np.arange(len(supports)), ordered[:, 0]] = 1
        return Occupancy(weights, chances, ordered[:, 1:])
    columns = np.union1d(group, problem.columns[supports[supports >= 0]])
    where = columns.searchsorted(group)
    for i, relocation in enumerate(relocations(metric, problem, supports, columns)):
        # It must stay the nearest, or this would not be a Gibbs step.
        limit = ordered[i, 1]
        chances[i, :limit] = normalised(relocation.gains(int(places[i].argmin()))[where[:limit]])
    return Occupancy(weights, chances, ordered[:, 1:])


def _grow(
    data: Data, group: np.ndarray, occupancy: Occupancy, level: float, purity: float
) -> CredibleSet | None:
    """Add the column that covers most of the remaining probability, among those coherent with all so far."""
    weights, chances, others = occupancy
    size, total = len(group), weights.sum()
    if total < level:
        return None
    weights, missed = weights.copy(), np.ones(len(weights))  # the chance that the uncertain member is outside
    direct, closeness = weights @ chances, np.ones(size)  # the least coherence with a column of the set
    supports, slots = np.nonzero(others < size)
    others = others[supports, slots]
    members: list[int] = []
    coherences: dict[int, np.ndarray] = {}
    least = 1.0
    while total - weights @ missed < level:
        gains = direct + np.bincount(others, (weights * missed)[supports], size)
        gains[closeness < purity] = 0
        best = int(gains.argmax())
        if gains[best] <= 1e-15:
            return None
        if best not in coherences:
            upcoming = np.union1d(best, largest(gains, min(MOST_ROWS, 8 + len(members))))
            coherences = dict(zip(upcoming.tolist(), _coherences(data, group[upcoming], group), strict=True))
        members.append(best)
        least = min(least, closeness[best])
        closeness = np.minimum(closeness, coherences[best])
        closeness[best] = -1
        missed -= chances[:, best]
        covered = supports[others == best]
        direct -= weights[covered] @ chances[covered]
        weights[covered] = 0
    return CredibleSet(group[members], float(total - weights @ missed), float(least))
