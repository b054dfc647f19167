"""Past the beam: rank the best supports exactly, and sample the rest of the posterior."""

from typing import NamedTuple

import numpy as np

from sarsparse.bayes.mixture import Mixture
from sarsparse.bayes.problem import Problem, pack
from sarsparse.bayes.ranking import TIE, Ranking
from sarsparse.bayes.walker import Draws, Walker

CHAINS = 4
RESTARTS = 8
BETTER_MODE = 3.0  # a rise of the best score that makes earlier clusters and draws obsolete
TARGET_ERROR = 0.01  # largest standard error of an inclusion probability at which sampling stops
TOLERABLE_ERROR = 0.05
NEGLIGIBLE_SHARE = 1e-6
MOST_ARRIVALS = 32  # draws from which the chance of arriving at the best support is taken


class Effort(NamedTuple):
    hypotheses: int  # supports to rank
    least_draws: int
    most_draws: int


class Tally(NamedTuple):
    """What the draws say, given a ranked list."""

    hits: np.ndarray  # (draws,) whether each is in the list
    inclusion: np.ndarray  # (n,) summed over those that are not
    error: float  # the standard error of the least certain inclusion, from the spread between chains


def climb(problem: Problem, start: np.ndarray) -> np.ndarray:
    """A support that no single move improves, by greedy passes from `start`; both (n,) bool."""
    while True:
        walker = Walker(problem, start)
        first, last = walker.score, -np.inf
        while walker.score > last + TIE:
            last = walker.score
            walker.walk(1, None)
        # Without pools, every coherent pair is in a cluster, and a new start would give the same ones.
        if not (walker.score > first + BETTER_MODE and walker.pools):
            return walker.support
        start = walker.support


def wander(problem: Problem, start: np.ndarray, draws: int, rng: np.random.Generator) -> Mixture:
    """One short chain from a good (n,) bool support, which is enough for averages over all columns.

    The best support met comes first, and has no weight of its own.
    """
    walker = Walker(problem, start)
    score, chain = walker.score, walker.walk(draws, rng)
    best = start if score >= chain.scores.max() else chain.supports[chain.scores.argmax()]
    weights, scores = np.append(0.0, np.full(draws, 1 / draws)), np.array([max(score, chain.scores.max())])
    return Mixture(problem, pack(np.vstack([best, chain.supports])), weights, scores)


def refine(problem: Problem, seeds: list[np.ndarray], effort: Effort, rng: np.random.Generator) -> Mixture:
    """The posterior as two strata: ranked supports with exact ratios, and Gibbs draws from the rest.

    `seeds` are admissible supports to start from, each (n,) bool.
    """
    leads = list(zip(problem.fit(pack(np.array(seeds))).score, seeds, strict=True))
    for restart in range(RESTARTS):
        start_score, start = max(leads, key=lambda lead: lead[0])
        walker = Walker(problem, start, effort.least_draws)
        ranking = Ranking(walker, effort.hypotheses)
        ranking.extend(leads)
        if ranking.best[0].score < start_score + BETTER_MODE or restart == RESTARTS - 1:
            draws = _sample(ranking, effort, rng)
            rising = draws.scores > ranking.threshold
            ranking.extend(zip(draws.scores[rising].tolist(), draws.supports[rising], strict=True))
        settled = ranking.best[0].score < start_score + BETTER_MODE
        if settled:
            break
        leads = [(visit.score, visit.support) for visit in ranking.best]
    return _combine(walker, ranking, draws, settled)


