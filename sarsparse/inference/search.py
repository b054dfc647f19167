"""The search for one look's scatterers, from the strongest down to the noise.

Each round images the residual and learns the hyperparameters. Moves then propose changes, FBMP ranks them,
and the log evidence confirms the best. The search ends when FBMP finds nothing clearly better, and its last
ranking is the posterior.
"""

import logging
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from sarsparse.grid import Grid
from sarsparse.inference import tuning
from sarsparse.inference.hessian import Hessian
from sarsparse.inference.learn import with_learned_variances
from sarsparse.inference.moves.heights import OtherHeights
from sarsparse.inference.moves.kinds import JoinChain, SplitIntoPoints
from sarsparse.inference.moves.merges import MergePair
from sarsparse.inference.noise import NoiseEstimator
from sarsparse.inference.objective import adopted, judge, log_evidence
from sarsparse.inference.optimise import optimise
from sarsparse.inference.rank import Corrections, Ranking, rank
from sarsparse.inference.replace import Move, Replacer
from sarsparse.inference.shortlist import shortlist
from sarsparse.inference.state import Neighbourhood, State, are_neighbours, gaps_between
from sarsparse.model.heights import HeightResponse
from sarsparse.model.likelihood import Fit, Problem
from sarsparse.model.prior import Prior
from sarsparse.model.region import Region
from sarsparse.model.scatterers import KIND_NAMES
from sarsparse.model.scatterers.table import Scatterers
from sarsparse.spotlight.samples import Spotlight

log = logging.getLogger(__name__)

MAX_SCATTERERS = 1500
MAX_ROUNDS = 40
_MOST_RELEARNINGS = 2  # in a row, so that a family of gains on the fence cannot stall the search


@dataclass(frozen=True)
class Solution:
    """Where the search ended."""

    ranking: Ranking
    settled: bool  # false if a limit stopped the search

    @property
    def state(self) -> State:
        return self.ranking.state

    @property
    def fit(self) -> Fit:
        return self.state.fit


def solve(
    spot: Spotlight,
    grid: Grid,
    kinds: tuple[str, ...] = (),
    self_calibrate: bool = True,
    calibrated: bool = False,
) -> Solution:
    """Find the scatterers in and around the box of `grid`.

    Args:
        kinds: the names of the kinds that are sought besides points.
        self_calibrate: whether gains are fitted.
        calibrated: whether a calibration was applied to `spot`.
    """
    search = _Search(Region.around(spot, grid), [KIND_NAMES.index(name) for name in kinds], calibrated)
    for _ in range(MAX_ROUNDS):
        search.image_residual()
        if len(search.state.scatterers) >= MAX_SCATTERERS:
            break
        if search.try_replacements() or search.learn_variances(self_calibrate):
            continue
        # A quick ranking does while there is still something to find; only a thorough one ends the search.
        has_peak = search.state.noise.peak >= 2 * tuning.DETECTABLE
        if has_peak and _promises(ranking := search.rank(thorough=False)):
            search.take(ranking)
        elif search.narrowed:
            search.widen()
        elif _promises(ranking := search.rank(thorough=True)):
            search.take(ranking)
        else:
            return Solution(ranking, settled=True)
    if search.narrowed:
        search.widen()
    search.image_residual()
    search.state = replace(search.state, noise=replace(search.state.noise, temperature=1.0))
    return Solution(search.rank(thorough=True), settled=False)


def _promises(ranking: Ranking) -> bool:
    """Whether FBMP's best hypothesis is clearly better than the present fit. Small doubts add up."""
    state, gain = ranking.state, ranking.gain(ranking.best)
    log.debug(
        "%d fitted, %d columns, peak %.0f, gain %.1f",
        len(state.scatterers),
        len(ranking.best),
        state.noise.peak,
        gain,
    )
    bar = max(tuning.SURE / 2, tuning.SLACK * len(state.scatterers))
    return state.noise.temperature > 1 or gain > bar


