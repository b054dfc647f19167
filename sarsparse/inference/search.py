"""The search for one look's returns, from the strongest down to the noise.

Each round images the residual, learns the noise and the priors, lets FBMP choose among candidates and
doubtful returns, and fits the chosen ones jointly. It ends when FBMP finds nothing clearly better.
"""

import logging
from dataclasses import dataclass, replace

import numpy as np

from sarsparse.grid import Grid
from sarsparse.inference.hessian import Curvature
from sarsparse.inference.learn import with_learned_levels
from sarsparse.inference.moves.births import Proposer
from sarsparse.inference.objective import DEAREST, Simplifier
from sarsparse.inference.optimise import refine
from sarsparse.inference.rank import Offer, Selection, fitted_evidence, select
from sarsparse.inference.residual import NoiseMap, Surveyor, temperature_for
from sarsparse.model.likelihood import Fit, Problem
from sarsparse.model.prior import Population
from sarsparse.model.region import Region
from sarsparse.model.scatterers.table import Returns
from sarsparse.spotlight.samples import Spotlight

log = logging.getLogger(__name__)

MAX_RETURNS = 1500
_ROUNDS = 40
_SETTLED = 6.0  # nats: a smaller improvement is left to the posterior
_MANY = 200  # returns beyond which that grows in step, since small doubts add up
_QUIET = 25.0  # energy of the strongest peak at which the search is likely to be in its last round
_RELEARNINGS = 2  # in a row, so that a family on the fence cannot stall the search
_REFUSALS = 3  # undone or repeated moves in a row that stop the search
_HOT_STEPS, _COOL_STEPS = 5, 12  # of the joint fit in a round
_SUSPECT = 8.0  # how much lower the bar for a family of gains is once another is in


@dataclass(frozen=True)
class Solution:
    """Where the search ended."""

    fit: Fit
    curvature: Curvature
    noise: NoiseMap
    proposer: Proposer
    offer: Offer
    selection: Selection
    settled: bool  # false if a limit stopped the search


def solve(
    spot: Spotlight,
    grid: Grid,
    find_lines: bool = True,
    self_calibrate: bool = True,
    calibrated: bool = False,
) -> Solution:
    """Find the returns in and around the box of `grid`. `calibrated` says that a calibration was applied."""
    search = _Search(Region.around(spot, grid), find_lines, calibrated)
    for _ in range(_ROUNDS):
        search.survey()
        if search.exhausted:
            break
        if search.simplify() or search.relearn(self_calibrate):
            continue
        # A quick ranking does while there is still something to find; only a thorough one ends the search.
        if search.noise.peak >= _QUIET and not (quick := search.rank(thorough=False)).settled:
            search.take(quick.selection)
        elif search.narrow:
            search.widen()
        elif (solution := search.rank(thorough=True)).settled:
            return solution
        else:
            search.take(solution.selection)
    if search.narrow:
        search.widen()
    search.survey()
    search.temperature = 1.0
    return replace(search.rank(thorough=True), settled=False)