class Chains:
    """Gibbs chains of equal length, whose draws stand for the supports that a ranking does not list."""

    def __init__(self, ranking: Ranking, rng: np.random.Generator) -> None:
        self.ranking, self.walker, self.rng, self.length = ranking, ranking.walker, rng, 0
        self.floor = ranking.threshold - 2 * TIE  # no support that scores less will ever be listed
        self._pieces: list[list[Draws]] = [[] for _ in range(CHAINS)]
        self._inclusion: dict[bytes, np.ndarray] = {}

    def lengthen(self, length: int) -> None:
        """They start at even steps through the list's probability, so that separate modes get chains."""
        picks = np.cumsum(self.ranking.shares()).searchsorted((np.arange(CHAINS) + 0.5) / CHAINS)
        for pieces, pick in zip(self._pieces, picks, strict=True):
            self.walker.move_to(pieces[-1].supports[-1] if pieces else self.ranking.best[pick].support)
            if not pieces:
                self.walker.walk(1 + length // 8, self.rng)
            pieces.append(self.walker.walk(length - self.length, self.rng, self.floor))
        self.length = length
        self.scores = np.concatenate([piece.scores for pieces in self._pieces for piece in pieces])
        self.supports = np.concatenate([piece.supports for pieces in self._pieces for piece in pieces])

    def tally(self) -> Tally:
        listed, hits = (
            {visit.support.tobytes() for visit in self.ranking.best},
            np.zeros(len(self.scores), bool),
        )
        summed = np.array([sum(piece.inclusion for piece in pieces) for pieces in self._pieces])
        for i in np.flatnonzero(self.scores >= self.floor).tolist():
            if (key := self.supports[i].tobytes()) in listed:
                hits[i] = True
                continue
            if key not in self._inclusion:
                self.walker.move_to(self.supports[i])
                self._inclusion[key] = self.walker.inclusion()
            summed[i // self.length] += self._inclusion[key]
        # A draw that hits the list counts as the list's own inclusion.
        estimates = summed + np.outer(hits.reshape(CHAINS, -1).sum(axis=1), self.ranking.inclusion())
        spread = np.std(estimates / self.length, axis=0, ddof=1).max(initial=0)
        return Tally(hits, summed.sum(axis=0), float(spread / np.sqrt(CHAINS)))


def _sample(ranking: Ranking, effort: Effort, rng: np.random.Generator) -> Chains:
    """The chains are doubled until they agree."""
    chains = Chains(ranking, rng)
    exhausted = ranking.shares()[-1] < NEGLIGIBLE_SHARE  # then the draws are only a check
    length = -(-effort.least_draws // CHAINS)
    chains.lengthen(min(length, 4) if exhausted else length)
    while 2 * CHAINS * chains.length <= effort.most_draws and chains.tally().error > TARGET_ERROR:
        chains.lengthen(2 * chains.length)
    return chains


def _coverage(walker: Walker, ranking: Ranking, draws: Chains, hits: np.ndarray) -> float:
    """The posterior probability of the ranked list: the more precise of two estimates.

    The share of draws that land in the list fails when that is rare. The mean chance that a Gibbs
    pass ends on the best support (Ritter and Tanner's estimate of its probability) does not, and is
    exact for independent clusters, but it is noisy where rivals span clusters.
    """
    if hits.all() and len(ranking.best) >= 2 ** len(walker.problem.bias):
        return 1.0
    smoothed = (hits.sum() + 1) / (len(hits) + 2)
    log_chances = []
    for support in draws.supports[:: max(4, len(hits) // MOST_ARRIVALS)]:
        walker.move_to(support)
        log_chances.append(walker.log_chance_of(ranking.best[0].support))
    arrivals = np.exp(log_chances) / ranking.shares()[0]
    hit_variance = smoothed * (1 - smoothed) / len(hits)
    plausible = (arrivals.mean() - smoothed) ** 2 < 9 * hit_variance
    if plausible and (not hits.any() or arrivals.var(ddof=1) / len(arrivals) < hit_variance):
        return min(float(arrivals.mean()), 1.0)
    return float(hits.mean() if hits.any() else smoothed)


def _combine(walker: Walker, ranking: Ranking, draws: Chains, settled: bool) -> Mixture:
    hits, unlisted, error = draws.tally()
    coverage, rest = _coverage(walker, ranking, draws, hits), int(np.count_nonzero(~hits))
    share = (1 - coverage) / max(rest, 1)  # of each draw outside the list
    weights = np.concatenate([coverage * ranking.shares(), np.full(rest, share)])
    supports = pack(np.vstack([[visit.support for visit in ranking.best], draws.supports[~hits]]))
    pooled = draws.supports.take(walker.clusters.pooled, axis=1)

    doubts = [] if settled else ["the search was still finding better supports when it stopped"]
    if error > TOLERABLE_ERROR:
        doubts.append(f"the sampler's chains disagree: an inclusion probability is uncertain by {error:.2f}")
    return Mixture(
        problem=walker.problem,
        supports=supports,
        weights=weights / weights.sum(),
        scores=walker.problem.fit(supports[: len(ranking.best)]).score,
        coverage=coverage,
        sampled_inclusion=(coverage * ranking.inclusion() + share * unlisted) / weights.sum(),
        doubts=tuple(doubts),
        rivalry=float(pooled.any(axis=0).sum() / max(pooled.sum(axis=1).mean(), 1)),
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
            masks[picks == pick] = walker.walk(int(np.sum(picks == pick)), rng).supports
    return masks
