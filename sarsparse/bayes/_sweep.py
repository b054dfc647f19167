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

LARGEST_CLUSTER = 8
GREEDY = -1.0  # in place of a uniform draw, this picks the likeliest outcome


class State(NamedTuple):
    anchor: np.ndarray  # (C, n, n) T at the anchor support
    bias: np.ndarray  # (n,)
    half: float
    occam: float
    fixed_size: bool
    swept: np.ndarray  # (C, n, n): row k is T[moved[k]]
    residual: np.ndarray  # (C, n) r
    pivot: np.ndarray  # (C, n) diagonal of T
    active: np.ndarray  # (n,) bool
    moved: np.ndarray  # (n,) the atoms that differ from the anchor come first
    place: np.ndarray  # (n,) of each atom in `moved`, or −1
    distance: np.ndarray  # (1,) D
    tally: np.ndarray  # (3,) the score; and, as measures of rounding error, Σ 1/pivot and the flips made
    counting: np.ndarray  # 0, 1, 2, …
    weights: np.ndarray  # (n,) scratch, like all that follow
    chances: np.ndarray  # (n + 2^LARGEST_CLUSTER,)
    stack: np.ndarray  # (5, L) integers, for L = LARGEST_CLUSTER + 1
    local: np.ndarray  # (L, C, L, L) a cluster's part of T and r, at each depth of its enumeration


@helper
def _weight(state: State, c: int, atom: int, k: int) -> complex:
    """Of swept[c, k], in the row of T of an atom that has not moved."""
    entry = state.anchor[c, atom, state.moved[k]]
    return -entry if state.active[state.moved[k]] else entry


@helper
def _entries(state: State, c: int, atom: int, others: np.ndarray, out: np.ndarray) -> None:
    """out[i] = T[atom, others[i]], off the diagonal."""
    swept, place = state.swept[c], state.place
    source = state.anchor[c, atom] if place[atom] < 0 else swept[place[atom]]
    for i in range(others.size):
        out[i] = source[others[i]]
    if place[atom] < 0:
        for k in range(state.distance[0]):
            weight = _weight(state, c, atom, k)
            for i in range(others.size):
                out[i] += weight * swept[k, others[i]]
        for i in range(others.size):
            if place[others[i]] >= 0:
                out[i] = swept[place[others[i]], atom].conjugate()


@kernel
def flip(state: State, atoms: np.ndarray) -> None:
    """Add or drop each atom in turn. Drops should come first, so that every step is admissible."""
    swept, residual, pivot, moved = state.swept, state.residual, state.pivot, state.moved
    for atom in atoms:
        count, adding, returning = state.distance[0], not state.active[atom], state.place[atom] >= 0
        own, sign = state.place[atom] if returning else count, 1.0 if adding else -1.0
        state.tally[0] += sign * state.bias[atom]
        state.tally[2] += 1
        for c in range(swept.shape[0]):
            row, source = swept[c, own], state.anchor[c, atom]
            if not returning:
                for n in range(row.size):
                    row[n] = source[n]
                for k in range(count):
                    state.weights[k] = _weight(state, c, atom, k)
                accumulate(row, state.weights, swept[c], state.counting, count)
                for k in range(count):
                    row[moved[k]] = swept[c, k, atom].conjugate()
            inverse = 1.0 / pivot[c, atom]
            state.tally[0] += state.half * pivot_gain(residual[c, atom], pivot[c, atom], adding, state.occam)
            state.tally[1] += abs(inverse)
            for k in range(count):
                if k != own:
                    factor = swept[c, k, atom] * inverse
                    for n in range(row.size):
                        swept[c, k, n] -= factor * row[n]
                    swept[c, k, atom] = sign * factor
            step = residual[c, atom] * inverse
            for n in range(row.size):
                residual[c, n] -= row[n].conjugate() * step
                pivot[c, n] -= power(row[n]) * inverse
                row[n] *= sign * inverse
            residual[c, atom], pivot[c, atom], row[atom] = sign * step, -inverse, -inverse
            if returning:
                for n in range(row.size):
                    row[n] = swept[c, count - 1, n]
        moved[own] = moved[count - 1] if returning else atom
        state.place[moved[own]] = own
        state.place[atom] = -1 if returning else own
        state.active[atom] = adding
        state.distance[0] += -1 if returning else 1


@kernel
def swap_gains(state: State, members: np.ndarray, rivals: np.ndarray, gains: np.ndarray) -> None:
    """The score change if a rival took a member's place, member by member; −∞ for other members."""
    row, bias = state.weights, state.bias
    for k in range(members.size):
        member, first = members[k], k * rivals.size
        for i in range(rivals.size):
            gains[first + i] = -math.inf if state.active[rivals[i]] else bias[rivals[i]] - bias[member]
        for c in range(state.swept.shape[0]):
            _entries(state, c, member, rivals, row)
            residual, pivot = state.residual[c], state.pivot[c]
            loss = pivot_gain(residual[member], pivot[member], False, state.occam)
            inverse = 1.0 / pivot[member]
            step = residual[member] * inverse
            for i in range(rivals.size):
                freed = residual[rivals[i]] - row[i].conjugate() * step
                gain = pivot_gain(freed, pivot[rivals[i]] - power(row[i]) * inverse, True, state.occam)
                gains[first + i] += state.half * (loss + gain)


