"""From a posterior over columns to groups of rival explanations, and to the rows that are reported."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from sarsparse.inference import tuning
from sarsparse.inference.diffuse import speckle_level
from sarsparse.inference.rank import Ranking
from sarsparse.inference.state import State
from sarsparse.model.prior import Estimates

_NEGLIGIBLE = 0.005  # inclusion below which a column is forgotten, unless a ranked hypothesis has it
_DRAWS = 64  # from the posterior, to see which members of a group go together


@dataclass(frozen=True)
class Rival:
    """One explanation of a group."""

    group: int
    probability: float
    members: np.ndarray  # components; none means that nothing is there


@dataclass(frozen=True)
class Components:
    """Every scatterer in the model of a look: those beyond doubt, then the rest."""

    found: Estimates
    covariance: np.ndarray  # (component, SHAPES, SHAPES)
    inclusion: np.ndarray  # (component,)
    member: np.ndarray  # (component, hypothesis) bool
    gram: np.ndarray  # (component, component) of the whitened echoes
    group: np.ndarray  # (component,)
    rivals: list[Rival]  # by group, likeliest first


def gather(ranking: Ranking) -> Components:
    """Sort the last ranking of a search into groups and rivals."""
    state, doubtful, posterior = ranking.state, ranking.shortlist.doubtful, ranking.posterior
    member = np.zeros((len(posterior.inclusion), len(posterior.supports)), bool)
    for rank, support in enumerate(posterior.supports):
        member[support, rank] = True
    kept = np.flatnonzero((posterior.inclusion > _NEGLIGIBLE) | member.any(axis=1))
    sure = np.flatnonzero(~doubtful)
    found = state.estimates[sure] + ranking.columns[kept]
    inclusion = np.append(np.ones(len(sure)), posterior.inclusion[kept])
    member = np.vstack([np.ones((len(sure), member.shape[1]), bool), member[kept]])

    fitted = np.concatenate([sure, np.flatnonzero(doubtful)[kept[kept < doubtful.sum()]]])
    gram = state.fit.problem.gram(found.scatterers).mean(axis=0)
    rivalries = ranking.shortlist.rivalries[np.isin(ranking.shortlist.rivalries, kept).all(axis=1)]
    group = _groups(gram, inclusion, len(sure), len(sure) + np.searchsorted(kept, rivalries))
    draws = np.ones((_DRAWS, len(inclusion)), bool)
    draws[:, len(sure) :] = posterior.sample_supports(_DRAWS)[:, kept]
    rivals = [
        rival
        for label in range(group.max(initial=-1) + 1)
        for rival in _rivals(label, np.flatnonzero(group == label), inclusion, draws)
    ]
    return Components(found, _covariances(state, found, fitted), inclusion, member, gram, group, rivals)


def _covariances(state: State, found: Estimates, fitted: np.ndarray) -> np.ndarray:
    """From the joint fit for the first scatterers, which are its `fitted`, and else the Fisher bound."""
    shapes, cell = found.scatterers.shape.shape[1], state.region.cell
    covariance = np.zeros((len(found.norm), shapes, shapes))
    diagonal = np.arange(len(cell))
    covariance[:, diagonal, diagonal] = 1.5 / np.pi**2 * cell**2 / np.maximum(found.energy, 2)[:, None]
    level = state.noise.at(found.scatterers.position[: len(fitted)])
    joint = state.hessian.covariance[fitted, :shapes, :shapes]
    covariance[: len(fitted)] = joint * level[:, None, None]
    factor = speckle_level(state.estimates, state.region, found.scatterers.position)
    return tuning.ALLOWANCE * factor[:, None, None] * covariance


def _groups(gram: np.ndarray, inclusion: np.ndarray, sure: int, rivalries: np.ndarray) -> np.ndarray:
    """Join each doubtful component to its declared rivals, and to the likelier one that it is most like."""
    if not len(gram):
        return np.empty(0, int)
    norms = np.sqrt(gram.diagonal().real)
    likelier = np.arange(len(norms))[None] != np.arange(sure, len(norms))[:, None]
    likelier &= inclusion >= inclusion[sure:, None]
    coherence = abs(gram[sure:]) / np.outer(norms[sure:], norms) * likelier
    alike = np.flatnonzero(
        (coherence.max(axis=1, initial=0) > tuning.RIVAL) & (inclusion[sure:] < 1 - _NEGLIGIBLE)
    )
    links = np.vstack([rivalries, *([sure + row, coherence[row].argmax()] for row in alike)])
    graph = coo_array((np.ones(len(links)), tuple(links.T)), shape=gram.shape)
    return connected_components(graph, directed=False)[1]


def _rivals(group: int, members: np.ndarray, inclusion: np.ndarray, draws: np.ndarray) -> list[Rival]:
    """The subsets of a group that were drawn, weighted to agree with the far more precise inclusions."""
    target = inclusion[members]
    if len(members) == 1:
        patterns, weights = np.array([[True], [False]]), np.array([target[0], 1 - target[0]])
    else:
        drawn, single = draws[:, members], np.eye(len(members), dtype=bool)
        usual = target > 0.5
        # Changes from the usual subset that are too rare to have been drawn: one flipped, or one swapped in.
        unseen = np.vstack([usual, usual ^ single, (target > 1 - _NEGLIGIBLE) | single])
        patterns, index = np.unique(np.vstack([drawn, unseen]), axis=0, return_inverse=True)
        weights = np.bincount(index, np.append(np.ones(len(drawn)), np.full(len(unseen), 0.02)))
        for _ in range(20):
            for has, share in zip(patterns.T, np.clip(target, 1e-6, 1 - 1e-6), strict=True):
                weights *= np.where(has, share / weights[has].sum(), (1 - share) / weights[~has].sum())
    order = [i for i in np.argsort(-weights, kind="stable") if weights[i] > _NEGLIGIBLE / 5]
    return [Rival(group, float(weights[i] / weights[order].sum()), members[patterns[i]]) for i in order]


def listed(rivals: list[Rival], positions: np.ndarray, radius: float) -> np.ndarray:
    """The components that get a row: all but those within `radius` of a likelier rival's."""
    rows: dict[int, list[int]] = {}
    for rival in rivals:
        earlier = rows.setdefault(rival.group, [])
        distance = cdist(positions[rival.members], positions[earlier]).min(axis=1, initial=np.inf)
        earlier.extend(rival.members[distance > radius])
    return np.array([row for group in rows.values() for row in group], int)


