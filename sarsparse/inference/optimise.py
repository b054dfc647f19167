"""Refining a fit: damped Gauss–Newton steps, corrected by L-BFGS."""

import numpy as np

from sarsparse.inference.hessian import Curvature
from sarsparse.inference.residual import temperature_for
from sarsparse.model.likelihood import Fit

_SLACK = (0.02, 0.1)  # nats a return that a fit may leave ungained, and a rough one
_RETRIES = 4
_GAIN_STEP = 2.0  # nepers or radians: the most that a calibration term moves at once
_STALE = 0.2  # change in the returns, as `_changes` measures it, that calls for a new normal matrix
_CAUTION = 0.07  # residual that a return is taken to lie in, over the amplitude of the strongest peak


def refine(
    fit: Fit, peak: float, steps: int, goal: float = np.inf, rough: bool = False
) -> tuple[Fit, Curvature]:
    """Descend until a step promises little, or the cost cannot reach `goal`.

    `peak` is the energy of the strongest thing left in the residual, which sets what is little. A `rough`
    fit is one that will be refined again.
    The normal matrix is approximate, so it serves as the first guess of L-BFGS, and is renewed only when
    many returns have moved far.
    """
    stepper = _Stepper(Curvature(fit), peak)
    tolerance = temperature_for(peak) * (0.3 + _SLACK[rough] * len(fit.returns))
    for _ in range(steps):
        step = stepper.step(fit.descent)
        slope = step @ fit.descent
        if slope / 2 < tolerance or fit.cost - 2 * slope > goal or not (lower := _lower(fit, step)):
            break
        if np.mean(_changes(stepper.curvature.fit, lower) > _STALE) > 0.1:
            stepper = _Stepper(Curvature(lower), peak)
        else:
            stepper.learn(lower.parameters - fit.parameters, fit.descent - lower.descent)
        fit = lower
    return fit, Curvature(fit) if (_changes(stepper.curvature.fit, fit) > _STALE).any() else stepper.curvature


class _Stepper:
    """The inverse of the cost's curvature, as far as it is known.

    Gauss–Newton leaves out a term that is, for each return, about the residual's amplitude over its own.
    That share of the diagonal is put back. Without it a few close pairs, racing toward huge opposed
    amplitudes, would shorten every step tenfold.
    """

    def __init__(self, curvature: Curvature, peak: float) -> None:
        self.curvature, fit = curvature, curvature.fit
        energy = abs(fit.returns.amplitude) ** 2 @ fit.problem.precision
        shares = _CAUTION * np.sqrt(peak / np.maximum(energy, 1))[fit.owner]
        self._solve = curvature.solver(np.concatenate([shares, 0 * fit.active]))
        self._history: list[tuple[np.ndarray, np.ndarray, float]] = []

    def learn(self, moved: np.ndarray, bent: np.ndarray) -> None:
        """Note that the slope changed by `bent` over a move."""
        if (product := moved @ bent) > 0:
            self._history.append((moved, bent, product))

    def step(self, descent: np.ndarray) -> np.ndarray:
        """The inverse times `descent`, by the two loops of L-BFGS."""
        shares = []
        for moved, bent, product in reversed(self._history):
            shares.append(moved @ descent / product)
            descent = descent - shares[-1] * bent
        step = self._solve(descent)
        for moved, bent, product in self._history:
            step += (shares.pop() - bent @ step / product) * moved
        return step


def _lower(fit: Fit, step: np.ndarray) -> Fit | None:
    """The fit after `step`, shortened until it lowers the cost."""
    step = step / abs(step[len(step) - len(fit.active) :] / _GAIN_STEP).max(initial=1)
    for _ in range(_RETRIES):
        trial, slope = fit.stepped(step), step @ fit.descent
        if trial.cost < fit.cost:
            return trial
        step = step * np.clip(slope / (2 * (trial.cost - fit.cost + slope)), 0.1, 0.5)
    return None


def _changes(before: Fit, after: Fit) -> np.ndarray:
    """(return,) how far each has moved: in cells, or as a fraction of twice its amplitude."""
    old, new = before.returns, after.returns
    moved = abs(after.problem.region.in_cells(new.position - old.position)).max(axis=1)
    grown = (abs(new.amplitude - old.amplitude) ** 2).sum(axis=1) / new.power
    return np.maximum(moved, np.sqrt(grown) / 2)
