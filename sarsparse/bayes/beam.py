"""The published search: keep the best few supports of each size, and extend those."""

import math

import numpy as np

from sarsparse.bayes._beam import Tree, grow
from sarsparse.bayes.mixture import Mixture
from sarsparse.bayes.problem import Problem
from sarsparse.errors import InputError

TAIL_SIGMAS = 3.8906  # the paper's Pr(more active columns than the depth) = 5e-5


def tail_depth(expected: float, variance: float) -> int:
    """The paper's depth, from the prior mean and variance of the number of active columns."""
    return math.ceil(expected + TAIL_SIGMAS * math.sqrt(variance))


def beam_search(problem: Problem, beam: int, depth: int) -> Mixture:
    """The posterior over the tree's distinct supports, which come in order of size.

    The tree grows to `depth`, and on for as long as its best score still rises.
    """
    if problem.size is not None:
        problem, paths, scores = grow_tree(problem, beam, problem.size, problem.size)
        complete = (paths >= 0).all(axis=1)
        if not complete.any():
            raise InputError(f"size is {problem.size}, but A has fewer independent columns than that")
        return Mixture.over(problem, paths[complete], scores[complete])
    atoms = len(problem.bias)
    limit = min(depth + 4, atoms)
    while True:
        problem, paths, scores = grow_tree(problem, beam, depth, limit)
        if limit == atoms or paths[-1, -1] < 0:
            return Mixture.over(problem, paths, scores)
        limit = min(2 * limit, atoms)


def grow_tree(problem: Problem, beam: int, depth: int, limit: int) -> tuple[Problem, np.ndarray, np.ndarray]:
    """Supports and scores to at most `limit` levels, after the problem with the rows of H that they use."""
    (channels, atoms), dtype = problem.drive.shape, problem.drive.dtype
    capacity = 1 + beam * limit
    if len(problem.matrix):
        problem = problem._replace(rows=np.empty((channels, capacity, atoms), dtype), slot=np.full(atoms, -1))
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
        basis=np.empty((channels, capacity, atoms), dtype),
        residual=np.empty((2, beam, channels, atoms), dtype),
        pivot=np.empty((2, beam, channels, atoms)),
        shortlist=np.empty((beam, 3), int),
        bound=np.empty(atoms),
        weights=np.empty(len(problem.matrix) + limit, dtype),
        counting=np.arange(len(problem.matrix)),
    )
    tree.residual[0, 0], tree.pivot[0, 0] = problem.drive, 1.0
    nodes = grow(tree, depth)
    return problem, tree.paths[:nodes], tree.scores[:nodes]
