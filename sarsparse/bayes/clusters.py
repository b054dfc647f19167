"""Small groups of coherent atoms, whose joint posterior is enumerated exactly."""

from typing import NamedTuple

import numpy as np

from sarsparse.bayes._sweep import LARGEST_CLUSTER
from sarsparse.bayes.problem import Problem

LEAST_COHERENCE = 0.3  # below this, atoms trade places well enough by single flips
SUBSET_BUDGET = 4096  # enumerated in each pass; more where the flips of many members cost more still


class Clusters(NamedTuple):
    atoms: np.ndarray  # (n,) cluster k is atoms[edges[k]:edges[k + 1]]
    edges: np.ndarray
    tables: np.ndarray  # where each cluster's 2^size gains start, and where the last one's end
    loose: np.ndarray  # atoms whose cluster could not take in all of its rivals


def find_clusters(problem: Problem, shortfall: np.ndarray) -> Clusters:
    """Join coherent pairs, the most plausible first, within the size and work limits.

    `shortfall` (n,) is how far the best known support that holds each atom lies below the best of all.
    """
    count = len(shortfall)
    budget = max(SUBSET_BUDGET, int(np.count_nonzero(shortfall == 0)) ** 2)
    coherence = np.abs(problem.rows).max(axis=0)
    first, second = np.nonzero(np.triu(coherence > LEAST_COHERENCE, 1))
    priority = np.minimum(coherence[first, second], 1) ** 2 / (1 + shortfall[first] + shortfall[second])
    # Single precision, so that rounding errors do not decide between equals.
    order = np.argsort(-priority.astype(np.float32), kind="stable")[: 4 * budget]
    label = _join(count, budget, first[order].tolist(), second[order].tolist())

    cut = label[first] != label[second]
    loose = np.isin(label, label[np.concatenate([first[cut], second[cut]])]) | (problem.size is not None)
    sizes = np.unique_counts(label).counts
    edges, tables = (np.concatenate([[0], np.cumsum(steps)]) for steps in (sizes, 2**sizes))
    return Clusters(np.argsort(label, kind="stable"), edges, tables, np.flatnonzero(loose))


def _join(count: int, budget: int, first: list[int], second: list[int]) -> np.ndarray:
    """A cluster label for each atom."""
    label, groups = list(range(count)), [[atom] for atom in range(count)]
    for i, j in zip(first, second, strict=True):
        kept, merged = groups[label[i]], groups[label[j]]
        if kept is merged or len(kept) + len(merged) > LARGEST_CLUSTER:
            continue
        cost = 2 ** (len(kept) + len(merged)) - 2 ** len(kept) - 2 ** len(merged)
        if cost <= budget:
            budget -= cost
            kept.extend(merged)
            for atom in merged:
                label[atom] = label[i]
    return np.array(label, int)