class _Search:
    """What the rounds share, and their steps."""

    def __init__(self, region: Region, kinds: list[int], calibrated: bool) -> None:
        problem = Problem.of(region)
        self._kinds, self._heights, self._corrections = kinds, HeightResponse(region), Corrections(region)
        moves: list[Move] = [
            MergePair(),
            OtherHeights(self._heights),
            SplitIntoPoints(),
            *map(JoinChain, kinds),
        ]
        self._replacer, self._estimator = Replacer(moves), NoiseEstimator(problem)
        nothing = Scatterers.at(np.empty((0, 3)), problem.forward.channels)
        fit, noise = self._estimator.update(Fit(problem, nothing, np.zeros_like(problem.term_variance)))
        self.state = State(fit, Hessian(fit), noise, Prior.flat(region, calibrated))
        self._imaged = self._replaced = True  # since the fit last changed
        self._relearnings = 0  # since scatterers were last taken
        self._whole: tuple[Problem, NoiseEstimator] | None = None  # while the search is narrowed

    def _move_to(self, fit: Fit, hessian: Hessian) -> None:
        self.state = replace(self.state, fit=fit, hessian=hessian)
        self._imaged = self._replaced = False
        self._replacer.survivors = []

    def image_residual(self) -> None:
        """Bring the image of the residual, and with it the noise and the clutter, up to date."""
        if not self._imaged:
            fit, noise = self._estimator.update(self.state.fit)
            self.state = State(fit, self.state.hessian.renewed(fit), noise, self.state.prior)
            self._imaged = True

    def try_replacements(self) -> bool:
        """Run the moves that replace scatterers, once the fit is good enough to judge. True if any gained."""
        before = self.state
        if self._replaced or before.noise.temperature > 1:
            return False
        self.state, self._replaced = self._replacer.improved(before), True
        self._imaged &= self.state is before
        return self.state is not before

    def learn_variances(self, self_calibrate: bool) -> bool:
        """Learn the priors of the gains and of the fading. True if that changed what is fitted."""
        learned = with_learned_variances(self.state, self_calibrate)
        if learned.problem.frees_the_same(self.state.fit.problem):
            self.state = replace(self.state, fit=learned)
            return False
        if self._relearnings == _MOST_RELEARNINGS:
            return False
        self._relearnings += 1
        self._move_to(*optimise(learned, self.state.noise.peak))
        self.try_replacements()
        return True

    def rank(self, thorough: bool) -> Ranking:
        """Shortlist what the moves propose, and let FBMP rank it."""
        self.state, listed = shortlist(
            self.state, self._heights, self._kinds, self._replacer.survivors, thorough
        )
        return rank(self.state, listed, self._corrections)

    def take(self, ranking: Ranking) -> None:
        """Fit FBMP's best hypothesis, and move there if that raises the log evidence."""
        before, self._relearnings = self.state, 0
        noise, changed = before.noise, ranking.columns.scatterers[ranking.best ^ ranking.present]
        scatterers = before.scatterers[~ranking.shortlist.doubtful] + ranking.chosen(ranking.best)
        if not len(before.scatterers) and len(scatterers) and not self.narrowed:
            self._narrow_to(scatterers)
        old, level = self.state.fit, noise.level_for(changed)
        fit, hessian = optimise(Fit(old.problem, scatterers, old.terms), noise.peak)
        if log_evidence(fit, hessian, before.prior, level) > log_evidence(
            old, before.hessian, before.prior, level
        ):
            self._move_to(fit, hessian)
        else:
            self._take_parts(ranking)
        self.try_replacements()

    def _take_parts(self, ranking: Ranking) -> None:
        """Judge FBMP's best hypothesis place by place, and correct its scores of the changes that lose."""
        state, changes = self.state, np.flatnonzero(ranking.best ^ ranking.present)
        changed, fitted = ranking.columns.scatterers[changes], np.flatnonzero(ranking.shortlist.doubtful)
        count, labels = connected_components(are_neighbours(gaps_between(changed, changed, state.region)))
        judgements = []
        for label in range(count):
            own = np.isin(np.arange(len(ranking.best)), changes[labels == label])
            hypothesis = ranking.present ^ own
            added = ranking.chosen(hypothesis)[own[hypothesis]]
            judgements += judge(Neighbourhood(state, fitted[own[ranking.present]], births=added), [added])
            log.debug(
                "  part of %d: gain %.1f for %.1f", own.sum(), judgements[-1].gain, ranking.gain(hypothesis)
            )
            if judgements[-1].gain <= 0:
                self._corrections.add(ranking, own, judgements[-1].gain)
        if any(judgement.gain > 0 for judgement in judgements):
            start = Fit(state.fit.problem, adopted(state.scatterers, judgements), state.fit.terms)
            self._move_to(*optimise(start, state.noise.peak))

    @property
    def narrowed(self) -> bool:
        """Whether the search is working on a part of the region, with fewer samples."""
        return self._whole is not None

    def _narrow_to(self, scatterers: Scatterers) -> None:
        """Do so while the strong scatterers are found, if the brightest huddle and there is no clutter."""
        whole = self.state.fit.problem
        if whole.whitener.ground or whole.region.plane is not None or self.state.noise.temperature == 1:
            return
        ends = np.outer(scatterers.extent / 2, [0, 1, 0])
        if region := whole.region.narrowed_to(
            np.vstack([scatterers.position - ends, scatterers.position + ends])
        ):
            self._whole = whole, self._estimator
            self.state = replace(self.state, fit=self._carried_to(Problem.of(region, whole.gains)))
            self._estimator = NoiseEstimator(self.state.fit.problem, self._estimator)

    def widen(self) -> None:
        """Go back to the whole region."""
        assert self._whole
        (whole, self._estimator), self._whole = self._whole, None
        fit, hessian = optimise(self._carried_to(whole), self.state.noise.peak)
        self.state, self._imaged = replace(self.state, fit=fit, hessian=hessian), False

    def _carried_to(self, problem: Problem) -> Fit:
        """The present fit, with its hyperparameters, on the samples of `problem`."""
        fit, names = self.state.fit, ("precision", "amplitude_variance", "term_variance", "fading_variance")
        carried = replace(problem, **{name: getattr(fit.problem, name) for name in names})
        return Fit(carried, fit.scatterers, fit.terms)
