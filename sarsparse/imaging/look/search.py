"""The search for one look's returns, from the strongest down to the noise.

Each round screens the residual, learns the noise and the priors, lets FBMP choose among the candidates and
the doubtful returns, and fits the chosen ones jointly. It ends when FBMP finds nothing clearly better.
"""

import logging
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from sarsparse.dictionary.spotlight import Spotlight
from sarsparse.grid import Grid
from sarsparse.imaging.look import lines
from sarsparse.imaging.look.candidates import height_lobes, height_rivals, weigh
from sarsparse.imaging.look.fit import Curvature, Fit, Problem, refine
from sarsparse.imaging.look.gains import Gains
from sarsparse.imaging.look.levels import learn_levels
from sarsparse.imaging.look.noise import Whitener, find_ground
from sarsparse.imaging.look.population import Evidence, Population
from sarsparse.imaging.look.region import Region
from sarsparse.imaging.look.response import Response
from sarsparse.imaging.look.returns import CURVE, SLOPE, Returns
from sarsparse.imaging.look.screen import NoiseMap, Peaks, Screen
from sarsparse.imaging.look.selection import Selection, fitted_evidence, select
from sarsparse.imaging.look.simplify import SURE, Alternative, adopt, alternatives

log = logging.getLogger(__name__)

MAX_RETURNS = 1500
_ROUNDS = 24
_WINDOW = 32.0  # a round takes peaks down to this ratio below its strongest, which is above most artefacts
_DETECTABLE = 14.0  # roughly the energy that makes a return as likely as not
_SETTLED = 6.0  # nats: a smaller improvement is left to the posterior
_DYNAMIC_RANGE = 1e8  # of the model itself: the noise is taken to be no further below the strongest return
_BROAD = 0.25  # breadth of a peak that may be a line
_HOPELESS = -5.0  # ln odds of a candidate not worth weighing


@dataclass(frozen=True)
class Solution:
    """Where the search ended."""

    fit: Fit
    curvature: Curvature
    noise: NoiseMap
    population: Population
    selection: Selection
    rivalries: np.ndarray  # (pair, 2) columns of the selection that explain the same return
    settled: bool  # false if the search was stopped by a limit

    @property
    def energy(self) -> float:
        """Of the data, in units of the noise."""
        return Fit(self.fit.problem, self.fit.returns[:0], 0 * self.fit.terms).misfit


def solve(spot: Spotlight, grid: Grid, find_lines: bool = True, self_calibrate: bool = True) -> Solution:
    """Find the returns in and around the box of `grid`."""
    search = _Search(spot, grid, find_lines, self_calibrate)
    for round_ in range(_ROUNDS):
        peaks = search.survey()
        top = peaks.energy.max(initial=0)
        last = round_ == _ROUNDS - 1 or len(search.fit.returns) >= MAX_RETURNS
        temperature = 1.0 if last else max(top / _WINDOW / _DETECTABLE, 1.0)
        if not last and search.learn_levels(max(top, _SETTLED)):
            search.refit(search.fit.returns, temperature / 10)
            continue
        selection, rivalries = search.choose(peaks, temperature)
        log.debug(
            "%d returns, top %.0f, %d columns, gain %.1f",
            len(search.fit.returns),
            top,
            len(selection.variance),
            selection.improvement,
        )
        settled = temperature == 1 and selection.improvement < _SETTLED
        if settled or last:
            break
        search.take(selection, temperature)
    return Solution(
        search.fit, search.curvature, search.noise, search.population, selection, rivalries, settled
    )


