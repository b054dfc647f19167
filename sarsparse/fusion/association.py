"""Which sightings are of one scatterer: Bayesian agglomeration under a model of position and persistence.

A scatterer stays where it is, and a sighting misses it by a Student-t error. From one look to the next it
stays in sight with probability s, and once lost it may show again. Two clusters are one scatterer with odds

    t(μ₁ − μ₂; P₁ + P₂) / ρ · affinity(steps between their nearest looks)

where ρ is the density of returns in a look. Pairs that are each other's best partner merge, round by round.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from scipy.special import gammaln

from sarsparse.fusion.sightings import Sightings
from sarsparse.geometry import direction
from sarsparse.inference import tuning

STAY = 0.8  # prior of s
_FREEDOM = 3.0  # degrees of freedom of a sighting's error
_REACHES = (0, 1, 4)  # steps between looks: the same one, neighbours, and near ones
_NEIGHBOURS = 6


@dataclass(frozen=True)
class Clusters:
    """Sightings sorted into scatterers."""

    label: np.ndarray  # (sighting,) its cluster
    position: np.ndarray  # (cluster, 3) m
    covariance: np.ndarray  # (cluster, 3, 3) m²
    weight: np.ndarray  # (sighting,) about 1 where it agrees with its cluster, and near 0 for an outlier
    agreement: np.ndarray  # (cluster,) ln Bayes factor for its sightings lying together, less the terms in s

    def __len__(self) -> int:
        return len(self.position)

    def total(self, values: np.ndarray) -> np.ndarray:
        """(cluster,) sum of (sighting,) `values`."""
        return np.bincount(self.label, values, len(self))

    def best(self, merit: np.ndarray) -> np.ndarray:
        """(cluster,) its sighting of the highest (sighting,) `merit`."""
        order = np.lexsort([-merit, self.label])
        return order[np.searchsorted(self.label[order], np.arange(len(self)))]


def associate(seen: Sightings) -> Clusters:
    """Merge sightings for as long as any merge is likelier than not. Kinds do not mix."""
    count, precision = len(seen), np.linalg.inv(seen.covariance)
    clusters = Clusters(np.arange(count), seen.position, seen.covariance, np.ones(count), np.zeros(count))
    steps = seen.steps_apart
    reaches = np.stack([np.packbits(steps <= most, axis=1) for most in _REACHES], axis=1)[seen.look]
    pairs = _neighbours(seen)
    while len(pairs):
        agreement, continues = _agreement(seen, clusters, reaches, pairs)
        odds = agreement + continues * np.log(STAY / (1 - STAY) ** 2)
        chosen = _mutual_best(pairs, odds, len(clusters))
        if not len(chosen):
            break
        kept, absorbed = pairs[chosen].T
        reaches[kept] |= reaches[absorbed]
        reaches = np.delete(reaches, absorbed, axis=0)
        leader = np.arange(len(clusters))
        leader[absorbed] = kept
        renamed = np.unique(leader, return_inverse=True)[1]
        total = np.bincount(renamed, clusters.agreement)
        total[renamed[kept]] += agreement[chosen]
        clusters = _located(seen, precision, renamed[clusters.label], clusters.weight, total)
        pairs = _distinct(renamed[pairs])
    return clusters


def _neighbours(seen: Sightings) -> np.ndarray:
    """(pair, 2) sightings worth comparing: the nearest in any look, and the nearest in looks close by."""
    if len(seen) < 2:
        return np.empty((0, 2), int)
    ring = direction(seen.azimuths[seen.look], 0)[:, :2] * seen.radius / np.radians(seen.step) / 2
    apart = 1e3 * np.unique(seen.kind, return_inverse=True)[1][:, None]
    ranks = list(range(1, min(_NEIGHBOURS + 1, len(seen)) + 1))
    spaces = np.hstack([seen.position, apart]), np.hstack([seen.position, apart, ring])
    nearest = np.hstack([KDTree(space).query(space, ranks)[1] for space in spaces])
    pairs = np.column_stack([np.repeat(np.arange(len(seen)), nearest.shape[1]), nearest.ravel()])
    alike = np.equal(*seen.kind[pairs.T]) & are_parallel(*seen.half_span[pairs.T])
    return _distinct(pairs[alike])


def are_parallel(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Whether (..., 3) spans point the same way or the opposite. No span is parallel to any."""
    lengths = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return abs(np.vecdot(first, second)) >= np.cos(np.radians(tuning.PARALLEL)) * lengths


