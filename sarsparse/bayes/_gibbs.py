"""Gibbs steps on the state that `_sweep` keeps: a cluster of atoms at a time, and swaps within pools."""

import math
from typing import Any

import numpy as np

from sarsparse.bayes._algebra import SMALLEST_PIVOT, helper, kernel, pivot_gain, power
from sarsparse.bayes._elementary import exp, log, uniform
from sarsparse.bayes._sweep import State, entries, flip, is_worn, move_to, swap_gains

LOOK, DRAW, CLIMB, FORCE = range(4)
BLOCK = 64  # lone atoms that are scored together, until a flip makes that out of date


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
def _choose(chances: np.ndarray, action: int, random: np.ndarray) -> int:
    """The likeliest outcome for CLIMB, and otherwise a draw."""
    choice, greedy, left = 0, action == CLIMB, uniform(random)
    for i in range(chances.size):
        if chances[i] > (chances[choice] if greedy else 0.0) and (greedy or left >= 0.0):
            choice = i
            left -= chances[i]
    return choice


@helper
def _redraw_members(state: State, pool: np.ndarray, action: int) -> None:
    """Put each member of a pool, in random order, anywhere in it."""
    members, gains, count = state.members, state.chances[: pool.size], 0
    for atom in pool:
        if state.active[atom]:
            members[count], count = atom, count + 1
    for k in range(count):
        pick = k if action == CLIMB else k + int(uniform(state.random) * (count - k))
        members[k], members[pick] = members[pick], members[k]
        swap_gains(state, members[k : k + 1], pool, gains)
        for i in range(pool.size):
            if pool[i] == members[k]:
                gains[i] = 0.0
        _normalise(gains, gains)
        rival = pool[_choose(gains, action, state.random)]
        if rival != members[k]:
            flip(state, members[k])
            flip(state, rival)


@helper
def _gather(state: State, atoms: np.ndarray) -> None:
    """Into local[0]: the cluster's upper triangle of T, then a column for each r; active atoms first."""
    local, order, ordered, size = state.local, state.stack[0], state.stack[4], 0
    for stage in range(2):
        for i in range(atoms.size):
            if state.active[atoms[i]] == (stage == 0):
                order[size], ordered[size], size = i, atoms[i], size + 1
    for g in range(local.shape[1]):
        for i in range(size):
            row = local[0, g, i]
            row[i] = state.pivot[g, ordered[i]]
            for c in range(state.sharing):
                row[size + c] = state.residual[g * state.sharing + c, ordered[i]]
            if i + 1 < size:
                entries(state, g, ordered[i], ordered[i + 1 : size], row[i + 1 : size])


@helper
def _enumerate(state: State, atoms: np.ndarray, gains: np.ndarray) -> None:
    """gains[f] = the score change if the gathered atoms at the set bits of f all flipped; depth first."""
    stack, local = state.stack, state.local
    order, upcoming, flips, growth = stack[0], stack[1], stack[2], stack[3]
    size, width, depth = atoms.size, atoms.size + state.sharing, 0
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
        for g in range(local.shape[1]):
            energy = 0.0
            for k in range(size, width):
                energy += power(local[depth, g, i, k])
            gain += state.half * pivot_gain(energy, local[depth, g, i, i].real, adding, state.occam)
        if gain == -math.inf:
            continue
        for g in range(local.shape[1]):
            for j in range(i + 1, size):
                factor = local[depth, g, i, j].conjugate() * (1.0 / local[depth, g, i, i].real)
                for k in range(j, width):
                    local[depth + 1, g, j, k] = local[depth, g, j, k] - factor * local[depth, g, i, k]
        depth += 1
        upcoming[depth], growth[depth] = i + 1, growth[depth - 1] + sign
        flips[depth] = flips[depth - 1] | (1 << order[i])
        gains[flips[depth]] = gain


@helper
def _visit_cluster(
    state: State,
    cluster: np.ndarray,
    action: int,
    target: np.ndarray,
    table: np.ndarray,
    inclusion: np.ndarray,
) -> float:
    """Act on one cluster's exact posterior, and return the log probability of the step taken."""
    chances = state.chances[: table.size]
    _gather(state, cluster)
    _enumerate(state, cluster, table)
    log_total = _normalise(table, chances)
    flips = _choose(chances, action, state.random) if action in (DRAW, CLIMB) else 0
    for i in range(cluster.size):
        active = state.active[cluster[i]]
        if action == FORCE:
            flips |= (active != target[cluster[i]]) << i
        elif action == LOOK:
            inclusion[cluster[i]] = 0.0
            for f in range(chances.size):
                inclusion[cluster[i]] += chances[f] * (active != ((f >> i) & 1 == 1))
    if table[flips] > -math.inf:
        for i in state.stack[0, : cluster.size]:
            if (flips >> i) & 1:
                flip(state, cluster[i])
    return table[flips] - log_total


