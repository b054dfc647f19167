"""Past the beam: rank the best supports exactly, and sample the rest of the posterior."""

import bisect
import heapq
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from sarsparse.bayes.mixture import Mixture, normalised
from sarsparse.bayes.problem import Problem, pack
from sarsparse.bayes.walker import Walker

CHAINS = 4
RESTARTS = 8
BETTER_MODE = 3.0  # a rise of the best score that makes earlier clusters and draws obsolete
TARGET_ERROR = 0.01  # largest standard error of an inclusion probability at which sampling stops
TOLERABLE_ERROR = 0.05
NEGLIGIBLE_SHARE = 1e-6
TIE = 1e-6  # a smaller rise of the score is not followed, or a walk among equals could be long


class Effort(NamedTuple):
    hypotheses: int  # supports to rank
    least_draws: int
    most_draws: int


class Visit(NamedTuple):
    score: float
    support: np.ndarray  # (n,) bool
    inclusion: np.ndarray  # (n,) given the other clusters' state


def climb(problem: Problem, start: np.ndarray) -> np.ndarray:
    """A support that no single move improves, by greedy passes from `start`; both (n,) bool."""
    while True:
        walker = Walker(problem, start)
        first, last = walker.score, -np.inf
        while walker.score > last + TIE:
            last = walker.score
            walker.step(None)
        # Without pools, every coherent pair is in a cluster, and a new start would give the same ones.
        if not (walker.score > first + BETTER_MODE and walker.clusters.pools):
            return walker.support
        start = walker.support


def refine(problem: Problem, seeds: list[np.ndarray], effort: Effort, rng: np.random.Generator) -> Mixture:
    """The posterior as two strata: ranked supports with exact ratios, and Gibbs draws from the rest.

    `seeds` are admissible supports to start from, each (n,) bool.
    """
    leads = list(zip(problem.fit(pack(np.array(seeds))).score, seeds, strict=True))
    for restart in range(RESTARTS):
        start_score, start = max(leads, key=lambda lead: lead[0])
        walker = Walker(problem, start)
        ranking = Ranking(walker, effort.hypotheses)
        ranking.extend(leads)
        if ranking.best[0].score < start_score + BETTER_MODE or restart == RESTARTS - 1:
            draws = _sample(walker, ranking, effort, rng)
            ranking.extend((draw.score, draw.support) for chain in draws for draw in chain)
        settled = ranking.best[0].score < start_score + BETTER_MODE
        if settled:
            break
        leads = [(visit.score, visit.support) for visit in ranking.best]
    return _combine(walker, ranking, draws, settled)


class Ranking:
    """The best supports, by best-first search over the moves of a walker."""

    def __init__(self, walker: Walker, length: int) -> None:
        self.walker, self.length = walker, length
        self.best: list[Visit] = []
        self._seen: dict[bytes, Visit] = {}

    def visit(self) -> Visit:
        """The walker's present support."""
        support = self.walker.support
        return self._seen.get(support.tobytes()) or Visit(self.walker.score, support, self.walker.inclusion())

    def extend(self, leads: Iterable[tuple[float, np.ndarray]]) -> None:
        """Follow (score, support) leads, and their neighbours, until none could enter the list."""
        frontier: list[tuple[float, int, np.ndarray, Iterator[tuple[float, np.ndarray]]]] = []
        ticket = count()

        def queue(source: Iterator[tuple[float, np.ndarray]]) -> None:
            for score, support in source:
                heapq.heappush(frontier, (-score, next(ticket), support, source))
                return

        queue(iter(sorted(leads, key=lambda lead: -lead[0])))
        while frontier and (len(self.best) < self.length or -frontier[0][0] > self.best[-1].score + TIE):
            _, _, support, source = heapq.heappop(frontier)
            queue(source)
            if support.tobytes() not in self._seen:
                self.walker.move_to(support)
                inclusion, neighbours = self.walker.look_around(self.length)
                visit = self._seen[support.tobytes()] = Visit(self.walker.score, support, inclusion)
                bisect.insort(self.best, visit, key=lambda visit: -visit.score)
                del self.best[self.length :]
                queue(neighbours)

    def shares(self) -> np.ndarray:
        return normalised(np.array([visit.score for visit in self.best]))

    def holds(self, draws: list[Visit]) -> np.ndarray:
        listed = {visit.support.tobytes() for visit in self.best}
        return np.array([draw.support.tobytes() in listed for draw in draws])

    def chain_starts(self) -> list[np.ndarray]:
        """Supports at even steps through the list's probability, so that separate modes get chains."""
        picks = np.cumsum(self.shares()).searchsorted((np.arange(CHAINS) + 0.5) / CHAINS)
        return [self.best[pick].support for pick in picks]


