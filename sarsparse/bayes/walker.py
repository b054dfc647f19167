"""One support that moves: it scores its neighbours, and takes Gibbs steps among them."""

from collections.abc import Iterator

import numpy as np

from sarsparse.bayes import _sweep
from sarsparse.bayes.clusters import find_clusters
from sarsparse.bayes.problem import Problem

WEAR_LIMIT = 1e6  # Σ 1/pivot at which the swept matrix is rebuilt


class Walker:
    """Supports are (n,) bool masks here. Clusters are fixed around the starting support."""

    def __init__(self, problem: Problem, start: np.ndarray) -> None:
        count, side = len(start), _sweep.LARGEST_CLUSTER + 1
        self.problem = problem
        self._state = _sweep.State(
            precision=problem.rows,
            bias=problem.bias,
            half=problem.half,
            occam=problem.occam,
            fixed_size=problem.size is not None,
            swept=np.empty_like(problem.rows),
            residual=np.empty_like(problem.drive),
            pivot=np.empty(problem.drive.shape),
            active=np.empty(count, bool),
            members=np.empty(count, int),
            place=np.empty(count, int),
            size=np.zeros(1, int),
            tally=np.array([0.0, np.inf, 0.0]),
            counting=np.arange(count),
            weights=np.empty(count, problem.drive.dtype),
            chances=np.empty(count + 2**_sweep.LARGEST_CLUSTER),
            stack=np.empty((4, side), int),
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
        state = self._state
        if state.tally[1] > WEAR_LIMIT or state.tally[2] > 4 * state.size[0] + 16:
            state.residual[:], state.pivot[:], state.active[:] = self.problem.drive, 1.0, False
            state.size[:], state.tally[:] = 0, 0.0
        _sweep.move(state, state.counting, support)

    def step(self, rng: np.random.Generator) -> None:
        """One Gibbs pass: every cluster anew, then every loose member among all loose atoms."""
        self.move_to(self.support)
        self._visit(_sweep.DRAW, rng.random(len(self.clusters.edges)), self.support)
        loose = self.clusters.loose
        if len(loose):
            members = rng.permutation(loose[self._state.active[loose]])
            _sweep.redraw_members(self._state, members, loose, rng.random(len(members)))

    def inclusion(self) -> np.ndarray:
        """Each atom's probability, given the present state of the atoms outside its cluster."""
        return self._visit(_sweep.LOOK, np.empty(0), self._state.active)[1]

    def log_chance_of(self, target: np.ndarray) -> float:
        """ln Pr(one pass over the clusters leads from here to `target`). Moves the walker."""
        return self._visit(_sweep.FORCE, np.empty(0), target)[0]

    def look_around(self, limit: int) -> tuple[np.ndarray, Iterator[tuple[float, np.ndarray]]]:
        """`inclusion()`, and the best `limit` supports one move away with their scores, best first."""
        inclusion, support, loose = self.inclusion(), self.support, self.clusters.loose
        members = loose[support[loose]]
        scores = self.score + np.concatenate([self._gains, self._swap_gains(members, loose).ravel()])
        scores[self.clusters.tables[:-1]] = -np.inf  # the moves that flip nothing
        best = np.argpartition(-scores, limit)[:limit] if len(scores) > limit else np.arange(len(scores))
        best = best[np.argsort(-scores[best], kind="stable")]
        ranked = zip(scores[best].tolist(), best.tolist(), strict=True)
        return inclusion, (
            (score, self._after(support, members, move)) for score, move in ranked if score > -np.inf
        )

    def _after(self, support: np.ndarray, members: np.ndarray, move: int) -> np.ndarray:
        """Moves are numbered through the clusters' tables, and then through the swaps of `members`."""
        atoms, edges, tables, loose = self.clusters
        if move < tables[-1]:
            k = tables.searchsorted(move, side="right") - 1
            flips = int(move - tables[k])
            flipped = [atoms[edges[k] + i] for i in range(flips.bit_length()) if flips >> i & 1]
        else:
            member, rival = divmod(move - tables[-1], len(loose))
            flipped = [members[member], loose[rival]]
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
        for member, row in zip(members, gains, strict=True):
            _sweep.swap_gains(self._state, member, rivals, row)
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
