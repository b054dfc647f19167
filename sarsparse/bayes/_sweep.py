"""Moves between supports, by the sweep operator.

Sweeping H and b on a support leaves a matrix T and a vector r. With d = T[m, m], flipping atom m in
or out changes the score by h (|r[m]|²/d − occam · ln|d|) ± bias[m], and T by a rank-one term.

Sweeps commute, so T can start from any anchor support. Only its diagonal is kept up to date, and the
rows of the D atoms that have moved in or out since. A flip therefore costs O(D n).
"""

import math
from typing import NamedTuple

import numpy as np

from sarsparse.bayes._algebra import accumulate, helper, kernel, pivot_gain, power

LARGEST_CLUSTER = 8  # atoms
WEAR_LIMIT = 1e6  # Σ 1/pivot at which the swept matrix is rebuilt


class Anchor(NamedTuple):
    """A support on which H and b have been swept in full."""

    support: np.ndarray  # (n,) bool
    matrix: np.ndarray  # (G, n, n) T
    residual: np.ndarray  # (C, n) r
    pivot: np.ndarray  # (G, n) diagonal of T
    score: float


class State(NamedTuple):
    anchor: Anchor
    bias: np.ndarray  # (n,)
    half: float
    occam: float
    fixed_size: bool
    sharing: int  # channels to each matrix, C / G
    swept: np.ndarray  # (G, n, n): row k is T[moved[k]]
    residual: np.ndarray  # (C, n) r
    pivot: np.ndarray  # (G, n) diagonal of T
    active: np.ndarray  # (n,) bool
    moved: np.ndarray  # (n,) the atoms that differ from the anchor come first
    place: np.ndarray  # (n,) of each atom in `moved`, or −1
    distance: np.ndarray  # (1,) D
    tally: np.ndarray  # (3,) the score; and, as measures of rounding error, Σ 1/pivot and the flips made
    random: np.ndarray  # (1,) the state of `uniform`
    counting: np.ndarray  # 0, 1, 2, …
    weights: np.ndarray  # (n,) scratch, like all that follow
    energy: np.ndarray  # (n,)
    lone: np.ndarray  # (3, n) for the gains, chances and inclusion of single atoms
    members: np.ndarray  # (n,) integers
    chances: np.ndarray  # (n + 2^LARGEST_CLUSTER,)
    stack: np.ndarray  # (5, L) integers, for L = LARGEST_CLUSTER + 1
    local: np.ndarray  # (L, G, L, L + C / G) a cluster's part of T and r, at each depth of its enumeration


@helper
def entries(state: State, g: int, atom: int, others: np.ndarray, out: np.ndarray) -> None:
    """out[i] = T[atom, others[i]], off the diagonal."""
    swept, place, moved, anchor = state.swept[g], state.place, state.moved, state.anchor.matrix[g, atom]
    source = anchor if place[atom] < 0 else swept[place[atom]]
    for i in range(others.size):
        out[i] = source[others[i]]
    if place[atom] < 0:
        for k in range(state.distance[0]):
            weight = -anchor[moved[k]] if state.active[moved[k]] else anchor[moved[k]]
            for i in range(others.size):
                out[i] += weight * swept[k, others[i]]
        for i in range(others.size):
            if place[others[i]] >= 0:
                out[i] = swept[place[others[i]], atom].conjugate()