class _Search:
    """The state that the rounds share."""

    def __init__(self, spot: Spotlight, grid: Grid, find_lines: bool, self_calibrate: bool) -> None:
        response, region = Response(spot), Region.around(spot, grid)
        self.find_lines, self.self_calibrate = find_lines, self_calibrate
        self.screen = Screen(region)
        self.lobes = height_lobes(region)
        self.population = Population.flat(region)
        self.options: list[Alternative] = []
        self.tried = np.empty((0, region.dimensions))  # candidates once taken, in cells
        self.strongest = np.zeros(response.channels)  # power of the brightest place in the data
        gains = Gains(response)
        data = [stack.samples for stack in spot.stacks]
        unset = np.zeros(len(gains.family))
        problem = Problem(
            response, region, data, Whitener(response), gains, np.ones(response.channels), 1.0, unset
        )
        self.fit = Fit(problem, Returns.points(np.empty((0, 3)), response.channels), unset)
        self.curvature = Curvature(self.fit)

    def survey(self) -> Peaks:
        """Image the residual, bring the noise model up to date, and return the image's peaks."""
        power, norms = self._image_under_new_ground()
        problem = self.fit.problem
        self.strongest = np.maximum(self.strongest, power.max(axis=(1, 2, 3)))
        typical = np.maximum(self.screen.typical(power, norms), self.strongest[:, None] / _DYNAMIC_RANGE)
        precision = 1 / np.median(typical, axis=1)
        by_depth = np.maximum(precision @ typical / len(precision), 1)
        self.noise = NoiseMap(
            self.screen, by_depth, self.screen.energy(power, precision[:, None] / by_depth, norms)
        )
        spread = 4 * (self.strongest * precision).max()
        self.fit = self.fit.under(precision=precision, amplitude_variance=spread)
        if len(self.fit.returns) and not np.allclose(precision, problem.precision, rtol=0.05):
            self.curvature = Curvature(self.fit)
        elif not len(self.fit.returns) or self.curvature.fit.problem.whitener is not problem.whitener:
            self.curvature = Curvature(self.fit)
        return self.screen.peaks(self.noise.energy, len(precision) + 5)

    def _image_under_new_ground(self) -> tuple[np.ndarray, list[np.ndarray]]:
        fit, screen = self.fit, self.screen
        turn = fit.gain and [gain / abs(gain) for gain in fit.gain]
        if fit.problem.whitener.ground or turn:
            plain = replace(fit.problem, whitener=Whitener(fit.problem.response), turn=turn)
            fit = Fit(plain, fit.returns, fit.terms)
        power, norms = screen.power(fit.pulled), screen.norms(fit.problem)
        typical = screen.typical(power, norms)
        profile = (typical / typical.mean(axis=1, keepdims=True)).mean(axis=0)
        if ground := find_ground(fit.problem.response, screen.axes[2], profile):
            log.debug("%s", ground)
            fit = Fit(
                replace(fit.problem, whitener=Whitener(fit.problem.response, ground)), fit.returns, fit.terms
            )
            power, norms = screen.power(fit.pulled), screen.norms(fit.problem)
        self.fit = fit
        return power, norms

    def learn_levels(self, hurdle: float) -> bool:
        """Update the priors of the calibration and the bends. True if something new is to be fitted."""
        fit = self.fit
        if not len(fit.returns):
            return False
        terms, bends = learn_levels(fit, self.curvature, hurdle)
        terms *= self.self_calibrate
        now, before = (
            np.append(terms, bends) > 0,
            np.append(fit.problem.term_variance, fit.problem.bend_variance) > 0,
        )
        self.fit = fit.under(term_variance=terms, bend_variance=bends)
        if (now != before).any():
            log.debug(
                "%s %s",
                {
                    f.name: round(
                        float(np.sqrt(terms[fit.problem.gains.family == i][: f.orders.max()].sum())), 3
                    )
                    for i, f in enumerate(fit.problem.gains.families)
                },
                np.sqrt(bends),
            )
            shape = fit.returns.shape.copy()
            shape[:, SLOPE : CURVE + 1] *= bends > 0
            self.fit = Fit(self.fit.problem, Returns(shape, fit.returns.amplitude), fit.terms * (terms > 0))
        return bool((now != before).any())

    def choose(self, peaks: Peaks, temperature: float) -> tuple[Selection, np.ndarray]:
        """Rank hypotheses over the peaks, the doubtful returns and, once near the noise, their rivals."""
        fit, noise = self.fit, self.noise
        found = fitted_evidence(fit, self.curvature, noise)
        candidates = self._candidates(peaks, temperature)
        source = np.full(len(candidates.norm), -1)
        everything = found + candidates
        doubtful = np.zeros(len(everything.norm), bool)
        if temperature == 1:
            for _ in range(3):
                odds = self.population.log_odds(everything)
                odds[: len(found.norm)] = np.maximum(odds[: len(found.norm)], 0)
                self.population = self.population.learned(everything, expit(odds))
            fitted = np.arange(len(doubtful)) < len(found.norm)
            hopeful = np.flatnonzero(self.population.log_odds(everything) > _HOPELESS / 2)
            rivals, of = height_rivals(fit, noise, everything[hopeful], fitted[hopeful], self.lobes)
            candidates, source = candidates + rivals, np.append(source, hopeful[of])
            for option in self.options:
                candidates += Evidence(option.returns, option.returns.amplitude, np.ones(len(option.returns)))
                source = np.append(source, np.full(len(option.returns), option.replaced[0]))
                doubtful[option.replaced] = True
            doubtful[source[source >= 0]] = True
        count = len(found.norm)
        doubtful = doubtful[:count] | ((self.population.log_odds(found) < SURE) & ~self._paired())
        column = np.append(np.cumsum(doubtful) - 1, doubtful.sum() + np.arange(len(source)))
        rivalries = np.column_stack([column[count:], column[source]])[source >= 0]
        replaces = np.where(source < count, source, -1)
        selection = select(
            fit, self.curvature, noise, self.population, doubtful, candidates, replaces, temperature
        )
        return selection, rivalries

    def _paired(self) -> np.ndarray:
        """(return,) which have a neighbour near enough that `simplify` is their judge."""
        places = self.fit.problem.region.in_cells(self.fit.returns.position)
        return (cdist(places, places) < 1).sum(axis=1) > 1

    def _candidates(self, peaks: Peaks, temperature: float) -> Evidence:
        fit, region = self.fit, self.fit.problem.region
        channels = fit.problem.response.channels
        places = Returns.points(peaks.position, channels)
        # A peak between lattice points reads low, so its odds are judged kindly.
        amplitude = np.sqrt(1.15 * peaks.energy / temperature / channels)[:, None] * np.ones(channels)
        guess = Evidence(places, amplitude, np.ones(len(places)))
        odds = replace(self.population, copolar=False).log_odds(guess)
        fresh = cdist(region.in_cells(peaks.position), self.tried).min(axis=1, initial=np.inf) > 0.4
        wanted = np.flatnonzero(fresh & (odds > (_HOPELESS if temperature == 1 else 0)))
        wanted = wanted[: max(200, len(fit.returns) // 2)]
        points = places[wanted]
        broad = (peaks.breadth > _BROAD)[wanted] & (peaks.energy[wanted] > 2 * _DETECTABLE)
        if self.find_lines and broad.any():
            proposed = lines.propose_lines(fit, points[broad])
            points = proposed + points[~lines.covered(fit, proposed, points.position)]
        return weigh(fit, self.noise, points, steps=1 if temperature > 1 else 2)

    def take(self, selection: Selection, temperature: float) -> None:
        """Move to the best hypothesis of `selection`."""
        best = np.sort(selection.posterior.supports[0])
        chosen = selection.returns(best)
        if temperature == 1:
            new = chosen.position[best >= selection.doubtful.sum()]
            self.tried = np.vstack([self.tried, self.fit.problem.region.in_cells(new)])
        self.refit(self.fit.returns[~selection.doubtful] + chosen, temperature / 10)

    def refit(self, returns: Returns, tolerance: float) -> None:
        """Fit `returns` jointly, and keep to the simplest explanation that the evidence allows."""
        for attempt in range(4):
            self.fit, self.curvature = refine(
                Fit(self.fit.problem, returns, self.fit.terms), max(tolerance, 0.3)
            )
            found = fitted_evidence(self.fit, self.curvature, self.noise)
            self.options = alternatives(self.fit, found, self.noise, self.population)
            simpler = adopt(self.fit.returns, self.options)
            if simpler is None:
                break
            returns = simpler
