"""The outer loops: which columns to search, under which prior."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammainccinv

from sarsparse.bayes.beam import beam_search
from sarsparse.bayes.data import Channels, Data
from sarsparse.bayes.dictionaries import Dense
from sarsparse.bayes.learning import Given, converged, first_guess, maximise
from sarsparse.bayes.metric import Metric, build_metric
from sarsparse.bayes.mixture import Mixture
from sarsparse.bayes.posterior import Posterior
from sarsparse.bayes.prior import Prior
from sarsparse.bayes.problem import pack
from sarsparse.bayes.refine import Effort, refine
from sarsparse.bayes.screening import Screen

WHOLE_ENTRIES = 2**22  # H may have this many entries before columns are screened
WORKING_ENTRIES = 2**25  # and no working set's may have more than this
ROUNDS = 12
EM_STEPS = 30
EM_EFFORT = Effort(hypotheses=4, excursions=0, least_draws=24, most_draws=24)
FINAL_EFFORT = Effort(hypotheses=64, excursions=16, least_draws=128, most_draws=1024)


@dataclass
class Solver:
    channels: Channels
    data: Data
    given: Given
    criterion: str
    size: int | None
    models: list[np.ndarray] | None
    beam: int
    refine: bool
    seed: int

    def solve(self) -> Posterior:
        dictionary, *others = self.channels.dictionaries
        prior, plain = (
            self.given.prior,
            type(dictionary) is Dense and not others and len(self.given.means) == 1,
        )
        if prior and plain and not self.refine and self.models is None:
            metric = self._metric(prior)
            tree = beam_search(metric.pose_lazily(dictionary.matrix), self.beam, metric.depth)  # type: ignore[union-attr]
            return Posterior(metric, tree, ["the tree search alone leaves out rival supports"])

        if self.models is not None:
            self._work_on(np.unique(np.concatenate(self.models)))
        elif self._entries(self.data.count) <= WHOLE_ENTRIES:
            self._work_on(np.arange(self.data.count))
        else:
            return self._solve_screened()
        metric, mixture, doubts = self._conclude()
        return Posterior(metric, mixture, doubts)

    def _solve_screened(self) -> Posterior:
        """Widen a working set until the columns that a residual proposes no longer change the best support."""
        screen, previous = Screen(self.channels, self.data), None
        self._work_on(screen.propose(least=32 + (self.size or 0)))
        doubts = ["the working set of columns had not settled when it reached its limit"]
        for _ in range(ROUNDS):
            prior = self._first_prior()
            mixture = self._search(self._metric(prior), EM_EFFORT, previous)
            best = mixture.problem.columns[mixture.best]
            if previous is not None and set(best) == set(screen.members):
                doubts = []
                break
            screen.update(prior, mixture)
            wider, previous = np.union1d(self.columns, screen.propose(least=32)), mixture
            if self._entries(len(wider)) > WORKING_ENTRIES:
                break
            self._work_on(wider)

        metric, mixture, more_doubts = self._conclude(mixture)
        unsearched = float(np.delete(screen.chances, self.columns).sum())
        if unsearched > 0.5:
            doubts.append(
                f"about {unsearched:.1f} active columns are expected among those too faint to search"
            )
        mixture = replace(mixture, coverage=mixture.coverage * np.exp(-unsearched * (self.size is None)))
        return Posterior(metric, mixture, doubts + more_doubts)

    def _conclude(self, start: Mixture | None = None) -> tuple[Metric, Mixture, list[str]]:
        """Learn what was not given, and then search in earnest."""
        prior = self._first_prior()
        for _ in range(0 if self.given.prior else EM_STEPS):
            start = self._search(build_metric(self.data, prior, "map", self.size), EM_EFFORT, start)
            old, prior = prior, maximise(self.given, self.data, prior, start)
            if converged(old, prior):
                break
        metric = self._metric(prior)
        mixture = self._search(metric, FINAL_EFFORT, start if self.criterion == "map" else None)
        doubts = [] if self.refine or self.models else ["the tree search alone leaves out rival supports"]
        if self.criterion == "map" and not self._fits(metric, mixture):
            doubts.append("the best support leaves more of y unexplained than noise_var allows")
        return metric, mixture, doubts

    def _search(self, metric: Metric, effort: Effort, start: Mixture | None) -> Mixture:
        problem = metric.pose(self.columns, self.gram)
        if self.models is not None:
            supports = pack(np.array([np.isin(self.columns, model) for model in self.models]))
            return Mixture.over(problem, supports, problem.fit(supports).score)
        tree = beam_search(problem, self.beam, metric.depth)
        if not self.refine:
            return tree
        seeds = tree.leaders(effort.hypotheses)
        if start is not None:
            place = self.columns.searchsorted(start.problem.columns[start.best])
            seeds.append(problem.mask(place * len(self.given.means) + start.problem.mean_index[start.best]))
        return refine(problem, seeds, effort, np.random.default_rng(self.seed))

    def _fits(self, metric: Metric, mixture: Mixture) -> bool:
        """Whether the best support's residual could be noise, at a false alarm rate of one in a million."""
        values = mixture.problem.fit(mixture.best[None]).mean[:, 0]
        place = self.columns.searchsorted(mixture.problem.columns[mixture.best])
        fitted = (self.gram[:, place[:, None], place] @ values[..., None])[..., 0]
        explained = (values.conj() * (2 * self.data.correlation[:, self.columns[place]] - fitted)).real.sum(
            axis=1
        )
        misfit = self.data.half * ((self.data.energy - explained) / metric.prior.noise_var).sum()
        return bool(misfit < gammainccinv(self.data.half * self.data.samples.sum(), 1e-6))

    def _metric(self, prior: Prior) -> Metric:
        return build_metric(self.data, prior, self.criterion, self.size, self.models)

    def _first_prior(self) -> Prior:
        return self.given.prior or first_guess(self.given, self.data, self.columns, self.gram)

    def _work_on(self, columns: np.ndarray) -> None:
        self.columns, self.gram = columns, self.data.gram(columns, columns)

    def _entries(self, columns: int) -> int:
        return len(self.data.energy) * (columns * len(self.given.means)) ** 2
