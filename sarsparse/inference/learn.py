"""Learning the prior variances of the calibration's families and of the scatterers' slope and curve.

Each parameter gives a measurement z with a known precision. A family's level and its decay with order
maximise Σ ln N(z; 0, variance + 1 / precision), and the family is left out unless that beats `hurdle`.
"""

from dataclasses import replace

import numpy as np

from sarsparse.inference import tuning
from sarsparse.inference.hessian import Hessian
from sarsparse.inference.noise import NoiseMap
from sarsparse.inference.state import State
from sarsparse.model.likelihood import Fit
from sarsparse.model.scatterers.table import FADING, SLOPE

_FRACTIONS = 0.7 ** np.arange(20)  # of the largest plausible level
_DECAYS = np.array([0, 1, 2, 3])  # variance falls as order to this power
_LARGEST_FADING = (0.5, 0.3)  # rms slope and curve
_FADING_POWER = np.array([1 / 3, 4 / 45])  # mean squares of t and of t² − ⅓
_LEAST_SLOPE = 0.01  # rms. Slopes are always fitted: left out, they are taken for pairs that must be undone
_DIAGONALS = 3 * np.array([[[1, 1, 0]], [[1, -1, 0]], [[-1, 1, 0]], [[-1, -1, 0]]])  # steps of the lattice


def _variances(
    score: np.ndarray, precision: np.ndarray, orders: np.ndarray, largest: float, hurdle: float
) -> np.ndarray:
    """Best prior variances for measurements z = score / precision; zeros if the evidence is too weak."""
    # Each measurement's own best variance bounds the evidence, and most families stop there.
    squares = np.maximum(score**2 / np.maximum(precision, 1e-30), 1)
    if (squares - 1 - np.log(squares)).sum() / 2 <= hurdle:
        return np.zeros(len(score))
    shapes = orders ** -_DECAYS[:, None].astype(float)
    shapes /= shapes[:, : orders.max()].sum(axis=1, keepdims=True)
    options = ((largest * _FRACTIONS[:, None, None]) ** 2 * shapes).reshape(-1, len(orders))
    ratio = options * precision
    evidence = (score**2 * options / (1 + ratio) - np.log1p(ratio)).sum(axis=1) / 2
    return options[evidence.argmax()] * (evidence.max() > hurdle)


def _measured(value: np.ndarray, variance: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The score and precision that the data alone gives, from a posterior and its prior."""
    return value / variance, np.maximum(1 / variance - 1 / prior, 0)


def with_learned_variances(state: State, self_calibrate: bool) -> Fit:
    """The fit under new prior variances. What these hold at zero is set to zero."""
    fit, hessian, noise = state.fit, state.hessian, state.noise
    # A family must explain more than one new scatterer could, until the radar has shown itself imperfect.
    hurdle = max(noise.peak / (tuning.SUSPECT if fit.terms.any() else 1), tuning.SURE)
    if not len(fit.scatterers):
        return fit
    terms = _term_variances(fit, hessian, noise, hurdle) if self_calibrate else fit.problem.term_variance
    fading = _fading_variances(fit, hessian, noise, hurdle)
    learned = fit.under(term_variance=terms, fading_variance=fading)
    if learned.problem.frees_the_same(fit.problem):
        return learned
    shape = fit.scatterers.shape.copy()
    shape[:, FADING] *= fading > 0
    return Fit(learned.problem, replace(fit.scatterers, shape=shape), fit.terms * (terms > 0))


def _term_variances(fit: Fit, hessian: Hessian, noise: NoiseMap, hurdle: float) -> np.ndarray:
    """(term,) zero for the families that are left out."""
    problem, gains, active = fit.problem, fit.problem.gains, fit.active
    score = gains.gradient(fit.model, fit.whitened, problem.precision)
    precision = gains.information(fit.model, problem.precision)
    score[active], precision[active] = _measured(
        fit.terms[active], hessian.term_variance, problem.term_variance[active]
    )
    # Scatterers not yet fitted act as noise. They show off the axes, where errors of gain put no sidelobes.
    aside = noise.energy[tuple(noise.lattice.nearest(fit.scatterers.position, _DIAGONALS))]
    crowd = max(np.median(aside) / len(problem.precision), 1)
    variances = np.zeros(len(score))
    for index, family in enumerate(gains.families):
        own = gains.family == index
        bar = tuning.KEEP if problem.term_variance[own].any() else max(hurdle / crowd, tuning.SURE)
        variances[own] = _variances(
            score[own] / crowd, precision[own] / crowd, family.orders, family.largest, bar
        )
    return variances


def _fading_variances(fit: Fit, hessian: Hessian, noise: NoiseMap, hurdle: float) -> np.ndarray:
    """(2,) of slope and of curve."""
    problem, scatterers = fit.problem, fit.scatterers
    energy = hessian.norms * (abs(scatterers.amplitude) ** 2 @ problem.precision)
    # Neighbours that are not yet fitted act as noise.
    nearby = noise.lattice.around(noise.energy, scatterers.position, 3 if problem.region.plane is None else 7)
    crowd = np.maximum(nearby / len(problem.precision), 1) * noise.at(scatterers.position)

    def learned(index: int) -> float:
        column = SLOPE + index
        if prior := problem.fading_variance[index]:
            bar = tuning.KEEP
            score, precision = _measured(
                scatterers.shape[:, column], hessian.covariance[:, column, column], prior
            )
        else:
            bar = max(tuning.SURE, hurdle / np.median(crowd))
            score, precision = fit.slopes[:, column], 2 * energy * _FADING_POWER[index]
        orders = np.ones(len(scatterers), int)
        return _variances(score / crowd, precision / crowd, orders, _LARGEST_FADING[index], bar)[0]

    # Until the strong scatterers are all in, slopes would only learn to stand in for the missing ones.
    hot = noise.temperature > 1
    return np.array([problem.fading_variance[0] if hot else max(learned(0), _LEAST_SLOPE**2), learned(1)])
