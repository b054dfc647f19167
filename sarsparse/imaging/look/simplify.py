"""Simpler explanations of a fit: fewer returns for a pair or a column, a line for a row, or the reverse.

Wald's test misjudges returns that can stand in for each other, so these are settled by fitting both
explanations to their own neighbourhood and comparing Laplace's approximation of the evidence.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from sarsparse.imaging.look import lines
from sarsparse.imaging.look.candidates import weigh
from sarsparse.imaging.look.curvature import Curvature, cholesky
from sarsparse.imaging.look.descent import refine
from sarsparse.imaging.look.fit import Fit
from sarsparse.imaging.look.heights import HeightPattern
from sarsparse.imaging.look.population import DETECTABLE, SURE, Evidence, Population
from sarsparse.imaging.look.returns import Returns
from sarsparse.imaging.look.selection import fitted_evidence
from sarsparse.imaging.look.survey import NoiseMap

PAIR = 1.0  # cells: returns this near can stand in for each other
_NEIGHBOURHOOD = 1.4  # cells: returns this near are fitted again
_ROWS = (0.5, 2.2, 0.5), (0.12, 2.2, 0.12)  # cells: the largest gaps in u, v, w of a rough row and a neat one
_LONG_ROW = 5  # returns
_ALIKE = 0.8  # share of a row's power that must have one ratio between the channels
_MOST_POINTS = 4  # that a line is compared with
_UNMOVED = 0.15  # cells: a question is not asked again of returns that have moved less
_FIRM = -2.0  # ln odds of an alternative below which the answer is kept
_PASSES = 4
DEAREST = 30.0  # nats that the prior can charge for one return

Options = Callable[[Fit, Returns], list[Returns]]  # from the fit without some returns, and those returns


@dataclass(frozen=True)
class Alternative:
    """Another explanation of some fitted returns."""

    replaced: np.ndarray  # positions in the fit
    returns: Returns
    neighbours: np.ndarray  # positions in the fit of the returns that move with it
    moved: Returns
    log_odds: float  # over the present fit


class Simplifier:
    """Tries simpler explanations, and remembers the questions that had a clear answer."""

    def __init__(self, pattern: HeightPattern, find_lines: bool) -> None:
        self.pattern, self.find_lines = pattern, find_lines
        self.close_calls: list[Alternative] = []  # that lost narrowly to the last fit
        self._answered: dict[object, tuple[list[np.ndarray], list[list[Alternative]]]] = {}

    def simplified(
        self, fit: Fit, curvature: Curvature, noise: NoiseMap, population: Population
    ) -> tuple[Fit, Curvature]:
        """The fit after every simpler explanation that the evidence prefers."""
        for _ in range(_PASSES if len(fit.returns) else 0):
            odds = population.log_odds(fitted_evidence(fit, curvature, noise))
            gaps = _gaps(fit)
            distance, tried = np.sqrt(np.vecdot(gaps, gaps)), []
            for replaced, options in self._questions(fit, odds, noise, gaps, distance):
                near = distance[replaced].min(axis=0) < _NEIGHBOURHOOD
                near[replaced] = False
                tried += self._answer(fit, replaced, options, np.flatnonzero(near), noise, population)
            tried.sort(key=lambda alternative: -alternative.log_odds)
            if not tried or tried[0].log_odds <= 0:
                self.close_calls = tried
                break
            fit, curvature = refine(
                Fit(fit.problem, _adopted(fit.returns, tried), fit.terms), noise.peak, steps=4
            )
        return fit, curvature

    def _questions(
        self, fit: Fit, odds: np.ndarray, noise: NoiseMap, gaps: np.ndarray, distance: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Options]]:
        returns, region = fit.returns, fit.problem.region
        distance = distance + np.diag(np.full(len(returns), np.inf))
        nearest, gap = distance.argmin(axis=1), distance.min(axis=1)
        # A close pair that is a little off draws a faint third from further away.
        weak = np.flatnonzero((odds < 2 * SURE) & (gap < np.where(gap[nearest] < PAIR, _NEIGHBOURHOOD, PAIR)))
        for pair in sorted({tuple(sorted([index, nearest[index]])) for index in weak}):
            yield np.array(pair), _merged
        for column, fewer in self.pattern.fewer(returns).items():
            yield np.array(column), partial(_given, [fewer])
        for line in np.flatnonzero(returns.is_line & (returns.length < (_MOST_POINTS + 2) * region.cell[1])):
            yield np.array([line]), _split
        if self.find_lines:
            for row in _rows(returns, gaps):
                yield np.array(row), partial(_joined, noise)

    def _answer(
        self,
        fit: Fit,
        replaced: np.ndarray,
        options: Options,
        neighbours: np.ndarray,
        noise: NoiseMap,
        population: Population,
    ) -> list[Alternative]:
        """The options for `replaced` that are not ruled out."""
        places = fit.problem.region.in_cells(fit.returns.position[replaced])
        asked, answers = self._answered.setdefault((_kind(options), len(places)), ([], []))
        if asked:
            moves = cdist(np.concatenate(asked), places).min(axis=1).reshape(len(asked), -1).max(axis=1)
            if moves.min() < _UNMOVED:
                return [
                    Alternative(replaced, a.returns, replaced[:0], a.moved[:0], a.log_odds)
                    for a in answers[moves.argmin()]
                ]
        found = _tried(fit, replaced, options, neighbours, noise, population)
        if all(alternative.log_odds < _FIRM for alternative in found):
            asked.append(places)
            answers.append(found)
        return found


def _tried(
    fit: Fit,
    replaced: np.ndarray,
    options: Options,
    neighbours: np.ndarray,
    noise: NoiseMap,
    population: Population,
) -> list[Alternative]:
    old, near = fit.returns[replaced], fit.returns[neighbours]
    present, level, found = _isolated(fit, old + near), noise.at(old.position).mean(), []
    baseline = cache(lambda: _log_evidence(present, Curvature(present), population, level))
    for option in options(Fit(present.problem, near, fit.terms), old):
        # No saving in parameters makes up for a cost this much higher.
        goal = present.cost + level * (SURE + DEAREST * max(len(old) - len(option), 1))
        start = Fit(present.problem, option + near, fit.terms)
        other, curvature = refine(start, min(noise.peak + abs(start.cost - present.cost), 400), 10, goal, 2)
        if (
            other.cost < goal
            and (gain := _log_evidence(other, curvature, population, level) - baseline()) > -SURE
        ):
            new, moved = other.returns[: len(option)], other.returns[len(option) :]
            found.append(Alternative(replaced, new, neighbours, moved, gain))
    return found


def _rows(returns: Returns, gaps: np.ndarray) -> list[tuple[int, ...]]:
    """Chains that might be one line. Rough ones come also without their lines, which may be neighbours."""
    rough, neat = (np.all([gap < most for gap, most in zip(gaps.T, row, strict=False)], axis=0) for row in _ROWS)
    apart = [rough & np.outer(~returns.is_line, ~returns.is_line)] if returns.is_line.any() else []
    rows = set()
    for links in [rough, neat, *apart]:
        labels = connected_components(csr_array(links, dtype=float), connection="strong")[1]
        for label in np.flatnonzero(np.bincount(labels, 1 + returns.is_line) > 2):
            members = np.flatnonzero(labels == label)
            powers = np.linalg.svdvals(returns.amplitude[members]) ** 2
            if powers[0] > _ALIKE * powers.sum() or len(members) >= _LONG_ROW:
                rows.add(tuple(members.tolist()))
    return sorted(rows)


def _kind(options: Options) -> object:
    return getattr(options, "func", options)


def _gaps(fit: Fit) -> np.ndarray:
    """(return, return, dimension) in cells; in v, between the ends of lines."""
    returns = fit.returns
    gaps = abs(returns.position[:, None] - returns.position)
    gaps[..., 1] = np.maximum(gaps[..., 1] - (returns.length[:, None] + returns.length) / 2, 0)
    return fit.problem.region.in_cells(gaps)


def _given(options: list[Returns], without: Fit, replaced: Returns) -> list[Returns]:
    return options


def _merged(without: Fit, pair: Returns) -> list[Returns]:
    power = pair.power
    if pair.is_line.any():
        return [pair[[int(power.argmax())]]]
    shape = np.average(pair.shape, axis=0, weights=power + 1e-30)
    return [Returns(shape[None], pair.amplitude.sum(axis=0, keepdims=True))]


def _split(without: Fit, line: Returns) -> list[Returns]:
    cells = int(line.length[0] / without.problem.region.cell[1])
    counts = range(max(cells - 1, 1), np.clip(cells + 1, 2, _MOST_POINTS) + 1)
    return [lines.as_points(without, line, count) for count in counts]


def _joined(noise: NoiseMap, without: Fit, row: Returns) -> list[Returns]:
    """The row built anew from a line, and again with its points that stand out left in place."""
    bright = ~row.is_line & (row.power > 4 * np.median(row.power)) & (len(row) >= _LONG_ROW)
    options = _rebuilt(noise, without, row)
    if bright.any():
        kept = row[bright]
        rest = _rebuilt(noise, Fit(without.problem, without.returns + kept, without.terms), row[~bright])
        options += [option + kept for option in rest]
    return options


def _rebuilt(noise: NoiseMap, without: Fit, row: Returns) -> list[Returns]:
    """A line for the row, and then lines or points for what that leaves, the strongest first."""
    places = Returns.points(row.position, row.amplitude.shape[1])
    seed = row.power.argmax() if row.is_line.any() else np.argsort(row.position[:, 1])[len(row) // 2]
    # Long rows do not come about by chance, so a rough line is worth fitting to them.
    long = len(row) >= _LONG_ROW or row.is_line.any()
    if not len(line := lines.propose_lines(without, places[[seed]], faithful=0.4 if long else 0.75)):
        return []
    option = weigh(without, noise, line, steps=1).returns
    for _ in range(min(len(row) - 2, max(len(row) // 4, 2))):
        fit, _ = refine(Fit(without.problem, option + without.returns, without.terms), 1300, steps=4)
        left = weigh(fit, noise, places, steps=1)
        if left.energy.max() < 2 * DETECTABLE:
            break
        best = left[[int(left.energy.argmax())]]
        if long and len(line := lines.propose_lines(fit, best.returns, faithful=0.6)):
            best = max(best, weigh(fit, noise, line, steps=1), key=lambda found: found.energy[0])
        option = fit.returns[: len(option)] + best.returns
    return [option]


def _isolated(fit: Fit, returns: Returns) -> Fit:
    """The fit of some of its returns, with the others and the calibration held."""
    own = Fit(fit.problem, returns, fit.terms)
    data = [residual + model for residual, model in zip(fit.residual, own.model, strict=True)]
    local = own.under(data=data, term_variance=0 * fit.terms)
    local.whitened = fit.whitened
    return local


def _log_evidence(fit: Fit, curvature: Curvature, population: Population, level: float) -> float:
    """Each return's own penalty, the misfit, and the volume that their correlation adds."""
    returns = fit.returns
    owner, _ = np.nonzero(fit.free)
    found = Evidence(returns, returns.amplitude * np.sqrt(fit.problem.precision / level), curvature.norms)
    separate = cholesky(curvature.matrix * (owner[:, None] == owner))
    volume = np.log(separate.diagonal() / curvature.factor.diagonal()).sum()
    return float(population.penalty(found).sum() - fit.cost / level + volume)


def _adopted(returns: Returns, options: list[Alternative]) -> Returns:
    """`returns` with each better explanation that does not clash with a likelier one."""
    touched, added = np.zeros(len(returns), bool), returns[:0]
    for option in options:
        members = np.append(option.replaced, option.neighbours)
        if option.log_odds > 0 and not touched[members].any():
            touched[members] = True
            added += option.returns + option.moved
    return returns[~touched] + added
