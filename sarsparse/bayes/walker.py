"""One support that moves: it scores its neighbours, and takes Gibbs steps among them."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from sarsparse.bayes import _sweep
from sarsparse.bayes.clusters import find_clusters
from sarsparse.bayes.problem import Problem

WEAR_LIMIT = 1e6  # Σ 1/pivot at which the swept matrix is rebuilt
LEAST_ANCHOR = 64  # atoms in a support from which it pays to sweep all of H on it


class Anchor(NamedTuple):
    """A support on which H and b have been swept in full."""

    support: np.ndarray  # (n,) bool
    matrix: np.ndarray  # (C, n, n) T
    residual: np.ndarray  # (C, n) r
    score: float


def _anchor_near(problem: Problem, support: np.ndarray) -> Anchor:
    """At the support if it is large, and otherwise at the empty one, which costs nothing."""
    if np.count_nonzero(support) < LEAST_ANCHOR:
        return Anchor(np.zeros_like(support), problem.rows, problem.drive, 0.0)
    inside, outside = np.flatnonzero(support), np.flatnonzero(~support)
    matrix, residual = problem.rows.copy(), problem.drive.copy()
    score = problem.bias[inside].sum()
    for T, r in zip(matrix, residual, strict=True):
        block, cross = T[np.ix_(inside, inside)], T[np.ix_(inside, outside)]
        inverse = np.linalg.inv(block)
        solved, mean = inverse @ cross, inverse @ r[inside]
        score += problem.half * (np.vdot(r[inside], mean).real - problem.occam * np.linalg.slogdet(block)[1])
        T[np.ix_(inside, inside)], T[np.ix_(inside, outside)] = -inverse, solved
        T[np.ix_(outside, inside)] = solved.conj().T
        T[np.ix_(outside, outside)] -= cross.conj().T @ solved
        r[inside], r[outside] = mean, r[outside] - mean @ cross.conj()
    return Anchor(support, matrix, residual, score)


class Walker:
    """Supports are (n,) bool masks here. Clusters are fixed around the starting support."""

    def __init__(self, problem: Problem, start: np.ndarray) -> None:
        count, side = len(start), _sweep.LARGEST_CLUSTER + 1
        self.problem, self._anchor = problem, _anchor_near(problem, start)
        self._state = _sweep.State(
            anchor=self._anchor.matrix,
            bias=problem.bias,
            half=problem.half,
            occam=problem.occam,
            fixed_size=problem.size is not None,
            swept=np.empty_like(problem.rows),
            residual=np.empty_like(problem.drive),
            pivot=np.empty(problem.drive.shape),
            active=np.empty(count, bool),
            moved=np.empty(count, int),
            place=np.empty(count, int),
            distance=np.zeros(1, int),
            tally=np.array([0.0, np.inf, 0.0]),
            counting=np.arange(count),
            weights=np.empty(count, problem.drive.dtype),
            chances=np.empty(count + 2**_sweep.LARGEST_CLUSTER),
            stack=np.empty((5, side), int),
            local=np.empty((side, len(problem.drive), side, side), problem.drive.dtype),
        )
        self.move_to(start)
        self.clusters = find_clusters(problem, self._shortfall())
        self._gains = np.empty(self.clusters.tables[-1])

    @property
    def support(self) -> np.ndarray:
        return self._state.active.copy()

    @property
    def score(self) -> float:
        return float(self._state.tally[0])

    def move_to(self, support: np.ndarray) -> None:
        """Rounding errors compound from flip to flip, so every so often this starts afresh."""
        state, anchor = self._state, self._anchor
        if state.tally[1] > WEAR_LIMIT or state.tally[2] > 4 * state.distance[0] + 16:
            state.residual[:], state.pivot[:] = anchor.residual, anchor.matrix.diagonal(0, 1, 2).real
            state.active[:], state.place[:], state.distance[:] = anchor.support, -1, 0
            state.tally[:] = anchor.score, 0.0, 0.0
        changes = (state.active != support).nonzero()[0]
        if len(changes):
            _sweep.flip(state, changes[support[changes].argsort(kind="stable")])

    def step(self, rng: np.random.Generator | None) -> None:
        """One Gibbs pass: every cluster anew, then every member of a pool anywhere in that pool.

        Without `rng`, each choice is the likeliest.
        """
        uniforms = rng.random if rng else partial(np.full, fill_value=_sweep.GREEDY)
        self.move_to(self.support)
        self._visit(_sweep.DRAW, uniforms(len(self.clusters.edges)), self._state.active)
        for pool in self.clusters.pools:
            members = pool[self._state.active[pool]]
            if rng:
                rng.shuffle(members)
            _sweep.redraw_members(self._state, members, pool, uniforms(len(members)))

    def inclusion(self) -> np.ndarray:
        """Each atom's probability, given the present state of the atoms outside its cluster."""
        return self._visit(_sweep.LOOK, np.empty(0), self._state.active)[1]

    def log_chance_of(self, target: np.ndarray) -> float:
        """ln Pr(one pass over the clusters leads from here to `target`). Moves the walker."""
        return self._visit(_sweep.FORCE, np.empty(0), target)[0]

    def look_around(self, limit: int) -> tuple[np.ndarray, Iterator[tuple[float, np.ndarray]]]:
        """`inclusion()`, and the best `limit` supports one move away with their scores, best first."""
        inclusion, support = self.inclusion(), self.support
        swaps = [self._swap_gains(pool[support[pool]], pool).ravel() for pool in self.clusters.pools]
        scores = self.score + np.concatenate([self._gains, *swaps])
        scores[self.clusters.tables[:-1]] = -np.inf  # the moves that flip nothing
        best = np.argpartition(-scores, limit)[:limit] if len(scores) > limit else np.arange(len(scores))
        best = best[np.argsort(-scores[best], kind="stable")]
        ranked = zip(scores[best].tolist(), best.tolist(), strict=True)
        return inclusion, ((score, self._after(support, move)) for score, move in ranked if score > -np.inf)

    def _after(self, support: np.ndarray, move: int) -> np.ndarray:
        """Moves are numbered through the clusters' tables, and then through each pool's swaps."""
        atoms, edges, tables, pools = self.clusters
        if move < tables[-1]:
            k = tables.searchsorted(move, side="right") - 1
            flips = int(move - tables[k])
            flipped = [atoms[edges[k] + i] for i in range(flips.bit_length()) if flips >> i & 1]
        else:
            move -= tables[-1]
            for pool in pools:
                members = pool[support[pool]]
                if move < len(members) * len(pool):
                    break
                move -= len(members) * len(pool)
            flipped = [members[move // len(pool)], pool[move % len(pool)]]
        support = support.copy()
        for atom in flipped:
            support[atom] = not support[atom]
        return support

    def _visit(self, action: int, uniforms: np.ndarray, target: np.ndarray) -> tuple[float, np.ndarray]:
        atoms, edges, _, _ = self.clusters
        inclusion = np.empty(len(atoms))
        arguments = (atoms, edges, action, uniforms, target, self._gains, inclusion)
        return _sweep.visit_clusters(self._state, *arguments), inclusion

    def _swap_gains(self, members: np.ndarray, rivals: np.ndarray) -> np.ndarray:
        gains = np.empty((len(members), len(rivals)))
        _sweep.swap_gains(self._state, members, rivals, gains.ravel())
        return gains

    def _shortfall(self) -> np.ndarray:
        """The least score that is lost by bringing each atom in, by addition or by a swap."""
        state = self._state
        pivot = np.maximum(state.pivot, np.finfo(float).eps)
        added = state.bias + state.half * (
            np.abs(state.residual) ** 2 / pivot - state.occam * np.log(pivot)
        ).sum(0)
        added[(state.pivot <= 0).any(axis=0)] = -np.inf
        swapped = self._swap_gains(np.flatnonzero(state.active), state.counting).max(axis=0, initial=-np.inf)
        return np.where(state.active, 0.0, np.maximum(-np.maximum(added, swapped), 0.0))
