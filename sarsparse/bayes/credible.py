"""Groups of rival columns, of which one is very probably active."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class CredibleSet(NamedTuple):
    columns: np.ndarray  # most probable first
    probability: float  # that at least one of them is active
    purity: float  # the least coherence between two of them


def credible_sets(
    active: np.ndarray,
    weights: np.ndarray,
    columns: np.ndarray,
    coherence: Callable[[np.ndarray], np.ndarray],
    level: float,
    purity: float,
) -> list[CredibleSet]:
    """Disjoint sets, each grown from a likely column by the rival that covers most remaining probability.

    `active` (S, n) bool and `weights` (S,) are the posterior's supports over `columns` (n,).
    """
    coherences, free, sets = coherence(columns), np.ones(len(columns), bool), []
    for seed in np.argsort(-(weights @ active), kind="stable"):
        members, uncovered, eligible = [], weights.copy(), free & (np.arange(len(columns)) == seed)
        while uncovered.sum() > 1 - level and (gains := (uncovered @ active) * eligible).any():
            members.append(int(gains.argmax()))
            uncovered[active[:, members[-1]]] = 0
            eligible = free & (coherences[members] >= purity).all(axis=0)
        if members and uncovered.sum() <= 1 - level:
            free[members] = False
            least = coherences[np.ix_(members, members)].min()
            sets.append(CredibleSet(columns[members], float(1 - uncovered.sum()), float(least)))
    return sets
