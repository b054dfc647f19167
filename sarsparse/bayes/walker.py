"""One support that moves: it scores its neighbours, and takes Gibbs steps among them."""

import bisect
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sarsparse.bayes import _gibbs, _sweep
from sarsparse.bayes._algebra import aligned
from sarsparse.bayes._sweep import Anchor
from sarsparse.bayes.clusters import find_clusters
from sarsparse.bayes.problem import Problem

LEAST_ANCHOR = 64  # atoms in a support from which it pays to sweep all of H on it


class Draws(NamedTuple):
    """Supports that a walker has stood on."""

    scores: np.ndarray  # (S,)
    supports: np.ndarray  # (S, n) bool
    inclusion: np.ndarray  # (n,) `Walker.inclusion`, summed over some of them


def _anchor_near(problem: Problem, support: np.ndarray, passes: int) -> Anchor:
    """At the support if so many passes repay that, and otherwise at the empty one, which costs nothing."""
    size = np.count_nonzero(support)
    if size < LEAST_ANCHOR and size * passes <= 2 * len(support):
        return Anchor(np.zeros_like(support), problem.rows, problem.drive, np.ones(problem.scale.shape), 0.0)
    inside = np.flatnonzero(support)
    whitened, solved, inverse, mean, residual = problem.sweep(inside)
    matrix = np.matmul(whitened.conj().mT.copy(), whitened, out=aligned(problem.rows.shape, solved.dtype, 0))
    np.subtract(problem.rows, matrix, out=matrix)
    solved[:, :, inside], residual[:, inside] = -inverse, mean
    matrix[:, :, inside], matrix[:, inside] = solved.conj().mT, solved
    score = float(problem.fit(inside[None]).score[0])
    return Anchor(support.copy(), matrix, residual, matrix.diagonal(0, 1, 2).real.copy(), score)


class Walker:
    """Supports are (n,) bool masks here. Clusters are fixed around the starting support.

    `passes` is about how many Gibbs passes it will make.
    """

    def __init__(self, problem: Problem, start: np.ndarray, passes: int = 0) -> None:
        count, side, dtype = len(start), _sweep.LARGEST_CLUSTER + 1, problem.drive.dtype
        self.problem = problem
        self._state = _sweep.State(
            anchor=_anchor_near(problem, start, passes),
            bias=problem.bias,
            half=problem.half,
            occam=problem.occam,
            fixed_size=problem.size is not None,
            sharing=problem.sharing,
            swept=aligned(problem.rows.shape, dtype, 2),
            residual=aligned(problem.drive.shape, dtype, 4),
            pivot=aligned(problem.scale.shape, np.dtype(float), 6),
            active=np.empty(count, bool),
            moved=np.empty(count, int),
            place=np.empty(count, int),
            distance=np.zeros(1, int),
            tally=np.array([0.0, np.inf, 0.0]),
            random=np.zeros(1, np.uint64),
            counting=np.arange(count),
            weights=np.empty(count, dtype),
            energy=np.empty(count),
            lone=np.empty((3, count)),
            members=np.empty(count, int),
            chances=np.empty(count + 2**_sweep.LARGEST_CLUSTER),
            stack=np.empty((5, side), int),
            local=np.empty((side, len(problem.rows), side, side + problem.sharing), dtype),
        )
        self.move_to(start)
        self.clusters = find_clusters(problem, start, self._shortfall())
        self.pools = np.split(self.clusters.pooled, self.clusters.pool_edges[1:])[:-1]
        self._lists = [array.tolist() for array in self.clusters[:3]]  # quicker to index one by one
        self._gains = np.zeros(self.clusters.tables[-1])

    @property
    def support(self) -> np.ndarray:
        return self._state.active.copy()

    @property
    def score(self) -> float:
        return float(self._state.tally[0])

    def move_to(self, support: np.ndarray) -> None:
        _sweep.move_to(self._state, support)

    def walk(self, passes: int, rng: np.random.Generator | None, floor: float = -np.inf) -> Draws:
        """Gibbs passes: every cluster anew, then every member of a pool anywhere in that pool.

        Without `rng`, each choice is the likeliest. Inclusion is summed over draws scoring below `floor`.
        """
        count, action = len(self.problem.bias), _gibbs.DRAW if rng else _gibbs.CLIMB
        if rng:
            self._state.random[0] = rng.bit_generator.random_raw()
        draws = Draws(np.empty(passes), np.empty((passes, count), bool), np.zeros(count))
        _gibbs.run_chain(self._state, self.clusters, action, floor, self._gains, draws)
        return draws

    def inclusion(self) -> np.ndarray:
        """Each atom's probability, given the present state of the atoms outside its cluster."""
        return self._visit(_gibbs.LOOK, self._state.active)[1]

    def log_chance_of(self, target: np.ndarray) -> float:
        """ln Pr(one pass over the clusters leads from here to `target`). Moves the walker."""
        return self._visit(_gibbs.FORCE, target)[0]

    def look_around(
        self, limit: int, floor: float = -np.inf
    ) -> tuple[np.ndarray, Iterator[tuple[float, np.ndarray]]]:
        """`inclusion()`, and the best `limit` supports one move away that score over `floor`, best first."""
        inclusion, support = self.inclusion(), self.support
        swaps = [self._swap_gains(pool[support[pool]], pool).ravel() for pool in self.pools]
        scores = self.score + np.concatenate([self._gains, *swaps])
        scores[self.clusters.tables[:-1]] = -np.inf  # the moves that flip nothing
        moves = (scores > floor).nonzero()[0]
        if len(moves) > limit:
            moves = moves[scores[moves].argpartition(-limit)[-limit:]]
        moves = moves[(-scores[moves]).argsort(kind="stable")]
        ranked = zip(scores[moves].tolist(), moves.tolist(), strict=True)
        return inclusion, ((score, self._after(support, move)) for score, move in ranked)

    def _after(self, support: np.ndarray, move: int) -> np.ndarray:
        """Moves are numbered through the clusters' tables, and then through each pool's swaps."""
        atoms, edges, tables = self._lists
        if move < tables[-1]:
            k = bisect.bisect_right(tables, move) - 1
            flips = move - tables[k]
            flipped = [atoms[edges[k] + i] for i in range(flips.bit_length()) if flips >> i & 1]
        else:
            move -= tables[-1]
            for pool in self.pools:
                members = pool[support[pool]]
                if move < len(members) * len(pool):
                    break
                move -= len(members) * len(pool)
            flipped = [members[move // len(pool)], pool[move % len(pool)]]
        support = support.copy()
        for atom in flipped:
            support[atom] = not support[atom]
        return support

    def _visit(self, action: int, target: np.ndarray) -> tuple[float, np.ndarray]:
        inclusion = np.empty(len(target))
        return _gibbs.visit_clusters(
            self._state, self.clusters, action, target, self._gains, inclusion
        ), inclusion

    def _swap_gains(self, members: np.ndarray, rivals: np.ndarray) -> np.ndarray:
        gains = np.empty((len(members), len(rivals)))
        _sweep.swap_gains(self._state, members, rivals, gains.ravel())
        return gains

    def _shortfall(self) -> np.ndarray:
        """The least score that is lost by bringing each atom in, by addition or by a swap."""
        state = self._state
        added = self.problem.gains(state.residual, state.pivot)
        swapped = self._swap_gains(np.flatnonzero(state.active), state.counting).max(axis=0, initial=-np.inf)
        return np.where(state.active, 0.0, np.maximum(-np.maximum(added, swapped), 0.0))
