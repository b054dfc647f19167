"""The tree search of Potter, Schniter and Ziniel (2008), in the Gram domain."""

import math
from typing import NamedTuple

import numpy as np

from sarsparse.bayes._algebra import accumulate, helper, kernel, pivot_gain, power


class Tree(NamedTuple):
    """Nodes are supports, numbered level by level from the empty one."""

    rows: np.ndarray  # this and the next seven as in `Problem`
    slot: np.ndarray
    matrix: np.ndarray
    weight: np.ndarray
    scale: np.ndarray
    bias: np.ndarray
    half: float
    occam: float
    paths: np.ndarray  # (nodes, levels) atoms, in the order added
    lineage: np.ndarray  # (nodes, levels) the node that added each of them
    scores: np.ndarray  # (nodes,)
    keys: np.ndarray  # (nodes,) the sum of the atoms' fingerprints
    basis: np.ndarray  # (C, nodes, n) each node's Cholesky row, which its descendants share
    residual: np.ndarray  # (2, beam, C, n) of b, for the survivors of two levels in turn
    pivot: np.ndarray  # (2, beam, C, n) likewise, of the diagonal of H
    shortlist: np.ndarray  # (beam, 3) parent, atom and key of the next level's nodes
    bound: np.ndarray  # (n,) scratch
    weights: np.ndarray  # (M + levels,) scratch
    counting: np.ndarray  # 0, 1, … M − 1


@helper
def _fingerprint(atom: int) -> int:
    mixed = (atom + 1) * 0x2545F4914F6CDD1D
    mixed = (mixed ^ (mixed >> 29)) * 0x5851F42D4C957F2D
    return mixed ^ (mixed >> 32)


@helper
def _offer_children(tree: Tree, node: int, residual: np.ndarray, pivot: np.ndarray, best: np.ndarray) -> None:
    """Merge a survivor's extensions into the shortlist, whose falling scores are `best`."""
    bound, bias, shortlist, half, occam = tree.bound, tree.bias, tree.shortlist, tree.half, tree.occam
    score, last = tree.scores[node], best.size - 1
    for n in range(bias.size):
        bound[n] = score + bias[n]
    for c in range(residual.shape[0]):  # −ln d ≤ (1 − d)/d spares nearly every logarithm
        for n in range(bias.size):
            bound[n] += half * (power(residual[c, n]) + occam * (1.0 - pivot[c, n])) / pivot[c, n]
    cutoff = best[last]
    for n in range(bias.size):
        if bound[n] <= cutoff:
            continue
        child, key = score + bias[n], tree.keys[node] + _fingerprint(n)
        for c in range(residual.shape[0]):
            child += half * pivot_gain(residual[c, n], pivot[c, n], True, occam)
        wanted = child > cutoff
        for place in range(last + 1):
            wanted = wanted and not (shortlist[place, 2] == key and best[place] > -math.inf)
        if wanted:
            place = last
            while place > 0 and best[place - 1] < child:
                best[place] = best[place - 1]
                for field in range(3):
                    shortlist[place, field] = shortlist[place - 1, field]
                place -= 1
            best[place], shortlist[place, 0], shortlist[place, 1], shortlist[place, 2] = child, node, n, key
            cutoff = best[last]


@helper
def _compute_row(tree: Tree, atom: int) -> None:
    """The atom's row of every channel's H, from the dictionary."""
    rows, scale, place = tree.rows, tree.scale, tree.slot[atom]
    gram = rows[0, place]
    for m in range(tree.counting.size):
        tree.weights[m] = tree.matrix[m, atom].conjugate()
    for n in range(gram.size):
        gram[n] = 0.0
    accumulate(gram, tree.weights, tree.matrix, tree.counting, tree.counting.size)
    for c in range(rows.shape[0] - 1, -1, -1):
        row, factor = rows[c, place], tree.weight[c] * scale[c, atom]
        for n in range(gram.size):
            row[n] = gram[n] * (factor * scale[c, n])
        row[atom] = 1.0


@helper
def _eliminate(tree: Tree, node: int, level: int, parent_place: int, place: int) -> None:
    """A new node's Cholesky row, residual and pivots, from its parent's."""
    atom, lineage, old = tree.paths[node, level], tree.lineage[node], level % 2
    for c in range(tree.basis.shape[0]):
        basis, source = tree.basis[c], tree.rows[c, tree.slot[atom]]
        residual, pivot = tree.residual[old, parent_place, c], tree.pivot[old, parent_place, c]
        new_residual, new_pivot, row = (
            tree.residual[1 - old, place, c],
            tree.pivot[1 - old, place, c],
            basis[node],
        )
        shrink = 1.0 / math.sqrt(pivot[atom])
        for n in range(row.size):
            row[n] = source[n] * shrink
        for k in range(level):
            tree.weights[k] = -shrink * basis[lineage[k], atom].conjugate()
        accumulate(row, tree.weights, basis, lineage, level)
        step = residual[atom] * shrink
        for n in range(row.size):
            new_residual[n] = residual[n] - row[n].conjugate() * step
            new_pivot[n] = pivot[n] - power(row[n])
        new_pivot[atom] = -1.0


@kernel
def grow(tree: Tree, depth: int) -> int:
    """Grow from the root to `depth`, and on while the best score rises. Returns the number of nodes."""
    paths, lineage, beam = tree.paths, tree.lineage, tree.shortlist.shape[0]
    first = cached = 0 * depth  # not a literal, for which the helpers would compile again
    nodes = first + 1
    for level in range(paths.shape[1]):
        best = tree.scores[nodes : nodes + beam]
        for place in range(beam):
            best[place] = -math.inf
        for node in range(first, nodes):
            _offer_children(
                tree, node, tree.residual[level % 2, node - first], tree.pivot[level % 2, node - first], best
            )
        if best[0] == -math.inf or (level >= depth and best[0] <= tree.scores[first]):
            break
        parents, first = first, nodes
        while nodes - first < beam and best[nodes - first] > -math.inf:
            parent, atom = tree.shortlist[nodes - first, 0], tree.shortlist[nodes - first, 1]
            for k in range(level):
                paths[nodes, k], lineage[nodes, k] = paths[parent, k], lineage[parent, k]
            paths[nodes, level], lineage[nodes, level] = atom, nodes
            tree.keys[nodes] = tree.shortlist[nodes - first, 2]
            if tree.slot[atom] < 0:
                tree.slot[atom], cached = cached, cached + 1
                _compute_row(tree, atom)
            _eliminate(tree, nodes, level, parent - parents, nodes - first)
            nodes += 1
    return nodes
