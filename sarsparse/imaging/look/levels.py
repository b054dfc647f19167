"""Learning the prior variances of the calibration's families and of the returns' slope and curve.

Each parameter gives a measurement z with a known precision. A family's level and its decay with order
maximise Σ ln N(z; 0, variance + 1 / precision), and the family is left out unless that beats `hurdle`.
"""

import numpy as np

from sarsparse.imaging.look.fit import Curvature, Fit
from sarsparse.imaging.look.returns import CURVE, SHAPES, SLOPE

_FRACTIONS = 0.7 ** np.arange(20)  # of the largest plausible level
_DECAYS = np.array([0, 1, 2, 3])  # variance falls as order to this power
_LARGEST_BENDS = (0.5, 0.3)  # rms slope and curve
_BEND_POWER = np.array([1 / 3, 4 / 45])  # mean squares of t and of t² − ⅓
_KEEP = 3.0  # nats of evidence that keep a family in once it is


def _variances(
    score: np.ndarray, precision: np.ndarray, orders: np.ndarray, largest: float, hurdle: float
) -> np.ndarray:
    """Best prior variances for measurements z = score / precision; zeros if the evidence is too weak."""
    shapes = orders ** -_DECAYS[:, None].astype(float)
    shapes /= shapes[:, : orders.max()].sum(axis=1, keepdims=True)
    options = ((largest * _FRACTIONS[:, None, None]) ** 2 * shapes).reshape(-1, len(orders))
    ratio = options * precision
    evidence = (score**2 * options / (1 + ratio) - np.log1p(ratio)).sum(axis=1) / 2
    return options[evidence.argmax()] * (evidence.max() > hurdle)


def _measured(value: np.ndarray, variance: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The score and precision that the data alone gives, from a posterior and its prior."""
    return value / variance, np.maximum(1 / variance - 1 / prior, 0)


def learn_levels(fit: Fit, curvature: Curvature, hurdle: float) -> tuple[np.ndarray, np.ndarray]:
    """New prior variances of the calibration terms, and of slope and curve."""
    problem, gains = fit.problem, fit.problem.gains
    by_returns, score = fit.scores
    score, precision = score.copy(), gains.information(fit.model, problem.precision)
    active = fit.active
    score[active], precision[active] = _measured(
        fit.terms[active], curvature.term_variance, problem.term_variance[active]
    )
    terms = np.zeros(len(score))
    for index, family in enumerate(gains.families):
        own = gains.family == index
        bar = _KEEP if problem.term_variance[own].any() else hurdle
        terms[own] = _variances(score[own], precision[own], family.orders, family.largest, bar)

    bends = np.zeros(2)
    owner, parameter = np.nonzero(fit.free)
    norms = curvature.matrix.diagonal()[: len(owner)][parameter == SHAPES] / problem.precision[0]
    energy = norms * (abs(fit.returns.amplitude) ** 2 @ problem.precision)
    for index, column in enumerate((SLOPE, CURVE)):
        prior = problem.bend_variance[index]
        if prior:
            seen = _measured(
                fit.returns.shape[:, column], curvature.return_covariance[:, column, column], prior
            )
        else:
            seen = by_returns[:, column], energy * _BEND_POWER[index]
        orders = np.ones(len(energy), int)
        bends[index] = _variances(*seen, orders, _LARGEST_BENDS[index], _KEEP if prior else hurdle)[0]
    return terms, bends
