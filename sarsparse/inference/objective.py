"""Adopting simpler explanations of a fit.

Wald's test misjudges returns that can stand in for each other, so these are settled by fitting both
explanations to their own neighbourhood and comparing Laplace's approximation of the evidence.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial.distance import cdist

from sarsparse.inference.hessian import Curvature
from sarsparse.inference.moves.heights import HeightPattern
from sarsparse.inference.moves.replacements import Question, questions
from sarsparse.inference.optimise import refine
from sarsparse.inference.rank import fitted_evidence
from sarsparse.inference.residual import HOT, NoiseMap
from sarsparse.model.likelihood import Fit
from sarsparse.model.prior import SURE, Evidence, Population
from sarsparse.model.scatterers.table import Returns

_UNMOVED = 0.15  # cells: a question is not asked again of returns that have moved less
_FIRM = -2.0  # ln odds of an alternative below which the answer is kept
_SWEEPS = 4  # through all the questions, at most
DEAREST = 30.0  # nats that the prior can charge for one return


@dataclass(frozen=True)
class Alternative:
    """Another explanation of some fitted returns."""

    replaced: np.ndarray  # positions in the fit
    returns: Returns
    neighbours: np.ndarray  # positions in the fit of the returns that move with it
    moved: Returns  # where those go
    log_odds: float  # over the present fit


class Simplifier:
    """Tries simpler explanations, and remembers the questions that had a clear answer."""

    def __init__(self, pattern: HeightPattern, find_lines: bool) -> None:
        self.pattern, self.find_lines = pattern, find_lines
        self.close_calls: list[Alternative] = []  # that lost narrowly to the last fit
        # By kind and size of question: where its returns were, in cells, and the options not ruled out.
        nowhere = np.empty((0, pattern.region.dimensions))
        self._places: dict[tuple[str, int], np.ndarray] = defaultdict(lambda: nowhere)
        self._answers: dict[tuple[str, int], list[list[Alternative]]] = defaultdict(list)

    def simplified(
        self, fit: Fit, curvature: Curvature, noise: NoiseMap, population: Population
    ) -> tuple[Fit, Curvature]:
        """The fit after every simpler explanation that the evidence prefers."""
        for _ in range(_SWEEPS if len(fit.returns) else 0):
            odds = population.log_odds(fitted_evidence(fit, curvature, noise))
            asked = questions(fit, odds, noise, self.pattern, self.find_lines)
            tried = [found for question in asked for found in self._answer(question, noise, population)]
            tried.sort(key=lambda alternative: -alternative.log_odds)
            if not tried or tried[0].log_odds <= 0:
                self.close_calls = tried
                break
            simpler = Fit(fit.problem, _adopted(fit.returns, tried), fit.terms)
            fit, curvature = refine(simpler, noise.peak, steps=4)
        return fit, curvature

    def _answer(self, question: Question, noise: NoiseMap, population: Population) -> list[Alternative]:
        """The options that are not ruled out."""
        replaced, places = question.replaced, self.pattern.region.in_cells(question.old.position)
        key = question.kind, len(places)
        moves = cdist(self._places[key], places).min(axis=1).reshape(-1, len(places)).max(axis=1)
        if moves.min(initial=np.inf) < _UNMOVED:
            answer = self._answers[key][moves.argmin()]
            return [Alternative(replaced, a.returns, replaced[:0], a.moved[:0], a.log_odds) for a in answer]
        answer = _tried(question, noise, population)
        if all(alternative.log_odds < _FIRM for alternative in answer):
            self._places[key] = np.concatenate([self._places[key], places])
            self._answers[key].append(answer)
        return answer


def _tried(question: Question, noise: NoiseMap, population: Population) -> list[Alternative]:
    """Fit each option of `question`, and keep those that the evidence does not rule out."""
    level, found = noise.at(question.old.position).mean(), []
    baseline = cache(lambda: _log_evidence(question.present, Curvature(question.present), population, level))
    for option in question.options(question):
        start, cost = question.instead(option), question.present.cost
        # No saving in parameters makes up for a cost this much higher.
        goal = cost + level * (SURE + DEAREST * max(len(question.old) - len(option), 1))
        other, curvature = refine(start, min(noise.peak + abs(start.cost - cost), HOT), 10, goal)
        if other.cost >= goal:
            continue
        if (gain := _log_evidence(other, curvature, population, level) - baseline()) > -SURE:
            new, moved = other.returns[: len(option)], other.returns[len(option) :]
            found.append(Alternative(question.replaced, new, question.neighbours, moved, gain))
    return found


def _log_evidence(fit: Fit, curvature: Curvature, population: Population, level: float) -> float:
    """Each return's own penalty, the misfit, and the volume that their correlation adds."""
    returns = fit.returns
    found = Evidence(returns, returns.amplitude * np.sqrt(fit.problem.precision / level), curvature.norms)
    return float(population.penalty(found).sum() - fit.cost / level + curvature.shared_volume())


def _adopted(returns: Returns, options: list[Alternative]) -> Returns:
    """`returns` with each better explanation that does not clash with a likelier one."""
    touched, added = np.zeros(len(returns), bool), returns[:0]
    for option in options:
        members = np.append(option.replaced, option.neighbours)
        if option.log_odds > 0 and not touched[members].any():
            touched[members] = True
            added += option.returns + option.moved
    return returns[~touched] + added
