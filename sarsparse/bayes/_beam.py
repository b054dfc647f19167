"""The tree search of Potter, Schniter and Ziniel (2008), in the Gram domain."""

import math

import numpy as np

from sarsparse.bayes._algebra import accumulate, kernel, pivot_gain, power


@kernel
def _fingerprint(atom: int) -> int:
    """Sums of these tell supports apart, whatever the order of their atoms."""
    mixed = (atom + 1) * 0x2545F4914F6CDD1D
    mixed = (mixed ^ (mixed >> 29)) * 0x5851F42D4C957F2D
    return mixed ^ (mixed >> 32)


@kernel
def _offer_children(
    residual: np.ndarray,
    pivot: np.ndarray,
    bias: np.ndarray,
    half: float,
    occam: float,
    node: int,
    score: float,
    key: int,
    bound: np.ndarray,
    best_score: np.ndarray,
    best: np.ndarray,
) -> None:
    """Merge one survivor's extensions into the sorted shortlist `best` of (parent, atom, key) rows."""
    last = best_score.size - 1
    for n in range(bias.size):
        bound[n] = score + bias[n]
    for c in range(residual.shape[0]):  # −ln d ≤ (1 − d)/d spares nearly every logarithm
        for n in range(bias.size):
            bound[n] += half * (power(residual[c, n]) + occam * (1.0 - pivot[c, n])) / pivot[c, n]
    cutoff = best_score[last]
    for n in range(bias.size):
        if bound[n] <= cutoff:
            continue
        child, child_key = score + bias[n], key + _fingerprint(n)
        for c in range(residual.shape[0]):
            child += half * pivot_gain(residual[c, n], pivot[c, n], True, occam)
        wanted = child > cutoff
        for place in range(last + 1):
            wanted = wanted and not (best[place, 2] == child_key and best_score[place] > -math.inf)
        if wanted:
            place = last
            while place > 0 and best_score[place - 1] < child:
                best_score[place] = best_score[place - 1]
                for field in range(3):
                    best[place, field] = best[place - 1, field]
                place -= 1
            best_score[place], best[place, 0], best[place, 1], best[place, 2] = child, node, n, child_key
            cutoff = best_score[last]


@kernel
def _compute_row(
    matrix: np.ndarray, weight: np.ndarray, scale: np.ndarray, atom: int, rows: np.ndarray, place: int
) -> None:
    """Row `atom` of every channel's H, from the dictionary."""
    column = np.empty(matrix.shape[0], matrix.dtype)
    every = np.empty(matrix.shape[0], np.int64)
    for m in range(column.size):
        column[m], every[m] = matrix[m, atom].conjugate(), m
    gram = rows[0, place]
    for n in range(gram.size):
        gram[n] = 0.0
    accumulate(gram, column, matrix, every, column.size)
    for c in range(weight.size - 1, -1, -1):
        factor = weight[c] * scale[c, atom]
        for n in range(gram.size):
            rows[c, place, n] = gram[n] * (factor * scale[c, n])


@kernel
def grow(
    rows: np.ndarray,
    slot: np.ndarray,
    matrix: np.ndarray,
    weight: np.ndarray,
    scale: np.ndarray,
    bias: np.ndarray,
    half: float,
    occam: float,
    depth: int,
    residual: np.ndarray,
    pivot: np.ndarray,
    basis: np.ndarray,
    paths: np.ndarray,
    scores: np.ndarray,
) -> int:
    """Fill `paths` and `scores` level by level, from the root in row 0. Returns the number of nodes.

    `residual` and `pivot` (2, beam, C, n) hold the survivors of two levels, starting with the root.
    A node adds one Cholesky row to `basis` (C, nodes, n), and shares its ancestors' rows.
    """
    _, beam, channels, atoms = residual.shape
    lineage = np.empty(paths.shape, np.int64)
    keys = np.empty(scores.size, np.int64)
    best = np.empty((beam, 3), np.int64)
    best_score, bound = np.empty(beam), np.empty(atoms)
    weights = np.empty(paths.shape[1], rows.dtype)
    first, nodes, cached, keys[0] = 0, 1, 0, 0
    for n in range(atoms):
        cached += slot[n] >= 0
    for level in range(paths.shape[1]):
        old, new = level % 2, 1 - level % 2
        for place in range(beam):
            best_score[place] = -math.inf
        for node in range(first, nodes):
            at = node - first
            _offer_children(
                residual[old, at], pivot[old, at], bias, half, occam,
                node, scores[node], keys[node], bound, best_score, best,
            )  # fmt: skip
        if best_score[0] == -math.inf or (level >= depth and best_score[0] <= scores[first]):
            break
        parents, first = first, nodes
        for place in range(beam):
            if best_score[place] == -math.inf:
                break
            parent, atom, at = best[place, 0], best[place, 1], best[place, 0] - parents
            for k in range(level):
                paths[nodes, k], lineage[nodes, k] = paths[parent, k], lineage[parent, k]
            paths[nodes, level], lineage[nodes, level] = atom, nodes
            scores[nodes], keys[nodes] = best_score[place], best[place, 2]
            if slot[atom] < 0:
                slot[atom], cached = cached, cached + 1
                _compute_row(matrix, weight, scale, atom, rows, slot[atom])
                for c in range(channels):
                    rows[c, slot[atom], atom] = 1.0
            for c in range(channels):
                row, source = basis[c, nodes], rows[c, slot[atom]]
                for n in range(atoms):
                    row[n] = source[n]
                for k in range(level):
                    weights[k] = -basis[c, lineage[nodes, k], atom].conjugate()
                accumulate(row, weights, basis[c], lineage[nodes], level)
                shrink = 1.0 / math.sqrt(pivot[old, at, c, atom])
                step = residual[old, at, c, atom] * shrink
                for n in range(atoms):
                    row[n] *= shrink
                for n in range(atoms):
                    residual[new, place, c, n] = residual[old, at, c, n] - row[n].conjugate() * step
                for n in range(atoms):
                    pivot[new, place, c, n] = pivot[old, at, c, n] - power(row[n])
                pivot[new, place, c, atom] = -1.0
            nodes += 1
    return nodes