@cache
def _normal_points(count: int = 256) -> np.ndarray:
    """(count, 3) evenly spread points of a standard normal, from a Kronecker sequence."""
    return ndtri((0.5 + np.outer(np.arange(1, count + 1), 1.2207440846 ** -np.arange(1.0, 4))) % 1)


def scattered(positions: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """(position, point, 3) equally likely points of each Gaussian."""
    variances, axes = np.linalg.eigh(covariance)
    roots = axes * np.sqrt(np.maximum(variances, 0))[:, None]
    return positions[:, None] + _normal_points() @ roots.mT


def chance_of_any(rivals: list[Rival], inside: np.ndarray) -> np.ndarray:
    """(region,) probability of a scatterer in each, given that (region, component) of each lying in it."""
    by_group = np.zeros((max((rival.group for rival in rivals), default=-1) + 1, len(inside)))
    for rival in rivals:
        by_group[rival.group] += rival.probability * (1 - np.prod(1 - inside[:, rival.members], axis=1))
    return np.clip(1 - np.prod(1 - by_group, axis=0), 0, 1)


def within(centres: np.ndarray, positions: np.ndarray, covariance: np.ndarray, radius: float) -> np.ndarray:
    """(centre, component) probability that each Gaussian lies within `radius` of each centre."""
    reach = radius + 4 * np.sqrt(np.einsum("kii->k", covariance))
    centre, component = np.nonzero(cdist(centres, positions) < reach)
    offsets = scattered(positions, covariance)[component] - centres[centre, None]
    inside = np.zeros((len(centres), len(positions)))
    inside[centre, component] = (np.vecdot(offsets, offsets) < radius**2).mean(axis=1)
    return inside
