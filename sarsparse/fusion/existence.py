"""How likely each cluster of sightings is to be a real scatterer.

A row's odds are its look's likelihood ratio times that look's prior, so the ln odds of a chain of rows are

    Σ ln odds of its rows + agreement + links · ln s + misses · ln(1 − s)

where a link joins two neighbouring looks that both see it, and a miss is a neighbouring look that does not.
A cluster's odds are the sum over all its chains, so a stray row cannot count against it.

The chance s of staying in sight is learned from the cloud. Looks that share pulses or errors count for less
than one each, and clusters whose rows are rivals for one return share that return's probability. A row
above or below a cluster that its look missed may be that cluster, and counts for less. A sidelobe of a
bright return stays in place from look to look too, so agreement is no evidence against that.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.spatial import KDTree
from scipy.special import expit

from sarsparse.fusion.association import STAY, Clusters, log_density, pair_agreement
from sarsparse.fusion.chains import Chains
from sarsparse.fusion.sightings import Sightings
from sarsparse.inference import tuning

_LEAKERS = 8  # nearest rows that count
_PRIOR_ROWS = 20.0  # weight of the prior of s
_ROUNDS = 8


def effective_looks(looks: np.ndarray, overlap: float) -> np.ndarray:
    """The number of independent looks that so many neighbours are worth."""
    unshared = 1 + (looks - 1) * (1 - overlap)
    return unshared / (1 + (unshared - 1) * tuning.LOOK_CORRELATION)


def existence(seen: Sightings, clusters: Clusters) -> np.ndarray:
    """(cluster,) probability that each is real."""
    rivals, rows = _rival_rows(seen), clusters.total(np.ones(len(seen)))
    links, misses = _links_and_misses(seen, clusters)
    missed, worth = misses.sum(axis=1), effective_looks(rows, seen.overlap)
    row_odds = -np.log(_against_rows(seen, rivals) + _mislaid(seen, clusters, misses))
    over_noise = _over_noise(seen, clusters, row_odds, (worth - 1) / np.maximum(rows - 1, 1))
    over_leaks = worth * _over_leaks(seen, clusters)

    stay, doubtful = STAY, clusters.total(1 + tuning.SURE_ROW - seen.probability) / rows
    for _ in range(_ROUNDS):
        # A look that shares pulses with one that sees a scatterer is the less likely to miss it.
        link, miss = np.log(stay), np.log1p(-stay) + np.log1p(-seen.overlap) / 2
        odds, member = over_noise(link, miss)
        odds = -np.logaddexp(-odds, -(over_leaks + (worth - 1) * link + missed * miss))
        probability = _among_rivals(odds, clusters.label[rivals], member[rivals].prod(axis=0))
        weight = probability * doubtful
        stay = (2 * links @ weight + _PRIOR_ROWS * STAY) / ((2 * links + missed) @ weight + _PRIOR_ROWS)
    return probability


def _against_rows(seen: Sightings, rivals: np.ndarray) -> np.ndarray:
    """(sighting,) odds that there is no return, as against the row.

    Clutter and close neighbours are modelled less well than noise is, so they add to the doubt twice over.
    """
    nothing = 1 - seen.probability - np.bincount(rivals[0], seen.probability[rivals[1]], len(seen))
    doubt = tuning.DOUBT * np.minimum(seen.interference**2 * 10 ** (-seen.snr_db / 10), 1)
    return np.maximum(nothing, doubt) / seen.probability


def _over_noise(
    seen: Sightings, clusters: Clusters, row_odds: np.ndarray, share: np.ndarray
) -> Callable[[float, float], tuple[np.ndarray, np.ndarray]]:
    """`Chains.summed` as a function of the ln chances of a link and of a miss.

    Each row of a chain but one counts for the (cluster,) `share` of an independent look.
    """
    chains = Chains(seen, clusters)
    earlier, later = chains.earlier, chains.later
    share, steps = share[clusters.label[later]], seen.steps_apart[seen.look[earlier], seen.look[later]]
    counted_twice = (1 - share) * (row_odds[earlier] + row_odds[later]) / 2
    agreement = share * pair_agreement(seen, earlier, later) - counted_twice
    # Each row is charged a miss for each look beside it, and a link takes back those that are none.
    beside = (seen.steps_apart == 1).sum(axis=1)[seen.look] * ~seen.flashes
    spared = np.select([steps == 0, steps == 1], [beside[later], 2 * ~seen.flashes[later]])
    return lambda link, miss: chains.summed(
        row_odds + beside * miss, agreement + (steps == 1) * share * link - spared * miss
    )


def _over_leaks(seen: Sightings, clusters: Clusters) -> np.ndarray:
    """(cluster,) ln odds against being a Rayleigh leak from brighter rows: its best power over the leak's."""
    places = np.column_stack([seen.position / (2 * seen.radius), 1e3 * seen.look])
    distance, near = KDTree(places).query(places, range(1, _LEAKERS + 2), distance_upper_bound=1e2)
    gain = 10 ** ((np.append(seen.snr_db, -np.inf)[near] - seen.snr_db[:, None]) / 10)
    leak = tuning.LEAK * (gain * (gain > 1) / (1 + distance**2) ** 2).sum(axis=1)
    return 1 / (leak[clusters.best(-leak)] + 1e-12)


