"""How likely each cluster of sightings is to be a real scatterer.

A row's odds are its look's likelihood ratio times that look's prior, so the ln odds of a cluster are

    Σ ln odds of its rows + agreement + links · ln s + misses · ln(1 − s)

where a link joins two neighbouring looks that both see it, and a miss is a neighbouring look that does not.
The chance s of staying in sight is learned from the cloud. Looks that share pulses or errors count for less
than one each, and clusters whose rows are rivals for one return share that return's probability.
"""

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.special import expit

from sarsparse.imaging.association import STAY, Clusters, log_density
from sarsparse.imaging.sightings import Sightings

_DOUBT = 1e-3  # that a row is false, however sure its look is
_CORRELATION = 0.1  # of the evidence of any two looks, through the errors that they share
_PRIOR_ROWS = 4.0  # weight of the prior of s
_ROUNDS = 8


def effective_looks(looks: np.ndarray, overlap: float) -> np.ndarray:
    """The number of independent looks that so many neighbours are worth."""
    unshared = 1 + (looks - 1) * (1 - overlap)
    return unshared / (1 + (unshared - 1) * _CORRELATION)


def existence(seen: Sightings, clusters: Clusters) -> np.ndarray:
    """(cluster,) probability that each is real."""
    rivals = _rival_rows(seen)
    nothing = 1 - seen.probability - np.bincount(rivals[0], seen.probability[rivals[1]], len(seen))
    row_odds = np.log(seen.probability / np.maximum(nothing, _DOUBT))
    rows = clusters.total(np.ones(len(seen)))
    worth = effective_looks(rows, seen.overlap)
    per_row, per_link = worth / rows, (worth - 1) / np.maximum(rows - 1, 1)
    evidence = per_row * clusters.total(row_odds) + per_link * clusters.agreement

    # What a cluster loses if a row of its own goes to a rival.
    stake = row_odds + np.maximum(log_density(0 * seen.position, seen.covariance) - np.log(seen.density), 0)
    costs = np.maximum(stake[rivals].min(axis=0), 0)
    contests = coo_array((costs, tuple(clusters.label[rivals])), (len(clusters),) * 2)
    contests.sum_duplicates()

    links, misses = _links_and_misses(seen, clusters)
    stay, doubtful = STAY, clusters.total(1.02 - seen.probability) / rows
    for _ in range(_ROUNDS):
        odds = evidence + per_link * links * np.log(stay) + misses * np.log1p(-stay)
        probability = _among_rivals(odds, contests)
        weight = probability * doubtful
        stay = (2 * links @ weight + _PRIOR_ROWS * STAY) / ((2 * links + misses) @ weight + _PRIOR_ROWS)
    return probability


def _rival_rows(seen: Sightings) -> np.ndarray:
    """(2, pair) rows of one group that cannot both be real, each pair in both orders."""
    groups = csr_array((np.ones(len(seen)), (np.arange(len(seen)), seen.group)))
    pairs = np.array((groups @ groups.T).nonzero())
    return pairs[:, (pairs[0] != pairs[1]) & (seen.probability[pairs].sum(axis=0) < 1.05)]


def _links_and_misses(seen: Sightings, clusters: Clusters) -> tuple[np.ndarray, np.ndarray]:
    """(cluster,) each. A line flashes, so no look misses it."""
    shape = (len(clusters), len(seen.azimuths))
    shown = (csr_array((np.ones(len(seen)), (clusters.label, seen.look)), shape) > 0).astype(float)
    beside = shown @ csr_array((seen.steps_apart == 1).astype(float))
    linked = (beside * shown).sum(axis=1)
    return linked / 2, (beside.sum(axis=1) - linked) * (clusters.total(seen.is_line) == 0)


def _among_rivals(odds: np.ndarray, contests: coo_array) -> np.ndarray:
    """(cluster,) probabilities from ln `odds`. Both of a pair are real only at the ln cost in `contests`."""
    own, rival = contests.coords
    # The factor by which a rival favours the absence of a cluster; rivals of one cluster exclude each other.
    against = np.logaddexp(0, odds[rival]) - np.logaddexp(0, odds[rival] - contests.data)
    excess = np.expm1(np.minimum(against, 500)) * (own != rival)
    return expit(odds - np.log1p(np.bincount(own, excess, len(odds))))