@helper
def _normalise(gains: np.ndarray, chances: np.ndarray) -> float:
    """Fill `chances` with the softmax of `gains`, and return the log of its normaliser."""
    top, total = -math.inf, 0.0
    for i in range(gains.size):
        top = max(top, gains[i])
    for i in range(gains.size):
        chances[i] = math.exp(gains[i] - top) if gains[i] > top - 50.0 else 0.0
        total += chances[i]
    for i in range(gains.size):
        chances[i] /= total
    return top + math.log(total)


@helper
def _choose(chances: np.ndarray, uniform: float) -> int:
    choice, greedy = 0, uniform == GREEDY
    for i in range(chances.size):
        if chances[i] > (chances[choice] if greedy else 0.0) and (greedy or uniform >= 0.0):
            choice = i
            uniform -= chances[i]
    return choice


@kernel
def redraw_members(state: State, members: np.ndarray, rivals: np.ndarray, uniforms: np.ndarray) -> None:
    """Gibbs steps that put each member in turn anywhere among `rivals`, which include it."""
    gains, pair = state.chances[: rivals.size], state.stack[4, :2]
    for k in range(members.size):
        swap_gains(state, members[k : k + 1], rivals, gains)
        for i in range(rivals.size):
            if rivals[i] == members[k]:
                gains[i] = 0.0
        _normalise(gains, gains)
        pair[0], pair[1] = members[k], rivals[_choose(gains, uniforms[k])]
        if pair[0] != pair[1]:
            flip(state, pair)


@helper
def _gather(state: State, atoms: np.ndarray) -> None:
    """Into local[0]: the cluster's upper triangle of T, with r in the last column, active atoms first."""
    local, order, ordered, size = state.local, state.stack[0], state.stack[4], 0
    for stage in range(2):
        for i in range(atoms.size):
            if state.active[atoms[i]] == (stage == 0):
                order[size], ordered[size], size = i, atoms[i], size + 1
    for c in range(local.shape[1]):
        for i in range(size):
            row = local[0, c, i]
            row[i], row[size] = state.pivot[c, ordered[i]], state.residual[c, ordered[i]]
            if i + 1 < size:
                _entries(state, c, ordered[i], ordered[i + 1 : size], row[i + 1 : size])


@helper
def _enumerate(state: State, atoms: np.ndarray, gains: np.ndarray) -> None:
    """gains[f] = the score change if the gathered atoms at the set bits of f all flipped; depth first."""
    stack, local = state.stack, state.local
    order, upcoming, flips, growth = stack[0], stack[1], stack[2], stack[3]
    size, depth = atoms.size, 0
    for f in range(gains.size):
        gains[f] = -math.inf
    gains[0], upcoming[0], flips[0], growth[0] = 0.0, 0, 0, 0
    while depth >= 0:
        i = upcoming[depth]
        if i == size:
            if state.fixed_size and growth[depth] != 0:
                gains[flips[depth]] = -math.inf
            depth -= 1
            continue
        upcoming[depth] += 1
        adding = not state.active[atoms[order[i]]]
        sign = 1 if adding else -1
        gain = gains[flips[depth]] + sign * state.bias[atoms[order[i]]]
        for c in range(local.shape[1]):
            gain += state.half * pivot_gain(
                local[depth, c, i, size], local[depth, c, i, i].real, adding, state.occam
            )
        if gain == -math.inf:
            continue
        for c in range(local.shape[1]):
            for j in range(i + 1, size):
                factor = local[depth, c, i, j].conjugate() * (1.0 / local[depth, c, i, i].real)
                for k in range(j, size + 1):
                    local[depth + 1, c, j, k] = local[depth, c, j, k] - factor * local[depth, c, i, k]
        depth += 1
        upcoming[depth], growth[depth] = i + 1, growth[depth - 1] + sign
        flips[depth] = flips[depth - 1] | (1 << order[i])
        gains[flips[depth]] = gain


LOOK, DRAW, FORCE = range(3)


@kernel
def visit_clusters(
    state: State,
    atoms: np.ndarray,
    edges: np.ndarray,
    action: int,
    uniforms: np.ndarray,
    target: np.ndarray,
    gains: np.ndarray,
    inclusion: np.ndarray,
) -> float:
    """Take each cluster's exact posterior given all other atoms, and act on it.

    Cluster k is atoms[edges[k]:edges[k + 1]]; its 2^size gains follow the previous cluster's in `gains`.
    LOOK fills `inclusion`. DRAW takes a Gibbs step. FORCE steps to `target`, and returns the log
    probability that DRAW would have done the same.
    """
    start, log_chance = 0, 0.0
    for k in range(edges.size - 1):
        cluster = atoms[edges[k] : edges[k + 1]]
        table, chances = gains[start : start + (1 << cluster.size)], state.chances[: 1 << cluster.size]
        start += table.size
        _gather(state, cluster)
        _enumerate(state, cluster, table)
        log_total = _normalise(table, chances)
        flips = _choose(chances, uniforms[k]) if action == DRAW else 0
        for i in range(cluster.size):
            active = state.active[cluster[i]]
            if action == FORCE:
                flips |= (active != target[cluster[i]]) << i
            elif action == LOOK:
                inclusion[cluster[i]] = 0.0
                for f in range(chances.size):
                    inclusion[cluster[i]] += chances[f] * (active != ((f >> i) & 1 == 1))
        log_chance += table[flips] - log_total
        if log_chance == -math.inf:
            break
        order, chosen, count = state.stack[0], state.stack[4], 0
        for i in range(cluster.size):
            if (flips >> order[i]) & 1:
                chosen[count], count = cluster[order[i]], count + 1
        if count:
            flip(state, chosen[:count])
    return log_chance
