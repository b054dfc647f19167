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
    basis: np.ndarray  # (G, nodes, n) each node's eliminated row of H, which its descendants share
    reciprocal: np.ndarray  # (G, nodes) of that row's pivot
    residual: np.ndarray  # (2, beam, C, n) of b, for the survivors of two levels in turn
    pivot: np.ndarray  # (2, beam, G, n) likewise, of the diagonal of H
    energy: np.ndarray  # (2, beam, G, n) the power of `residual`, summed over the channels of each H
    shortlist: np.ndarray  # (beam, 3) parent, atom and key of the next level's nodes
    bound: np.ndarray  # (2, n) on the gains of the children of the best survivor, and of another
    weights: np.ndarray  # (levels,) scratch


@helper
def _fingerprint(atom: int) -> int:
    mixed = (atom + 1) * 0x2545F4914F6CDD1D
    mixed = (mixed ^ (mixed >> 29)) * 0x5851F42D4C957F2D
    return mixed ^ (mixed >> 32)


@helper
def _offer_children(tree: Tree, node: int, level: int, rank: int, best: np.ndarray) -> None:
    """Merge a survivor's extensions into the shortlist, whose falling scores are `best`."""
    bias, shortlist, half, occam = tree.bias, tree.shortlist, tree.half, tree.occam
    energy, pivot = tree.energy[level % 2, rank], tree.pivot[level % 2, rank]
    bound = tree.bound[min(rank, 1)]
    score, last = tree.scores[node], best.size - 1
    for n in range(bias.size):
        bound[n] = bias[n]
    for g in range(pivot.shape[0]):  # −ln d ≤ (1 − d)/d spares nearly every logarithm
        for n in range(bias.size):
            bound[n] += half * (energy[g, n] + occam * (1.0 - pivot[g, n])) / pivot[g, n]
    needed = best[last] - score
    for n in range(bias.size):
        if bound[n] <= needed:
            continue
        child, key = score + bias[n], tree.keys[node] + _fingerprint(n)
        for g in range(pivot.shape[0]):
            child += half * pivot_gain(energy[g, n], pivot[g, n], True, occam)
        wanted = child > best[last]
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
            needed = best[last] - score


@helper
def _likely_next(tree: Tree, atom: int) -> int:
    """The atom whose row of H is most likely to be wanted after this one's."""
    slot, guess, promise = tree.slot, atom, -math.inf
    for k in range(tree.shortlist.shape[0]):
        if slot[tree.shortlist[k, 1]] < 0:
            return tree.shortlist[k, 1]
    for n in range(slot.size):
        if tree.bound[0, n] > promise and slot[n] < 0:
            guess, promise = n, tree.bound[0, n]
    return guess


@helper
def _correlate_pair(matrix: np.ndarray, first: int, second: int, out: np.ndarray) -> None:
    """Those rows of AᴴA, into out[0] and out[1]. Reading A is the cost, so two take as long as one."""
    last = matrix.shape[0] - 1
    for n in range(out.shape[1]):
        out[0, n] = out[1, n] = 0.0
    for m in range(0, last + 1, 4):
        a, b, c, d = matrix[m], matrix[min(m + 1, last)], matrix[min(m + 2, last)], matrix[min(m + 3, last)]
        has_b, has_c, has_d = m + 1 <= last, m + 2 <= last, m + 3 <= last
        ua, va = a[first].conjugate(), a[second].conjugate()
        ub, vb = has_b * b[first].conjugate(), has_b * b[second].conjugate()
        uc, vc = has_c * c[first].conjugate(), has_c * c[second].conjugate()
        ud, vd = has_d * d[first].conjugate(), has_d * d[second].conjugate()
        for n in range(a.size):
            an, bn, cn, dn = a[n], b[n], c[n], d[n]
            out[0, n] += ua * an + ub * bn + uc * cn + ud * dn
            out[1, n] += va * an + vb * bn + vc * cn + vd * dn


@helper
def _scale_row(tree: Tree, atom: int, place: int) -> None:
    """From the atom's row of AᴴA, in that slot of the first matrix, to its row of every H."""
    rows, scale = tree.rows, tree.scale
    for g in range(rows.shape[0] - 1, -1, -1):
        row, gram, factor = rows[g, place], rows[0, place], tree.weight[g] * scale[g, atom]
        for n in range(row.size):
            row[n] = gram[n] * (factor * scale[g, n])
        row[atom] = 1.0


@helper
def _head_start(tree: Tree, node: int, level: int) -> tuple[int, int]:
    """The latest node that added the same atom to an ancestor of this one, and its level; or the root."""
    atom, own = tree.paths[node, level], tree.lineage[node]
    for other in range(node - 1, 0, -1):
        if tree.paths[other, level] < 0:
            level -= 1
        if (
            level > 0
            and tree.paths[other, level] == atom
            and tree.lineage[other, level - 1] == own[level - 1]
        ):
            return other, level
    return 0, 0


@helper
def _eliminate(tree: Tree, node: int, level: int, parent_place: int, place: int) -> None:
    """A new node's row, and its residual and pivots from its parent's."""
    atom, old = tree.paths[node, level], level % 2
    other, done = _head_start(tree, node, level)
    lineage = tree.lineage[node, done:level]
    sharing = tree.residual.shape[2] // tree.basis.shape[0]
    for g in range(tree.basis.shape[0]):
        basis, row = tree.basis[g], tree.basis[g, node]
        source = basis[other] if done else tree.rows[g, tree.slot[atom]]
        for n in range(row.size):
            row[n] = source[n]
        for k in range(lineage.size):
            tree.weights[k] = -tree.reciprocal[g, lineage[k]] * basis[lineage[k], atom].conjugate()
        accumulate(row, tree.weights, basis, lineage, lineage.size)
        pivot, new_pivot = tree.pivot[old, parent_place, g], tree.pivot[1 - old, place, g]
        energy = tree.energy[1 - old, place, g]
        tree.reciprocal[g, node] = inverse = 1.0 / pivot[atom]
        for n in range(row.size):
            new_pivot[n] = pivot[n] - power(row[n]) * inverse
            energy[n] = 0.0
        new_pivot[atom] = -1.0
        for c in range(g * sharing, (g + 1) * sharing):
            residual, new_residual = tree.residual[old, parent_place, c], tree.residual[1 - old, place, c]
            step = residual[atom] * inverse
            for n in range(row.size):
                left = residual[n] - row[n].conjugate() * step
                new_residual[n] = left
                energy[n] += power(left)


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
            _offer_children(tree, node, level, node - first, best)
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
                tree.slot[atom] = cached
                guess = _likely_next(tree, atom)
                tree.slot[guess] = cached + 1
                _correlate_pair(tree.matrix, atom, guess, tree.rows[0, cached : cached + 2])
                for k in range(2):
                    _scale_row(tree, guess if k else atom, cached + k)
                cached += 2
            _eliminate(tree, nodes, level, parent - parents, nodes - first)
            nodes += 1
    return nodes