def _sample(walker: Walker, ranking: Ranking, effort: Effort, rng: np.random.Generator) -> list[list[Visit]]:
    """Chains of equal length, doubled until they agree."""
    chains: list[list[Visit]] = [[] for _ in range(CHAINS)]
    exhausted = ranking.shares()[-1] < NEGLIGIBLE_SHARE  # then the draws are only a check
    length = 4 if exhausted else -(-effort.least_draws // CHAINS)
    while True:
        for chain, start in zip(chains, ranking.chain_starts(), strict=True):
            walker.move_to(chain[-1].support if chain else start)
            for _ in range(0 if chain else 1 + length // 8):
                walker.step(rng)
            while len(chain) < length:
                walker.step(rng)
                chain.append(ranking.visit())
        length *= 2
        if CHAINS * length > effort.most_draws or _standard_error(ranking, chains) <= TARGET_ERROR:
            return chains


def _standard_error(ranking: Ranking, chains: list[list[Visit]]) -> float:
    """Of the least certain inclusion probability, from the spread between chains."""
    listed = ranking.shares() @ [visit.inclusion for visit in ranking.best]
    estimates = [
        np.where(ranking.holds(chain)[:, None], listed, [draw.inclusion for draw in chain]).mean(axis=0)
        for chain in chains
    ]
    return float(np.std(estimates, axis=0, ddof=1).max(initial=0) / np.sqrt(CHAINS))


def _coverage(walker: Walker, ranking: Ranking, draws: list[Visit]) -> float:
    """The posterior probability of the ranked list: the more precise of two estimates.

    The share of draws that land in the list fails when that is rare. The mean chance that a Gibbs
    pass ends on the best support (Ritter and Tanner's estimate of its probability) does not, and is
    exact for independent clusters, but it is noisy where rivals span clusters.
    """
    hits = ranking.holds(draws)
    smoothed = (hits.sum() + 1) / (len(hits) + 2)
    log_chances = []
    for draw in draws[::4]:
        walker.move_to(draw.support)
        log_chances.append(walker.log_chance_of(ranking.best[0].support))
    arrivals = np.exp(log_chances) / ranking.shares()[0]
    hit_variance = smoothed * (1 - smoothed) / len(hits)
    plausible = (arrivals.mean() - smoothed) ** 2 < 9 * hit_variance
    if plausible and (not hits.any() or arrivals.var(ddof=1) / len(arrivals) < hit_variance):
        return min(float(arrivals.mean()), 1.0)
    return float(hits.mean() if hits.any() else smoothed)


def _combine(walker: Walker, ranking: Ranking, chains: list[list[Visit]], settled: bool) -> Mixture:
    draws = [draw for chain in chains for draw in chain]
    rest = [draw for draw, listed in zip(draws, ranking.holds(draws), strict=True) if not listed]
    coverage = _coverage(walker, ranking, draws)
    weights = np.concatenate(
        [coverage * ranking.shares(), np.full(len(rest), (1 - coverage) / max(len(rest), 1))]
    )
    weights /= weights.sum()
    visits = ranking.best + rest
    supports = pack(np.array([visit.support for visit in visits]))

    doubts = [] if settled else ["the search was still finding better supports when it stopped"]
    if (error := _standard_error(ranking, chains)) > TOLERABLE_ERROR:
        doubts.append(f"the sampler's chains disagree: an inclusion probability is uncertain by {error:.2f}")
    return Mixture(
        problem=walker.problem,
        supports=supports,
        weights=weights,
        scores=walker.problem.fit(supports[: len(ranking.best)]).score,
        coverage=coverage,
        sampled_inclusion=weights @ [visit.inclusion for visit in visits],
        doubts=tuple(doubts),
    )


def draw_supports(mixture: Mixture, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, n) bool, from the whole posterior: components of the mixture, each after a Gibbs pass."""
    problem = mixture.problem
    picks = rng.choice(len(mixture.weights), count, p=mixture.weights)
    masks = np.array([problem.mask(mixture.supports[pick]) for pick in picks], bool)
    masks = masks.reshape(count, len(problem.bias))
    if mixture.sampled:
        walker = Walker(problem, problem.mask(mixture.best))
        for pick in np.unique(picks):
            walker.move_to(problem.mask(mixture.supports[pick]))
            for i in np.flatnonzero(picks == pick):
                walker.step(rng)
                masks[i] = walker.support
    return masks
