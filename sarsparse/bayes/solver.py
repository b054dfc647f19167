"""The outer loops: which columns to search, under which prior."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammainccinv

from sarsparse.bayes.beam import beam_search
from sarsparse.bayes.data import Channels, Data
from sarsparse.bayes.learning import Given, converged, first_guess, maximise
from sarsparse.bayes.metric import Metric, Rule, build_metric
from sarsparse.bayes.mixture import Mixture
from sarsparse.bayes.posterior import Posterior
from sarsparse.bayes.prior import Prior
from sarsparse.bayes.problem import pack
from sarsparse.bayes.propagation import MOST_WORK, likely_columns
from sarsparse.bayes.refine import BETTER_MODE, Effort, refine
from sarsparse.bayes.screening import Screen
from sarsparse.errors import InputError

WHOLE_ENTRIES = 2**22  # H may have this many entries before columns are screened
MOST_ENTRIES = 2**25  # and a working set's may have this many
WORKING_SET = 1536  # columns, unless there are many members
ROUNDS = 12
EM_STEPS = 30
GREEDY_LIMIT = 0.25  # active columns per sample, beyond which all chains can share one wrong mode
INTERIM_EFFORT = Effort(hypotheses=4, least_draws=24, most_draws=24)
FINAL_EFFORT = Effort(hypotheses=64, least_draws=128, most_draws=1024)
UNREFINED = "the tree search alone leaves out rival supports"


@dataclass
class Solver:
    channels: Channels
    data: Data
    given: Given
    rule: Rule
    beam: int
    refine: bool
    seed: int

    def solve(self) -> Posterior:
        prior, matrix, models = self.given.prior, self.channels.shared_array, self.rule.models
        if prior and matrix is not None and len(prior.means) == 1 and not self.refine and models is None:
            metric = build_metric(self.data, prior, self.rule)
            return Posterior(
                metric, beam_search(metric.pose_lazily(matrix), self.beam, metric.depth), [UNREFINED]
            )

        self.columns, self.gram = np.zeros(0, int), np.zeros((1, 0, 0))
        if models is None and self._entries(self.data.count) > WHOLE_ENTRIES:
            return self._solve_screened()
        self._work_on(np.arange(self.data.count) if models is None else np.concatenate(models))
        return Posterior(*self._conclude(self._first_prior(), None))

    def _solve_screened(self) -> Posterior:
        """Renew the working set until what the residual proposes no longer changes the best support."""
        screen, mixture = Screen(self.channels, self.data), None
        self._work_on(self._select(screen.propose(least=32 + (self.rule.size or 0)), None))
        for round_number in range(1, ROUNDS + 1):
            prior = self._first_prior()
            mixture = self._explore(prior, mixture)
            settled = round_number > 1 and set(mixture.problem.columns[mixture.best]) == set(screen.members)
            if settled or round_number == ROUNDS:
                break
            screen.update(prior, mixture)
            self._work_on(self._select(screen.propose(least=32), mixture))

        metric, mixture, doubts = self._conclude(prior, mixture)
        unsearched = float(np.delete(screen.chances, self.columns).sum()) if self.rule.size is None else 0.0
        if not settled:
            doubts.append("the working set of columns had not settled when the search stopped")
        if unsearched > 0.5:
            doubts.append(
                f"about {unsearched:.1f} active columns are expected among those too faint to search"
            )
        return Posterior(metric, replace(mixture, coverage=mixture.coverage * np.exp(-unsearched)), doubts)

    def _conclude(self, prior: Prior, mixture: Mixture | None) -> tuple[Metric, Mixture, list[str]]:
        """Learn what was not given, from a prior and perhaps its posterior; then search in earnest."""
        for step in range(0 if self.given.prior else EM_STEPS):
            if step or mixture is None:
                mixture = self._explore(prior, mixture)
            old, prior = prior, maximise(self.given, self.data, prior, mixture)
            if converged(old, prior):
                break
        metric, bayesian = build_metric(self.data, prior, self.rule), self.rule.criterion == "map"
        mixture = self._search(metric, FINAL_EFFORT, mixture if bayesian else None)
        crowded = len(mixture.best) > GREEDY_LIMIT * self.data.samples.min()
        if bayesian and mixture.sampled and (mixture.doubts or crowded):
            mixture = self._second_opinion(metric, mixture)
        doubts = [] if self.refine or self.rule.models else [UNREFINED]
        if bayesian and not self._residual_is_noise(prior, mixture):
            doubts.append("the best support leaves more of y unexplained than noise_var allows")
        return metric, mixture, doubts

    def _second_opinion(self, metric: Metric, mixture: Mixture) -> Mixture:
        """Search again from what expectation propagation suggests, and keep that if clearly better."""
        work = self.data.channels * len(self.columns) ** 3
        if self.rule.size is not None or self.given.means.any() or work > MOST_WORK:
            return mixture
        seed = likely_columns(self.data, metric.prior, self.columns, self.gram)
        second = refine(mixture.problem, [seed], FINAL_EFFORT, np.random.default_rng(self.seed))
        return second if second.scores.max() > mixture.scores.max() + BETTER_MODE else mixture

    def _explore(self, prior: Prior, start: Mixture | None) -> Mixture:
        """A quick posterior for screening and learning, which are Bayesian under any criterion."""
        metric = build_metric(self.data, prior, self.rule._replace(criterion="map"))
        return self._search(metric, INTERIM_EFFORT, start)

    def _search(self, metric: Metric, effort: Effort, start: Mixture | None) -> Mixture:
        problem = metric.pose(self.columns, self.gram)
        if self.rule.models is not None:
            masks = np.array([np.isin(self.columns, model) for model in self.rule.models])
            return Mixture.over(problem, pack(masks))
        tree = beam_search(problem, self.beam, metric.depth)
        if not self.refine:
            return tree
        seeds = tree.leaders(effort.hypotheses)
        if start is not None:
            place = self.columns.searchsorted(start.problem.columns[start.best])
            seeds.append(problem.mask(place * len(self.given.means) + start.problem.mean_index[start.best]))
        return refine(problem, seeds, effort, np.random.default_rng(self.seed))

    def _residual_is_noise(self, prior: Prior, mixture: Mixture) -> bool:
        """A chi-square test of the best support, with a false alarm rate of one in a million."""
        data, columns = self.data, mixture.problem.columns[mixture.best]
        values, place = mixture.problem.amplitudes(mixture.best), self.columns.searchsorted(columns)
        fitted = (self.gram[:, place[:, None], place] @ values[..., None])[..., 0]
        misfit = data.half * (data.misfit(columns, values, fitted) / prior.noise_var).sum()
        return bool(misfit < gammainccinv(data.half * data.samples.sum(), 1e-6))

    def _first_prior(self) -> Prior:
        return self.given.prior or first_guess(self.given, self.data, self.columns, self.gram)

    def _select(self, proposal: np.ndarray, mixture: Mixture | None) -> np.ndarray:
        """The columns in use, then the proposal, then the rest of the working set, while there is room."""
        used = (
            np.unique(mixture.problem.columns[mixture.supports[mixture.supports >= 0]])
            if mixture
            else proposal[:0]
        )
        members = len(mixture.best) if mixture else self.rule.size or 0
        room = min(max(WORKING_SET, 8 * members), math.isqrt(MOST_ENTRIES // self._entries(1)))
        wanted = dict.fromkeys(np.concatenate([used, proposal, self.columns]).tolist())
        return np.array(list(wanted)[: max(room, len(used), members, 32)])

    def _work_on(self, columns: np.ndarray) -> None:
        """Make these the sorted working set, computing only the new rows of its Gram matrix."""
        columns = np.unique(columns)
        if (entries := self._entries(len(columns))) > MOST_ENTRIES:
            raise InputError(
                f"searching {len(columns)} columns of A together needs {entries:.3g} Gram entries, and the "
                f"limit is {MOST_ENTRIES:.3g}: give fewer vectors in y, means or models"
            )
        _, old, was = np.intersect1d(columns, self.columns, return_indices=True)
        new = np.delete(np.arange(len(columns)), old)
        gram = rows = self.data.gram(columns[new], columns)
        if len(old):
            gram = np.empty((len(rows), len(columns), len(columns)), rows.dtype)
            gram[:, old[:, None], old], gram[:, new] = self.gram[:, was[:, None], was], rows
            gram[:, old[:, None], new] = rows[:, :, old].conj().mT
        self.columns, self.gram = columns, gram

    def _entries(self, columns: int) -> int:
        return self.data.channels * (columns * len(self.given.means)) ** 2
