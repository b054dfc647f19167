"""Minimising the cost of a fit: damped Gauss–Newton steps, corrected by L-BFGS."""

import numpy as np

from sarsparse.inference import tuning
from sarsparse.inference.hessian import Hessian
from sarsparse.inference.noise import temperature_for
from sarsparse.model.likelihood import Fit

_MOST_STEPS = 10  # or half as many while strong scatterers are still missing
_MOST_RETRIES = 4  # of a step that raises the cost
_GAIN_STEP = 2.0  # nepers or radians: the most that a term of the gains moves at once


def optimise(fit: Fit, peak: float, goal: float = np.inf) -> tuple[Fit, Hessian]:
    """Descend until a step promises little, or the cost cannot reach `goal`.

    `peak` is the energy of the strongest thing left in the residual, which sets what is little. The Hessian
    is approximate, so it serves as the first guess of L-BFGS, and is renewed only when many scatterers have
    moved far.
    """
    stepper = _Stepper(Hessian(fit), peak)
    tolerance = temperature_for(peak) * tuning.SLACK * (10 + len(fit.scatterers))
    for _ in range(_MOST_STEPS if peak <= tuning.WINDOW else _MOST_STEPS // 2):
        step = stepper.step(fit.descent)
        slope = step @ fit.descent
        if slope / 2 < tolerance or fit.cost - 2 * slope > goal or not (lower := _lower(fit, step)):
            break
        if np.mean(_changes(stepper.hessian.fit, lower) > tuning.UNMOVED) > 0.1:
            stepper = _Stepper(Hessian(lower), peak)
        else:
            stepper.learn(lower.parameters - fit.parameters, fit.descent - lower.descent)
        fit = lower
    is_stale = (_changes(stepper.hessian.fit, fit) > tuning.UNMOVED).any()
    return fit, Hessian(fit) if is_stale else stepper.hessian


class _Stepper:
    """The inverse of the cost's Hessian, as far as it is known.

    Gauss–Newton leaves out a term that is, for each scatterer, about the residual's amplitude over its own.
    That share of the diagonal is put back. Without it a few close pairs, racing toward huge opposed
    amplitudes, would shorten every step tenfold.
    """

    def __init__(self, hessian: Hessian, peak: float) -> None:
        self.hessian, fit = hessian, hessian.fit
        energy = abs(fit.scatterers.amplitude) ** 2 @ fit.problem.precision
        shares = tuning.CAUTION * np.sqrt(peak / np.maximum(energy, 1))[fit.owner]
        self._solve = hessian.solver(np.concatenate([shares, 0 * fit.active]))
        self._history: list[tuple[np.ndarray, np.ndarray, float]] = []

    def learn(self, moved: np.ndarray, turned: np.ndarray) -> None:
        """Note that the slope changed by `turned` over a move."""
        if (product := moved @ turned) > 0:
            self._history.append((moved, turned, product))

    def step(self, descent: np.ndarray) -> np.ndarray:
        """The inverse times `descent`, by the two loops of L-BFGS."""
        shares = []
        for moved, turned, product in reversed(self._history):
            shares.append(moved @ descent / product)
            descent = descent - shares[-1] * turned
        step = self._solve(descent)
        for moved, turned, product in self._history:
            step += (shares.pop() - turned @ step / product) * moved
        return step


def _lower(fit: Fit, step: np.ndarray) -> Fit | None:
    """The fit after `step`, shortened until it lowers the cost."""
    step = step / abs(step[len(step) - len(fit.active) :] / _GAIN_STEP).max(initial=1)
    for _ in range(_MOST_RETRIES):
        trial, slope = fit.stepped(step), step @ fit.descent
        if trial.cost < fit.cost:
            return trial
        step = step * np.clip(slope / (2 * (trial.cost - fit.cost + slope)), 0.1, 0.5)
    return None


def _changes(before: Fit, after: Fit) -> np.ndarray:
    """(scatterer,) how far each has moved: in cells, or as a fraction of twice its amplitude."""
    old, new = before.scatterers, after.scatterers
    moved = abs(after.problem.region.in_cells(new.position - old.position)).max(axis=1)
    grown = (abs(new.amplitude - old.amplitude) ** 2).sum(axis=1) / new.power
    return np.maximum(moved, np.sqrt(grown) / 2)