def _rival_rows(seen: Sightings) -> np.ndarray:
    """(2, pair) rows of one group that cannot both be real, each pair in both orders."""
    groups = csr_array((np.ones(len(seen)), (np.arange(len(seen)), seen.group)))
    pairs = np.array((groups @ groups.T).nonzero())
    return pairs[:, (pairs[0] != pairs[1]) & (seen.probability[pairs].sum(axis=0) < 1.05)]


def _links_and_misses(seen: Sightings, clusters: Clusters) -> tuple[np.ndarray, csr_array]:
    """(cluster,) links, and (cluster, look) misses. No look is expected to see a flash, so none misses it."""
    shape = (len(clusters), len(seen.azimuths))
    shown = (csr_array((np.ones(len(seen)), (clusters.label, seen.look)), shape) > 0).astype(float)
    beside = shown @ csr_array((seen.steps_apart == 1).astype(float))
    linked = beside * shown
    return linked.sum(axis=1) / 2, csr_array((beside - linked) * (clusters.total(seen.flashes) == 0)[:, None])


def _mislaid(seen: Sightings, clusters: Clusters, misses: csr_array) -> np.ndarray:
    """(sighting,) odds that each is a better-seen cluster, which its look missed, put at the wrong height."""
    cluster, look = misses.nonzero()

    def in_slant_plane(position: np.ndarray, look: np.ndarray) -> np.ndarray:
        return np.column_stack([np.vecdot(seen.frames[look, :2], position[:, None]), 1e3 * look])

    tree = KDTree(in_slant_plane(seen.position, seen.look))
    distance, row = tree.query(in_slant_plane(clusters.position[cluster], look))
    support = clusters.total(seen.probability)
    near = (distance < 2 * seen.radius) & (support[cluster] > support[clusters.label[row]] + 1)
    cluster, row, normal = cluster[near], row[near], seen.frames[look[near], 2]
    spread = clusters.covariance[cluster] + seen.covariance[row]
    spread += (tuning.SIDELOBE_LEAP * seen.radius) ** 2 * normal[:, :, None] * normal[:, None]
    density = np.exp(log_density(seen.position[row] - clusters.position[cluster], spread))
    return np.bincount(row, tuning.MISLAID * density / seen.density, len(seen))


def _among_rivals(odds: np.ndarray, pairs: np.ndarray, clash: np.ndarray) -> np.ndarray:
    """(cluster,) probabilities from ln `odds`.

    (2, pair) clusters have rows that are rivals, and `clash` is the chance that both need those rows.
    """
    contests = coo_array((-np.log(1 - clash + 1e-15), tuple(pairs)), (len(odds),) * 2)
    contests.sum_duplicates()
    own, rival = contests.coords
    # The factor by which a rival favours the absence of a cluster; rivals of one cluster exclude each other.
    against = np.logaddexp(0, odds[rival]) - np.logaddexp(0, odds[rival] - contests.data)
    excess = np.expm1(np.minimum(against, 500)) * (own != rival)
    return expit(odds - np.log1p(np.bincount(own, excess, len(odds))))
