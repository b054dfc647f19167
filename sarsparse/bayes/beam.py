"""The published search: keep the best few supports of each size, and extend those."""

import math

import numpy as np

from sarsparse.bayes._beam import grow
from sarsparse.bayes.problem import Problem

TAIL_SIGMAS = 3.8906  # the paper's Pr(more active columns than the depth) = 5e-5


def tail_depth(expected: float, variance: float) -> int:
    """The paper's depth, from the prior mean and variance of the number of active columns."""
    return math.ceil(expected + TAIL_SIGMAS * math.sqrt(variance))


def beam_search(problem: Problem, beam: int, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """Distinct supports (S, K) and their scores (S,), smallest first and the best of each size first.

    The tree grows to `depth`, and on for as long as its best score still rises.
    """
    atoms = len(problem.bias)
    if problem.size is not None:
        paths, scores = search_to(problem, beam, problem.size, problem.size)
        complete = (paths >= 0).all(axis=1)
        return paths[complete], scores[complete]
    limit = min(depth + 4, atoms)
    while True:
        paths, scores = search_to(problem, beam, depth, limit)
        if limit == atoms or paths[-1, -1] < 0:
            return paths, scores
        limit = min(2 * limit, atoms)


def search_to(problem: Problem, beam: int, depth: int, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """The tree with at most `limit` levels below its root."""
    channels, atoms = problem.drive.shape
    capacity = 1 + beam * limit
    residual = np.empty((2, beam, channels, atoms), problem.drive.dtype)
    pivot = np.empty(residual.shape)
    residual[0, 0], pivot[0, 0] = problem.drive, 1.0
    basis = np.empty((channels, capacity, atoms), residual.dtype)
    paths, scores = np.full((capacity, limit), -1), np.zeros(capacity)
    nodes = grow(
        problem.rows, problem.slot, problem.matrix, problem.weight, problem.scale, problem.bias,
        problem.half, problem.occam, depth, residual, pivot, basis, paths, scores,
    )  # fmt: skip
    return paths[:nodes], scores[:nodes]