class _Search:
    """The state that the rounds share, and their steps."""

    noise: NoiseMap
    temperature: float  # see `temperature_for`; a round is hot while this is above 1, and cool after

    def __init__(self, region: Region, find_lines: bool, calibrated: bool) -> None:
        problem = Problem.of(region)
        nothing = Returns.points(np.empty((0, 3)), problem.response.channels)
        self.fit = Fit(problem, nothing, np.zeros_like(problem.term_variance))
        self.curvature = Curvature(self.fit)
        self.proposer = Proposer(Population.flat(region, calibrated), find_lines)
        self.surveyor = Surveyor(problem)
        self.simplifier = Simplifier(self.proposer.pattern, find_lines)
        self._simplified = True  # since the fit last changed
        self._refusals = 0  # moves in a row that were undone or repeated
        self._relearned = 0  # times since returns were last taken
        self._whole: tuple[Problem, Surveyor] | None = None  # while the search is narrowed

    @property
    def exhausted(self) -> bool:
        return len(self.fit.returns) >= MAX_RETURNS or self._refusals >= _REFUSALS

    @property
    def narrow(self) -> bool:
        return self._whole is not None

    def _narrow_to(self, returns: Returns) -> None:
        """Work on fewer samples for a while, if the brightest returns huddle and there is no clutter."""
        whole = self.fit.problem
        if whole.whitener.ground or whole.region.plane is not None or self.temperature == 1:
            return
        ends = np.outer(returns.length / 2, [0, 1, 0])
        if region := whole.region.narrowed_to(np.vstack([returns.position - ends, returns.position + ends])):
            self._whole = whole, self.surveyor
            self._move_to(Problem.of(region, whole.gains))
            self.surveyor = Surveyor(self.fit.problem, self.surveyor)

    def widen(self) -> None:
        """Go back to the whole region."""
        assert self._whole
        (whole, self.surveyor), self._whole = self._whole, None
        self._move_to(whole)
        self.fit, self.curvature = refine(self.fit, self.noise.peak, _COOL_STEPS)

    def _move_to(self, problem: Problem) -> None:
        beliefs = ("precision", "amplitude_variance", "term_variance", "bend_variance")
        moved = replace(problem, **{name: getattr(self.fit.problem, name) for name in beliefs})
        self.fit = Fit(moved, self.fit.returns, self.fit.terms)

    def survey(self) -> None:
        """Image the residual, and bring the noise and the temperature up to date."""
        self.fit, self.noise = self.surveyor.survey(self.fit)
        self.curvature = self.curvature.renewed(self.fit)
        self.temperature = temperature_for(self.noise.peak)

    def simplify(self) -> bool:
        """Adopt simpler explanations, once the fit is good enough to judge them. True if there were any."""
        before = self.fit
        if not self._simplified and self.temperature == 1:
            self._simplified = True
            self.fit, self.curvature = self.simplifier.simplified(
                self.fit, self.curvature, self.noise, self.proposer.population
            )
        return self.fit is not before

    def relearn(self, self_calibrate: bool) -> bool:
        """Learn the calibration's and the bends' priors. True if that changed what is fitted."""
        # A family must explain more than one new return could, until the radar has shown itself imperfect.
        hurdle = max(self.noise.peak / (_SUSPECT if self.fit.terms.any() else 1), 2 * _SETTLED)
        learned = with_learned_levels(self.fit, self.curvature, self.noise, hurdle, self_calibrate)
        if learned.problem.frees_the_same(self.fit.problem):
            self.fit = learned
        elif self._relearned < _RELEARNINGS:
            self._relearned += 1
            self._refit(learned)
            return True
        return False

    def rank(self, thorough: bool) -> Solution:
        """Let FBMP rank the hypotheses that this round offers."""
        fit, curvature, noise, proposer = self.fit, self.curvature, self.noise, self.proposer
        found = fitted_evidence(fit, curvature, noise)
        offer = proposer.offer(fit, found, noise, self.simplifier.close_calls, self.temperature, thorough)
        selection = select(fit, curvature, noise, proposer.population, offer, self.temperature)
        gain, counts = selection.improvement, (len(fit.returns), len(offer.source))
        log.debug("%d returns, %d offered, peak %.0f, gain %.1f", *counts, noise.peak, gain)
        settled = self.temperature == 1 and gain < _SETTLED * max(len(fit.returns) / _MANY, 1)
        return Solution(fit, curvature, noise, proposer, offer, selection, settled)

    def take(self, selection: Selection) -> None:
        """Move to the best hypothesis, unless the joint fit shows that it only looked better."""
        curvature, self._relearned = self.curvature, 0
        kept, new = selection.best(self.fit)
        if not len(self.fit.returns) and len(new) and not self.narrow:
            self._narrow_to(new)
        before = self.fit
        self._refit(Fit(before.problem, kept + new, before.terms))
        dropped = max(len(before.returns) - len(self.fit.returns), 1)
        level = self.temperature * self.noise.at(before.returns.position).max(initial=1)
        if worse := self.fit.cost > before.cost + DEAREST * dropped * level:
            self.fit, self.curvature, self.simplifier.close_calls = before, curvature, []
        circling = len(new) > 0 and not self.proposer.untried(new).any()  # rivals that swap back and forth
        if worse or self.temperature == 1:
            self.proposer.remember(new)
        self._refusals = self._refusals + 1 if worse or circling else 0

    def _refit(self, start: Fit) -> None:
        steps = _COOL_STEPS if self.temperature == 1 else _HOT_STEPS
        self.fit, self.curvature = refine(start, self.noise.peak, steps, rough=self.narrow)
        self._simplified, self.simplifier.close_calls = False, []
        self.simplify()
