"""The published search: keep the best few supports of each size, and extend those."""

import numpy as np

from sarsparse.bayes._algebra import aligned
from sarsparse.bayes._beam import Tree, grow
from sarsparse.bayes.mixture import Mixture
from sarsparse.bayes.problem import Problem
from sarsparse.errors import InputError


def beam_search(problem: Problem, beam: int, depth: int) -> Mixture:
    """The posterior over the tree's distinct supports, which come in order of size.

    The tree grows to `depth`, and on for as long as its best score still rises.
    """
    if problem.size is not None:
        paths, scores = grow_tree(problem, beam, problem.size, problem.size)
        complete = (paths >= 0).all(axis=1)
        if not complete.any():
            raise InputError(f"size is {problem.size}, but A has fewer independent columns than that")
        return Mixture.over(problem, paths[complete], scores[complete])
    atoms = len(problem.bias)
    limit = min(depth + 4, atoms)
    while True:
        paths, scores = grow_tree(problem, beam, depth, limit)
        if limit == atoms or paths[-1, -1] < 0:
            return Mixture.over(problem, paths, scores)
        limit = min(2 * limit, atoms)


def grow_tree(problem: Problem, beam: int, depth: int, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Supports and scores to at most `limit` levels. A lazy problem gains the rows of H that they use."""
    (channels, atoms), dtype = problem.drive.shape, problem.drive.dtype
    matrices, capacity = len(problem.scale), 1 + beam * limit
    if len(problem.matrix):
        problem.rows = aligned((matrices, 2 * min(capacity, atoms), atoms), dtype, 1)
        problem.slot = np.full(atoms, -1)
    tree = Tree(
        rows=problem.rows,
        slot=problem.slot,
        matrix=problem.matrix,
        weight=problem.weight,
        scale=problem.scale,
        bias=problem.bias,
        half=problem.half,
        occam=problem.occam,
        paths=np.full((capacity, limit), -1),
        lineage=np.empty((capacity, limit), int),
        scores=np.zeros(capacity),
        keys=np.zeros(capacity, int),
        basis=aligned((matrices, capacity, atoms), dtype, 2),
        reciprocal=np.empty((matrices, capacity)),
        residual=aligned((2, beam, channels, atoms), dtype, 3),
        pivot=aligned((2, beam, matrices, atoms), np.dtype(float), 4),
        energy=aligned((2, beam, matrices, atoms), np.dtype(float), 5),
        shortlist=np.zeros((beam, 3), int),
        bound=np.empty((2, atoms)),
        weights=np.empty(limit, dtype),
    )
    tree.residual[0, 0], tree.pivot[0, 0] = problem.drive, 1.0
    tree.energy[0, 0] = problem.energy(problem.drive)
    nodes = grow(tree, depth)
    return tree.paths[:nodes], tree.scores[:nodes]
