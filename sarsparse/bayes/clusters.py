"""Small groups of coherent atoms, whose joint posterior is enumerated exactly."""

import math
from typing import NamedTuple

import numpy as np

from sarsparse.bayes._algebra import kernel
from sarsparse.bayes._sweep import LARGEST_CLUSTER
from sarsparse.bayes.problem import Problem

LEAST_COHERENCE = 0.3  # below this, atoms trade places well enough by single flips
SUBSET_BUDGET = 4096  # enumerated in each pass; more where the flips of many members cost more still
LARGEST_POOL = 96  # atoms, unless its members are few enough for the next limit
POOL_SWAPS = 8192  # members × atoms of a pool, in each pass


class Clusters(NamedTuple):
    atoms: np.ndarray  # (n,) cluster k is atoms[edges[k]:edges[k + 1]]
    edges: np.ndarray
    tables: np.ndarray  # where each cluster's 2^size gains start, and where the last one's end
    pooled: np.ndarray  # pool k is pooled[pool_edges[k]:pool_edges[k + 1]]
    pool_edges: np.ndarray


def find_clusters(problem: Problem, support: np.ndarray, shortfall: np.ndarray) -> Clusters:
    """Join coherent pairs, the most plausible first, within the size and work limits.

    Clusters that could not take in all their rivals are joined further into pools, for swaps between them.
    `shortfall` (n,) is how far the best known support that holds each atom lies below `support`.
    """
    count, leading = len(shortfall), shortfall == 0
    first, second, coherence = problem.coherent_pairs(LEAST_COHERENCE)
    # Random columns are coherent in many pairs by chance. Only those that involve a member matter.
    wanted = (coherence > problem.chance_coherence) | leading[first] | leading[second]
    first, second, coherence = first[wanted], second[wanted], coherence[wanted]
    priority = np.minimum(coherence, 1) ** 2 / (1 + shortfall[first] + shortfall[second])
    # Single precision, so that rounding errors do not decide between equals.
    order = np.argsort(-priority.astype(np.float32), kind="stable")
    first, second, label = first[order], second[order], np.arange(count)
    budget = max(SUBSET_BUDGET, int(leading.sum()) ** 2)
    _join(first, second, LARGEST_CLUSTER, float(budget), label, np.ones(count, int))

    pools = [np.arange(count)] if problem.size is not None else _pools(first, second, label, support)
    sizes = np.bincount(label)
    sizes = np.append(0, sizes[sizes > 0])
    return Clusters(
        atoms=np.argsort(label, kind="stable"),
        edges=sizes.cumsum(),
        tables=(2**sizes).cumsum() - 1,
        pooled=np.concatenate([label[:0], *pools]),
        pool_edges=np.cumsum([0, *map(len, pools)]),
    )


def _pools(first: np.ndarray, second: np.ndarray, label: np.ndarray, support: np.ndarray) -> list[np.ndarray]:
    """The atoms of each, from the coherent pairs in order, each atom's cluster and the (n,) bool support."""
    cut = label[first] != label[second]
    loose = np.zeros(len(label), bool)
    loose[label[first[cut]]] = loose[label[second[cut]]] = True
    loose = loose[label]
    if loose.sum() <= LARGEST_POOL:
        return [np.flatnonzero(loose)] if loose.any() else []
    largest, pool = max(LARGEST_POOL, POOL_SWAPS // max(int(support[loose].sum()), 1)), label.copy()
    _join(first, second, largest, math.inf, pool, np.bincount(label, minlength=len(label)))
    return [np.flatnonzero(pool == k) for k in np.unique(pool[loose])]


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
        cost = 0.0
        if budget < math.inf:
            cost = (2.0 ** float(sizes[kept]) - 1) * (2.0 ** float(sizes[merged]) - 1) - 1
        if cost <= budget:
            budget -= cost
            sizes[kept] += sizes[merged]
            for atom in range(label.size):
                if label[atom] == merged:
                    label[atom] = kept
