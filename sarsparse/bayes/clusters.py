"""Small groups of coherent atoms, whose joint posterior is enumerated exactly."""

import math
from typing import NamedTuple

import numpy as np

from sarsparse.bayes._algebra import kernel
from sarsparse.bayes._sweep import LARGEST_CLUSTER
from sarsparse.bayes.problem import Problem

LEAST_COHERENCE = 0.3  # below this, atoms trade places well enough by single flips
SUBSET_BUDGET = 4096  # enumerated in each pass; more where the flips of many members cost more still
LARGEST_POOL = 96


class Clusters(NamedTuple):
    atoms: np.ndarray  # (n,) cluster k is atoms[edges[k]:edges[k + 1]]
    edges: np.ndarray
    tables: np.ndarray  # where each cluster's 2^size gains start, and where the last one's end
    pools: list[np.ndarray]  # of clusters that could not take in all their rivals, for swaps between them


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
    order = np.argsort(-priority.astype(np.float32), kind="stable")
    first, second, label = first[order], second[order], np.arange(count)
    _join(first, second, LARGEST_CLUSTER, float(budget), label, np.ones(count, int))

    cut = label[first] != label[second]
    loose = np.zeros(count, bool)
    loose[label[first[cut]]] = loose[label[second[cut]]] = True
    loose = loose[label]
    if problem.size is not None:
        pools = [np.arange(count)]
    elif loose.sum() > LARGEST_POOL:
        pool = label.copy()
        _join(first, second, LARGEST_POOL, math.inf, pool, np.bincount(label, minlength=count))
        pools = [np.flatnonzero(pool == k) for k in np.unique(pool[loose])]
    else:
        pools = [np.flatnonzero(loose)] if loose.any() else []
    sizes = np.array([0, *filter(None, np.bincount(label).tolist())])
    return Clusters(np.argsort(label, kind="stable"), sizes.cumsum(), (2**sizes).cumsum() - 1, pools)


@kernel
def _join(
    first: np.ndarray, second: np.ndarray, largest: int, budget: float, label: np.ndarray, sizes: np.ndarray
) -> None:
    """Merge the groups of each pair in turn, where that adds no more subsets than `budget` has left.

    Atom m is in group label[m], which has sizes[label[m]] atoms.
    """
    for k in range(first.size):
        kept, merged = label[first[k]], label[second[k]]
        if kept == merged or sizes[kept] + sizes[merged] > largest:
            continue
        cost = (2.0 ** float(sizes[kept]) - 1) * (2.0 ** float(sizes[merged]) - 1) - 1
        if cost <= budget:
            budget -= cost
            sizes[kept] += sizes[merged]
            for atom in range(label.size):
                if label[atom] == merged:
                    label[atom] = kept
