"""The search for one look's returns, from the strongest down to the noise.

Each round images the residual, learns the noise and the priors, lets FBMP choose among candidates and
doubtful returns, and fits the chosen ones jointly. It ends when FBMP finds nothing clearly better.
"""

import logging
from dataclasses import dataclass

import numpy as np

from sarsparse.dictionary.spotlight import Spotlight
from sarsparse.grid import Grid
from sarsparse.imaging.look.fit import Curvature, Fit, Problem, refine
from sarsparse.imaging.look.gains import Gains
from sarsparse.imaging.look.levels import with_learned_levels
from sarsparse.imaging.look.noise import Whitener
from sarsparse.imaging.look.offers import Proposer
from sarsparse.imaging.look.population import Population
from sarsparse.imaging.look.region import Region
from sarsparse.imaging.look.response import Response
from sarsparse.imaging.look.returns import Returns
from sarsparse.imaging.look.selection import Offer, Selection, fitted_evidence, select
from sarsparse.imaging.look.simplify import Simplifier
from sarsparse.imaging.look.survey import NoiseMap, Surveyor, temperature_for

log = logging.getLogger(__name__)

MAX_RETURNS = 1500
_ROUNDS = 30
_SETTLED = 6.0  # nats: a smaller improvement is left to the posterior
_QUIET = 25.0  # energy of the strongest peak at which the search is likely to be in its last round
_WARM = 3.0  # temperature above which a fit is too rough for simpler explanations to be judged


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
    """Find the returns in and around the box of `grid`."""
    region = Region.around(spot, grid)
    fit = _empty_fit(region)
    surveyor, simplifier = Surveyor(fit.problem), Simplifier(find_lines)
    proposer = Proposer(Population.flat(region, calibrated), find_lines)
    curvature, judged = Curvature(fit), True

    for round_ in range(_ROUNDS):
        fit, noise = surveyor.survey(fit)
        curvature = curvature.renewed(fit)
        top = noise.energy.max()
        last = round_ == _ROUNDS - 1 or len(fit.returns) >= MAX_RETURNS
        temperature = 1.0 if last else temperature_for(top)

        if not judged and temperature < _WARM and not last:
            judged, before = True, fit
            fit, curvature = simplifier.simplified(fit, curvature, noise, proposer.population, temperature)
            if fit is not before:
                continue

        learned = (
            fit if last else with_learned_levels(fit, curvature, noise, max(top, _SETTLED), self_calibrate)
        )
        if learned.problem.frees_the_same(fit.problem):
            found = fitted_evidence(fit, curvature, noise)
            for thorough in (True,) if last or top < _QUIET else (False, True):
                offer = proposer.offer(fit, found, noise, simplifier.close_calls, temperature, thorough)
                selection = select(fit, curvature, noise, proposer.population, offer, temperature)
                settled = temperature == 1 and selection.improvement < _SETTLED
                if not settled:
                    break
            log.debug(
                "%d returns, top %.0f, %d offered, gain %.1f",
                len(fit.returns),
                top,
                len(offer.source),
                selection.improvement,
            )
            if settled or last:
                break
            kept, new = selection.best(fit)
            if temperature == 1:
                proposer.remember(new)
            learned = Fit(learned.problem, kept + new, learned.terms)

        else:
            log.debug(
                "%s %s",
                {
                    f.name: round(
                        float(
                            np.sqrt(
                                learned.problem.term_variance[fit.problem.gains.family == i][
                                    : f.orders.max()
                                ].sum()
                            )
                        ),
                        3,
                    )
                    for i, f in enumerate(fit.problem.gains.families)
                    if learned.problem.term_variance[fit.problem.gains.family == i].any()
                },
                np.sqrt(learned.problem.bend_variance),
            )
        fit, curvature = refine(learned, temperature, steps=15 if temperature < _WARM else 6)
        simplifier.close_calls, judged = [], temperature < _WARM
        if judged:
            fit, curvature = simplifier.simplified(fit, curvature, noise, proposer.population, temperature)
    return Solution(fit, curvature, noise, proposer, offer, selection, settled)


def _empty_fit(region: Region) -> Fit:
    response = Response(region.spot)
    gains, data = Gains(response), [stack.samples for stack in region.spot.stacks]
    unset = np.zeros(len(gains.family))
    problem = Problem(
        response, region, data, Whitener(response), gains, np.ones(response.channels), 1.0, unset
    )
    return Fit(problem, Returns.points(np.empty((0, 3)), response.channels), unset)