@helper
def flip(state: State, atom: int) -> None:
    """Add or drop an atom. Among several flips, drops should come first, so that each is admissible."""
    residual, moved = state.residual, state.moved
    count, adding, returning = state.distance[0], not state.active[atom], state.place[atom] >= 0
    own, sign = state.place[atom] if returning else count, 1.0 if adding else -1.0
    state.tally[0] += sign * state.bias[atom]
    state.tally[2] += 1
    for g in range(state.swept.shape[0]):
        swept, pivot = state.swept[g], state.pivot[g]
        row, source = swept[own], state.anchor.matrix[g, atom]
        if not returning:
            for n in range(row.size):
                row[n] = source[n]
            for k in range(count):
                state.weights[k] = -source[moved[k]] if state.active[moved[k]] else source[moved[k]]
            accumulate(row, state.weights, swept, state.counting, count)
            for k in range(count):
                row[moved[k]] = swept[k, atom].conjugate()
        inverse, energy = 1.0 / pivot[atom], 0.0
        for k in range(count):
            if k != own:
                other, factor = swept[k], swept[k, atom] * inverse
                for n in range(row.size):
                    other[n] -= factor * row[n]
                other[atom] = sign * factor
        for c in range(g * state.sharing, (g + 1) * state.sharing):
            left, step = residual[c], residual[c, atom] * inverse
            energy += power(left[atom])
            for n in range(row.size):
                left[n] -= row[n].conjugate() * step
            left[atom] = sign * step
        state.tally[0] += state.half * pivot_gain(energy, pivot[atom], adding, state.occam)
        state.tally[1] += abs(inverse)
        for n in range(row.size):
            pivot[n] -= power(row[n]) * inverse
            row[n] *= sign * inverse
        pivot[atom], row[atom] = -inverse, -inverse
        if returning and own != count - 1:
            for n in range(row.size):
                row[n] = swept[count - 1, n]
    moved[own] = moved[count - 1] if returning else atom
    state.place[moved[own]] = own
    state.place[atom] = -1 if returning else own
    state.active[atom] = adding
    state.distance[0] += -1 if returning else 1


@helper
def is_worn(state: State) -> bool:
    """Rounding errors compound from flip to flip, so every so often the state must be rebuilt."""
    return state.tally[1] > WEAR_LIMIT or state.tally[2] > 4 * state.distance[0] + 64


@kernel
def move_to(state: State, support: np.ndarray) -> None:
    """Flip the atoms that differ. A worn state starts afresh from the anchor."""
    anchor, tally = state.anchor, state.tally
    if is_worn(state):
        for c in range(state.residual.shape[0]):
            for n in range(support.size):
                state.residual[c, n] = anchor.residual[c, n]
        for g in range(state.pivot.shape[0]):
            for n in range(support.size):
                state.pivot[g, n] = anchor.pivot[g, n]
        for n in range(support.size):
            state.active[n], state.place[n] = anchor.support[n], -1
        tally[0], tally[1], tally[2], state.distance[0] = anchor.score, 0.0, 0.0, 0
    for stage in range(2):
        for atom in range(support.size):
            if state.active[atom] != support[atom] and support[atom] == (stage == 1):
                flip(state, atom)


@kernel
def swap_gains(state: State, members: np.ndarray, rivals: np.ndarray, gains: np.ndarray) -> None:
    """The score change if a rival took a member's place, member by member; −∞ for other members."""
    row, energy, bias = state.weights, state.energy, state.bias
    for k in range(members.size):
        member, first = members[k], k * rivals.size
        for i in range(rivals.size):
            gains[first + i] = -math.inf if state.active[rivals[i]] else bias[rivals[i]] - bias[member]
        for g in range(state.swept.shape[0]):
            entries(state, g, member, rivals, row)
            pivot, inverse, held = state.pivot[g], 1.0 / state.pivot[g, member], 0.0
            for i in range(rivals.size):
                energy[i] = 0.0
            for c in range(g * state.sharing, (g + 1) * state.sharing):
                residual, step = state.residual[c], state.residual[c, member] * inverse
                held += power(residual[member])
                for i in range(rivals.size):
                    energy[i] += power(residual[rivals[i]] - row[i].conjugate() * step)
            loss = pivot_gain(held, pivot[member], False, state.occam)
            for i in range(rivals.size):
                gain = pivot_gain(energy[i], pivot[rivals[i]] - power(row[i]) * inverse, True, state.occam)
                gains[first + i] += state.half * (loss + gain)
