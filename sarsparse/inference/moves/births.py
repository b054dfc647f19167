"""What FBMP is offered in a round: the residual's peaks, hidden returns, and rivals of what is fitted."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from sarsparse.inference.candidates import height_rivals, lifted, weigh
from sarsparse.inference.moves import lines
from sarsparse.inference.moves.heights import HeightPattern
from sarsparse.inference.moves.replacements import PAIR
from sarsparse.inference.objective import Alternative
from sarsparse.inference.rank import Offer
from sarsparse.inference.residual import NoiseMap
from sarsparse.model.likelihood import Fit
from sarsparse.model.prior import DETECTABLE, SURE, Evidence, Population
from sarsparse.model.scatterers.table import Returns

_BROAD = 0.25  # breadth of a peak that may be a line
_LEAST_PEAK = 5.0  # energy above the noise's mean that makes a peak worth a look
_HOPELESS = -5.0  # ln odds of a candidate not worth weighing
_MOST_PEAKS = 200  # in one round, or half as many as are fitted if that is more
_MOST_RIVALS = 250  # likewise, or as many as are fitted


class Proposer:
    """Makes the offers of a look, learning the population as it goes."""

    def __init__(self, population: Population, find_lines: bool) -> None:
        self.population, self.find_lines = population, find_lines
        self.region = population.region
        self.pattern = HeightPattern(self.region)
        self._tried = np.empty((0, self.region.dimensions))

    def remember(self, taken: Returns) -> None:
        """Never offer these places again: if they come back, the joint fit has turned them down."""
        self._tried = np.vstack([self._tried, self.region.in_cells(taken.position)])

    def untried(self, returns: Returns) -> np.ndarray:
        """(return,) whether each lies away from the places that are remembered."""
        return cdist(self.region.in_cells(returns.position), self._tried).min(axis=1, initial=np.inf) > 0.4

    def offer(
        self,
        fit: Fit,
        found: Evidence,
        noise: NoiseMap,
        close_calls: list[Alternative],
        temperature: float,
        thorough: bool,
    ) -> Offer:
        """A `thorough` offer, for a search that is down to the noise, adds faint rivals and close calls."""
        count, candidates = len(fit.returns), self._from_peaks(fit, noise, temperature)
        sources = found
        if thorough:
            weighed = weigh(fit, noise, candidates, steps=1)
            self._learn(found, weighed)
            weighed = weighed[self.population.log_odds(weighed) > _HOPELESS]
            sources, candidates = found + weighed, weighed.returns
        else:
            self.population = self.population.placed(fit.returns)
        odds = self.population.log_odds(sources)
        hopeful = np.flatnonzero(odds > _HOPELESS / 2)
        rivals, of = height_rivals(fit, noise, sources[hopeful], hopeful < count, self.pattern, thorough)
        lead = self.population.log_odds(rivals) - np.maximum(odds[hopeful[of]], 0)
        kept = _in_turns(of, lead)[: max(_MOST_RIVALS, count)]
        source = np.append(np.full(len(candidates), -1), hopeful[of[kept]])
        candidates += rivals.returns[kept]

        doubtful = np.isin(np.arange(count), source)
        for option in close_calls if thorough else []:
            candidates += option.returns
            source = np.append(source, np.full(len(option.returns), option.replaced[0]))
            doubtful[option.replaced] = True
        suspects = self.pattern.disguised(fit.returns)
        suspects = suspects[self.untried(suspects)]
        places = self.region.in_cells(fit.returns.position)
        paired = (cdist(places, places) < PAIR).sum(axis=1) > 1
        doubtful |= (odds[:count] < SURE) & ~paired
        return Offer(doubtful, candidates + suspects, np.append(source, np.full(len(suspects), -1)))

    def _learn(self, found: Evidence, candidates: Evidence) -> None:
        """A few steps of expectation–maximisation for the population."""
        everything = found + candidates
        for _ in range(3):
            odds = self.population.log_odds(everything)
            # Wald's test underrates the members of close pairs, which the fit has kept for good reason.
            odds[: len(found.norm)] = abs(odds[: len(found.norm)])
            self.population = self.population.learned(everything, expit(odds))

    def _from_peaks(self, fit: Fit, noise: NoiseMap, temperature: float) -> Returns:
        """Points and lines for the residual's hopeful peaks that have not been tried."""
        channels = fit.problem.response.channels
        # A peak under a stronger one may be its sidelobe and waits, but noise must not hide faint ones.
        share = 0.5 if noise.peak < 3 * DETECTABLE else 1.0
        peaks = noise.screen.peaks(
            noise.energy, max(channels + _LEAST_PEAK, temperature * DETECTABLE / 3), share
        )
        places = Returns.points(peaks.position, channels)
        # A peak between lattice points reads low, so its odds are judged kindly.
        amplitude = np.sqrt(1.15 * peaks.energy / temperature / channels)[:, None] * np.ones(channels)
        rough = Evidence(places, amplitude, np.ones(len(places)))
        odds = replace(self.population, copolar=False).log_odds(rough)
        wanted = np.flatnonzero(self.untried(places) & (odds > (_HOPELESS if temperature == 1 else 0)))
        wanted = wanted[: max(_MOST_PEAKS, len(fit.returns) // 2)]
        points = places[wanted]
        if self.region.plane is None and (bright := np.count_nonzero(peaks.energy[wanted] > 3 * DETECTABLE)):
            points = lifted(fit, noise, points[:bright]) + points[bright:]
        broad = (peaks.breadth[wanted] > _BROAD) & (peaks.energy[wanted] > 2 * DETECTABLE)
        if self.find_lines and broad.any() and len(proposed := lines.propose_lines(fit, points[broad])):
            apart = ~lines.covered(fit, proposed, points.position)
            return weigh(fit, noise, proposed, steps=1).returns + points[apart]
        return points


def _in_turns(source: np.ndarray, lead: np.ndarray) -> np.ndarray:
    """The rivals that have hope, each source's best first: a return left with none would read as certain."""
    order = np.lexsort([-lead, source])
    order = order[lead[order] > _HOPELESS]
    turn = np.arange(len(order)) - np.searchsorted(source[order], source[order])
    return order[np.lexsort([-lead[order], turn])]
