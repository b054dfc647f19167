"""The published search: keep the best few supports of each size, and extend those."""

import math

import numpy as np

from sarsparse.bayes._beam import grow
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
    residual = np.empty((2, beam, channels, atoms), dtype)
    pivot = np.empty(residual.shape)
    residual[0, 0], pivot[0, 0] = problem.drive, 1.0
    basis = np.empty((channels, capacity, atoms), dtype)
    paths, scores = np.full((capacity, limit), -1), np.zeros(capacity)
    nodes = grow(
        problem.rows, problem.slot, problem.matrix, problem.weight, problem.scale, problem.bias,
        problem.half, problem.occam, depth, residual, pivot, basis, paths, scores,
    )  # fmt: skip
    return problem, paths[:nodes], scores[:nodes]