@helper
def _log_expit(x: float) -> float:
    return min(x, 0.0) - math.log(1.0 + math.exp(-abs(x)))


@helper
def _score_flips(state: State, first: int, last: int) -> None:
    """For each of these atoms alone: the gain of a flip, and its chance."""
    lone, active, bias = state.lone, state.active[first:last], state.bias[first:last]
    gains, chances = lone[0, first:last], lone[1, first:last]
    energy, half, occam = state.energy, state.half, state.occam
    for n in range(gains.size):
        gains[n] = -bias[n] if active[n] else bias[n]
    for g in range(state.pivot.shape[0]):
        pivot = state.pivot[g, first:last]
        for n in range(gains.size):
            energy[n] = 0.0
        for c in range(g * state.sharing, (g + 1) * state.sharing):
            residual = state.residual[c, first:last]
            for n in range(gains.size):
                energy[n] += power(residual[n])
        for n in range(gains.size):
            gain = half * (energy[n] / pivot[n] - occam * log(abs(pivot[n])))
            gains[n] += gain if active[n] | (pivot[n] >= SMALLEST_PIVOT) else -math.inf
    for n in range(gains.size):
        odds = exp(-abs(gains[n]))
        chances[n] = (1.0 if gains[n] > 0.0 else odds if gains[n] > -700.0 else 0.0) / (1.0 + odds)


@kernel
def visit_clusters(
    state: State,
    clusters: Any,
    action: int,
    target: np.ndarray,
    gains: np.ndarray,
    inclusion: np.ndarray,
) -> float:
    """Take each cluster's exact posterior given all other atoms, and act on it.

    LOOK fills `inclusion`, and each cluster's table in `gains`. DRAW takes a Gibbs step, and CLIMB the
    likeliest one. FORCE steps to `target`, and returns the log probability that DRAW would have done so.
    """
    atoms, edges, tables = clusters.atoms, clusters.edges, clusters.tables
    active, lone, random, enumerated = state.active, state.lone, state.random, state.fixed_size
    log_chance = 0.0
    scored = 0 * action  # lone atoms come in order, and `lone` is up to date for those before this one
    for k in range(edges.size - 1):
        if enumerated or edges[k + 1] > edges[k] + 1:
            cluster, table = atoms[edges[k] : edges[k + 1]], gains[tables[k] : tables[k + 1]]
            flips = state.tally[2]
            log_chance += _visit_cluster(state, cluster, action, target, table, inclusion)
            scored = scored if state.tally[2] == flips else 0
        else:
            atom = atoms[edges[k]]
            if atom >= scored:
                scored = min(atom + BLOCK, active.size)
                _score_flips(state, atom, scored)
            gain, chance, moving = lone[0, atom], lone[1, atom], False
            if action == LOOK:
                gains[tables[k] + 1], inclusion[atom] = gain, 1.0 - chance if active[atom] else chance
            elif action == DRAW:
                moving = chance > uniform(random)
            elif action == CLIMB:
                moving = chance > 0.5
            else:
                moving = target[atom] != active[atom]
                log_chance += _log_expit(gain if moving else -gain)
            if moving and gain > -math.inf:
                flip(state, atom)
                scored = 0
        if log_chance == -math.inf:
            break
    return log_chance


@kernel
def run_chain(state: State, clusters: Any, action: int, floor: float, gains: np.ndarray, draws: Any) -> None:
    """Fill `draws` by passes of DRAW or CLIMB: every cluster anew, then every member of each pool."""
    scores, supports, summed = draws
    edges, inclusion = clusters.pool_edges, state.lone[2]
    look = LOOK + 0 * action  # not a literal, for which the kernel would compile again
    for i in range(scores.size):
        support = supports[i]
        visit_clusters(state, clusters, action, support, gains, inclusion)
        for k in range(edges.size - 1):
            _redraw_members(state, clusters.pooled[edges[k] : edges[k + 1]], action)
        for n in range(support.size):
            support[n] = state.active[n]
        if is_worn(state):
            move_to(state, support)
        scores[i] = state.tally[0]
        if scores[i] < floor:
            visit_clusters(state, clusters, look, support, gains, inclusion)
            for n in range(summed.size):
                summed[n] += inclusion[n]
