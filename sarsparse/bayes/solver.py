"""The outer loops: which columns to search, under which prior."""

import math
from dataclasses import dataclass

import numpy as np

from sarsparse.bayes.beam import beam_search
from sarsparse.bayes.checks import check_gram
from sarsparse.bayes.data import Channels, Data
from sarsparse.bayes.diagnostics import residual_doubts
from sarsparse.bayes.learning import Estimate, first_guess, maximise
from sarsparse.bayes.metric import Metric, Rule, build_metric
from sarsparse.bayes.mixture import Mixture
from sarsparse.bayes.outsiders import UNLIKELY, Spread, count_outsiders
from sarsparse.bayes.posterior import Posterior
from sarsparse.bayes.prior import Given, Prior
from sarsparse.bayes.problem import pack
from sarsparse.bayes.propagation import MOST_WORK, likely_columns
from sarsparse.bayes.refine import BETTER_MODE, Effort, refine, wander
from sarsparse.bayes.relocation import smoothed_inclusion
from sarsparse.bayes.screening import Screen
from sarsparse.errors import InputError

WHOLE_ENTRIES = 2**22  # H may have this many entries before columns are screened
MOST_ENTRIES = 2**25  # and a working set's may have this many
WORKING_SET = 1536  # columns, unless there are many members
ROUNDS = 12
EM_STEPS = 30
LEAST_CHAIN = 8  # active columns, from which one short chain counts them well enough for learning
SIGNIFICANT = 2.0  # the log evidence by which a learned prior must beat that of pure noise
OBVIOUS = 100.0  # the lead of the best support over the empty one, from which that goes without a test
GREEDY_LIMIT = 0.25  # active columns per sample, beyond which all chains can share one wrong mode
SCREENING_EFFORT = Effort(hypotheses=4, least_draws=8, most_draws=8)
INTERIM_EFFORT = Effort(hypotheses=4, least_draws=24, most_draws=24)
FINAL_EFFORT = Effort(hypotheses=64, least_draws=128, most_draws=1024)
WIDE_EFFORT = Effort(hypotheses=64, least_draws=80, most_draws=640)  # where passes are dearer:
WIDE = 256  # from this many columns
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
        metric, mixture, doubts = self._conclude(self._first_guess(), None)
        spread = Spread(mixture, smoothed_inclusion(metric, mixture), mixture.log_total, [])
        return Posterior(metric, mixture, doubts, spread)

    def _solve_screened(self) -> Posterior:
        """Renew the working set until what the residual proposes no longer changes the best support."""
        screen, mixture = Screen(self.channels, self.data, self.given.never), None
        self._work_on(self._select(screen.propose(least=32 + (self.rule.size or 0)), None))
        for round_number in range(1, ROUNDS + 1):
            estimate = self._first_guess()
            metric = self._interim_metric(estimate)
            mixture = self._search(metric, SCREENING_EFFORT, mixture)
            settled = round_number > 1 and set(mixture.problem.columns[mixture.best]) == set(screen.members)
            if settled or round_number == ROUNDS:
                break
            screen.update(metric, mixture)
            self._work_on(self._select(screen.propose(least=32), mixture))

        metric, mixture, doubts = self._conclude(estimate, mixture)
        if not settled:
            doubts.append("the working set of columns had not settled when the search stopped")
        if not (mixture.sampled and self.rule.criterion == "map"):
            if screen.chances.sum() - screen.chances[self.columns].sum() > 0.5:
                doubts.append("plausible columns lie outside the working set, and are not counted")
            return Posterior(metric, mixture, doubts)
        screen.update(metric, mixture)
        rng = np.random.default_rng(self.seed)
        spread = count_outsiders(metric, mixture, screen, FINAL_EFFORT, self._most_columns // 2, rng)
        return Posterior(metric, mixture, doubts, spread)

    def _conclude(
        self, estimate: Estimate | None, mixture: Mixture | None
    ) -> tuple[Metric, Mixture, list[str]]:
        """Learn what was not given, from an estimate and perhaps its posterior; then search in earnest."""
        for step in range(EM_STEPS if estimate else 0):
            metric = self._interim_metric(estimate)
            if step or mixture is None:
                mixture = self._follow(metric, mixture)
            old, estimate = estimate, maximise(self.given, self.data, metric.prior, mixture)
            if old and estimate.is_near(old, self.given):
                break
        prior = self._prior(estimate)
        metric, bayesian = build_metric(self.data, prior, self.rule), self.rule.criterion == "map"
        mixture = self._search(metric, self._final_effort, mixture if bayesian else None)
        if bayesian and (null := self._null_prior(metric, mixture)):
            prior, metric = null, build_metric(self.data, null, self.rule)
            mixture = self._search(metric, self._final_effort, None)
        crowded = len(mixture.best) > GREEDY_LIMIT * self.data.samples.min()
        if bayesian and mixture.sampled and (mixture.doubts or crowded):
            mixture = self._second_opinion(metric, mixture)
        doubts = [] if self.refine or self.rule.models else [UNREFINED]
        if bayesian:
            doubts += residual_doubts(self.channels, self.data, prior, mixture)
        return metric, mixture, doubts

    def _null_prior(self, metric: Metric, mixture: Mixture) -> Prior | None:
        """The prior that expects only noise, if the one learned does not explain y clearly better.

        Learning fits the chance peaks of pure noise too, and would then list them as likely columns.
        """
        if self.given.log_odds is not None or self.rule.size is not None or self.rule.models is not None:
            return None
        problem, best = mixture.problem, mixture.best
        fixed = best[np.isin(problem.columns[best], self.given.always)]
        if len(fixed) == len(best) or mixture.scores.max() - problem.fit(fixed[None]).score[0] > OBVIOUS:
            return None
        null = self._interim_metric(first_guess(self.given, self.data, self.columns, self.gram, null=True))
        evidence = self._search(null, INTERIM_EFFORT, None).log_total + null.offset
        return null.prior if mixture.log_total + metric.offset < evidence + SIGNIFICANT else None

    def _second_opinion(self, metric: Metric, mixture: Mixture) -> Mixture:
        """Search again from what expectation propagation suggests, and keep that if clearly better."""
        work = self.data.channels * len(self.columns) ** 3
        if self.rule.size is not None or self.given.means.any() or work > MOST_WORK:
            return mixture
        seed = likely_columns(self.data, metric.prior, self.columns, self.gram)
        second = refine(mixture.problem, [seed], self._final_effort, np.random.default_rng(self.seed))
        return second if second.scores.max() > mixture.scores.max() + BETTER_MODE else mixture

    def _interim_metric(self, estimate: Estimate | None) -> Metric:
        """For screening and learning, which are Bayesian under any criterion."""
        return build_metric(self.data, self._prior(estimate), self.rule._replace(criterion="map"))

    def _search(self, metric: Metric, effort: Effort, start: Mixture | None) -> Mixture:
        """From a tree, and from the best support of `start`, if any."""
        problem = metric.pose(self.columns, self.gram)
        if self.rule.models is not None:
            masks = np.array([np.isin(self.columns, model) for model in self.rule.models])
            return Mixture.over(problem, pack(masks))
        tree = beam_search(problem, self.beam, metric.depth)
        if not self.refine:
            return tree
        seeds = tree.leaders(effort.hypotheses)
        if start is not None:
            seeds.append(problem.mask_of(start.problem, start.best))
        return refine(problem, seeds, effort, np.random.default_rng(self.seed))

    def _follow(self, metric: Metric, start: Mixture | None) -> Mixture:
        """The posterior for one step of learning. After the first, the prior has changed only a little."""
        if start is None or len(start.best) < LEAST_CHAIN or not self.refine or self.rule.models is not None:
            return self._search(metric, INTERIM_EFFORT, start)
        problem = metric.pose(self.columns, self.gram)
        return wander(
            problem, problem.mask(start.best), INTERIM_EFFORT.most_draws, np.random.default_rng(self.seed)
        )

    def _first_guess(self) -> Estimate | None:
        """None, if nothing is left to learn."""
        return None if self.given.prior else first_guess(self.given, self.data, self.columns, self.gram)

    def _prior(self, estimate: Estimate | None) -> Prior:
        prior = estimate.prior(self.given, self.data) if estimate else self.given.prior
        assert prior is not None
        return prior

    def _select(self, proposal: np.ndarray, mixture: Mixture | None) -> np.ndarray:
        """The columns in use, then the proposal, then others that were plausible, while there is room."""
        used = plausible = proposal[:0]
        if mixture:
            used = np.unique(mixture.problem.columns[mixture.supports[mixture.supports >= 0]])
            plausible = mixture.problem.columns[mixture.inclusion > UNLIKELY]
        members = len(mixture.best) if mixture else self.rule.size or 0
        room = min(max(WORKING_SET, 8 * members), self._most_columns)
        wanted = dict.fromkeys(np.concatenate([self.given.always, used, proposal, plausible]).tolist())
        return np.array(list(wanted)[: max(room, len(used), members, 32 + len(self.given.always))])

    def _work_on(self, columns: np.ndarray) -> None:
        """Make these the sorted working set, computing only the new rows of its Gram matrix."""
        columns = np.unique(columns)
        if (entries := self._entries(len(columns))) > MOST_ENTRIES:
            raise InputError(
                f"searching {len(columns)} columns of A together needs {entries:.3g} Gram entries, and the "
                f"limit is {MOST_ENTRIES:.3g}: give fewer vectors in y, means or models, or let the "
                "vectors share their variances (shared=True)"
            )
        _, old, was = np.intersect1d(columns, self.columns, return_indices=True)
        new = np.delete(np.arange(len(columns)), old)
        gram = rows = self.data.gram(columns[new], columns)
        if len(old):
            gram = np.empty((len(rows), len(columns), len(columns)), rows.dtype)
            gram[:, old[:, None], old], gram[:, new] = self.gram[:, was[:, None], was], rows
            gram[:, old[:, None], new] = rows[:, :, old].conj().mT
        if self.channels.hooked and not len(self.columns):  # a part of the first working set is a fair test
            check_gram(gram[:, :WIDE, :WIDE], "what A.gram gives")
        self.columns, self.gram = columns, gram

    @property
    def _final_effort(self) -> Effort:
        return WIDE_EFFORT if len(self.columns) > WIDE else FINAL_EFFORT

    @property
    def _most_columns(self) -> int:
        return math.isqrt(MOST_ENTRIES // self._entries(1))

    def _entries(self, columns: int) -> int:
        matrices = 1 if len(self.channels.dictionaries) == 1 and self.given.alike else self.data.channels
        return matrices * (columns * len(self.given.means)) ** 2