def _distinct(pairs: np.ndarray) -> np.ndarray:
    """Each pair of two different members once, the lower first."""
    low, high = np.minimum(*pairs.T), np.maximum(*pairs.T)
    keys = np.unique((low.astype(np.int64) << 32 | high)[low < high])
    return np.column_stack(np.divmod(keys, 1 << 32))


def squared_distance(offset: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mahalanobis distance² of (..., 3) offsets, and the determinant of their (..., 3, 3) covariances."""
    (a, b, c), (_, d, e), (_, _, f) = np.moveaxis(covariance, (-2, -1), (0, 1))
    x, y, z = np.moveaxis(offset, -1, 0)
    xx, xy, xz = d * f - e * e, c * e - b * f, b * e - c * d
    determinant = a * xx + b * xy + c * xz
    form = x * (xx * x + 2 * (xy * y + xz * z)) + y * ((a * f - c * c) * y + 2 * (b * c - a * e) * z)
    return (form + (a * d - b * b) * z * z) / determinant, determinant


def log_density(offset: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """ln of the Student-t density, per m³, of (..., 3) offsets."""
    distance, determinant = squared_distance(offset, covariance)
    power = (_FREEDOM + 3) / 2
    scale = gammaln(power) - gammaln(_FREEDOM / 2) - 1.5 * np.log(_FREEDOM * np.pi)
    return scale - np.log(determinant) / 2 - power * np.log1p(distance / _FREEDOM)


def _agreement(
    seen: Sightings, clusters: Clusters, reaches: np.ndarray, pairs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(pair,) ln odds of each merge but for the terms in s, and whether one cluster continues the other."""
    first, second = pairs.T
    fit = _fit(seen, clusters, first, second)
    common = np.bitwise_count(reaches[first] & reaches[second, :1]).sum(axis=2, dtype=int)
    return fit + _affinity(common > 0), (common[:, 0] == 0) & (common[:, 1] > 0)


def _affinity(within: np.ndarray) -> np.ndarray:
    """(pair,) ln affinity but for the terms in s, from whether each pair is `within` each of _REACHES."""
    chances = [tuning.RARE / (1 - STAY) ** 2, 1, tuning.SOON_BACK / (1 - STAY)]
    return np.log(np.select(list(within.T), chances, tuning.RARE / (1 - STAY)))


def pair_agreement(seen: Sightings, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(pair,) ln odds that two real sightings are of one scatterer, but for the terms in s."""
    steps = seen.steps_apart[seen.look[first], seen.look[second]]
    return _fit(seen, seen, first, second) + _affinity(steps[:, None] <= _REACHES)


def _fit(seen: Sightings, places: Sightings | Clusters, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(pair,) ln Bayes factor for two `places` being one."""
    offset = places.position[first] - places.position[second]
    return log_density(offset, places.covariance[first] + places.covariance[second]) - np.log(seen.density)


def _mutual_best(pairs: np.ndarray, odds: np.ndarray, count: int) -> np.ndarray:
    """The pairs with odds above even whose members have no better partner."""
    likely = np.flatnonzero(odds > 0)
    likely = likely[np.argsort(-odds[likely], kind="stable")]
    rank, best = np.arange(len(likely)), np.full(count, len(likely))
    np.minimum.at(best, pairs[likely].ravel(), rank.repeat(2))
    return likely[(best[pairs[likely]] == rank[:, None]).all(axis=1)]


def _located(
    seen: Sightings, precision: np.ndarray, label: np.ndarray, weight: np.ndarray, agreement: np.ndarray
) -> Clusters:
    """Clusters after one step of reweighted least squares towards their Student-t positions."""
    members = csr_array((weight, (label, np.arange(len(label)))))
    covariance = np.linalg.inv((members @ precision.reshape(-1, 9)).reshape(-1, 3, 3))
    position = np.vecdot(covariance, (members @ np.vecdot(precision, seen.position[:, None]))[:, None])
    distance = squared_distance(seen.position - position[label], seen.covariance)[0]
    weight = np.minimum((_FREEDOM + 3) / (_FREEDOM + distance), 1)
    return Clusters(label, position, covariance, weight, agreement)
