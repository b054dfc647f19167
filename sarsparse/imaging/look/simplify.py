"""Simpler explanations of a fit: one return for a close pair, and points for a short line.

Wald's test misjudges returns that can stand in for each other, so these are settled by fitting both
explanations to their own neighbourhood and comparing Laplace's approximation of the evidence.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from sarsparse.imaging.look import lines
from sarsparse.imaging.look.fit import Curvature, Fit, refine
from sarsparse.imaging.look.population import Evidence, Population
from sarsparse.imaging.look.returns import SHAPES, Returns
from sarsparse.imaging.look.screen import NoiseMap

SURE = 12.0  # ln odds beyond which a return is not doubted
_PAIR = 1.0  # cells: returns this near can stand in for each other
_NEIGHBOURHOOD = 1.6  # cells: returns this near are fitted again
_MOST_POINTS = 4  # that a line is compared with


@dataclass(frozen=True)
class Alternative:
    """Another explanation of some fitted returns."""

    replaced: np.ndarray  # positions in the fit
    returns: Returns
    neighbours: np.ndarray  # positions in the fit of the returns that move with it
    moved: Returns
    log_odds: float  # over the present fit


def alternatives(fit: Fit, found: Evidence, noise: NoiseMap, population: Population) -> list[Alternative]:
    """The simpler explanations that are not ruled out, likeliest first."""
    returns, region = fit.returns, fit.problem.region
    places = region.in_cells(returns.position)
    distance = cdist(places, places) + np.diag(np.full(len(places), np.inf))
    odds = population.log_odds(found)

    swaps: dict[tuple[int, ...], list[Returns]] = {}
    for weak in np.flatnonzero((odds < 2 * SURE) & (distance.min(axis=1, initial=np.inf) < _PAIR)):
        pair = sorted([weak, distance[weak].argmin()])
        swaps[tuple(pair)] = [_merged(returns[pair])]
    for line in np.flatnonzero(returns.is_line):
        cells = returns.length[line] / region.cell[1]
        counts = range(max(int(cells) - 1, 1), min(int(cells) + 1, _MOST_POINTS) + 1)
        swaps[line,] = [lines.as_points(fit, returns[[line]], count) for count in counts]

    tried = []
    for indices, options in swaps.items():
        replaced = np.array(indices)
        near = (
            distance[replaced].min(axis=0)
            < _NEIGHBOURHOOD + returns.length[replaced].max() / region.cell[1] / 2
        )
        neighbours = np.setdiff1d(np.flatnonzero(near), replaced)
        if options:
            present = _isolated(fit, returns[replaced] + returns[neighbours])
            level = noise.at(returns.position[replaced]).mean()
            baseline = _log_evidence(*refine(present, 0.1), population, level)
        for option in options:
            other, curvature = refine(Fit(present.problem, option + returns[neighbours], fit.terms), 0.1)
            gain = _log_evidence(other, curvature, population, level) - baseline
            new, moved = other.returns[: len(option)], other.returns[len(option) :]
            tried.append(Alternative(replaced, new, neighbours, moved, gain))
    return sorted((a for a in tried if a.log_odds > -SURE), key=lambda a: -a.log_odds)


def _merged(pair: Returns) -> Returns:
    power = (abs(pair.amplitude) ** 2).sum(axis=1)
    if pair.is_line.any():
        return pair[[power.argmax()]]
    shape = np.average(pair.shape, axis=0, weights=power + 1e-30)
    return Returns(shape[None], pair.amplitude.sum(axis=0, keepdims=True))


def _isolated(fit: Fit, returns: Returns) -> Fit:
    """The fit of some of its returns, with the others and the calibration held."""
    own = Fit(fit.problem, returns, fit.terms).model
    data = [residual + model for residual, model in zip(fit.residual, own, strict=True)]
    return Fit(replace(fit.problem, data=data, term_variance=0 * fit.terms), returns, fit.terms)


def _log_evidence(fit: Fit, curvature: Curvature, population: Population, level: float) -> float:
    """Each return's own penalty, the misfit, and the volume that their correlation adds."""
    returns = fit.returns
    owner, parameter = np.nonzero(fit.free)
    norm = curvature.matrix.diagonal()[parameter == SHAPES] / (2 * fit.problem.precision[0])
    found = Evidence(returns, returns.amplitude * np.sqrt(fit.problem.precision / level), norm)
    separate = np.linalg.slogdet(curvature.matrix * (owner[:, None] == owner))[1]
    volume = separate / 2 - np.log(curvature.factor.diagonal()).sum()
    return float(population.penalty(found).sum() - fit.cost / level + volume)


def adopt(returns: Returns, options: list[Alternative]) -> Returns | None:
    """`returns` with each better explanation that does not clash with a likelier one, or None if none is."""
    touched, added = np.zeros(len(returns), bool), returns[:0]
    for option in options:
        members = np.append(option.replaced, option.neighbours)
        if option.log_odds > 0 and not touched[members].any():
            touched[members] = True
            added += option.returns + option.moved
    return returns[~touched] + added if touched.any() else None
