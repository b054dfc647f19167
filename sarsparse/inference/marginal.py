"""What FBMP needs to know of its columns: their Gram matrix, and their correlations with the residual.

Scatterers beyond doubt and the calibration are integrated out, each free to move, so a column earns nothing
for energy that a small change in them would explain as well.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, lapack

from sarsparse.inference import tuning
from sarsparse.inference.hessian import Hessian
from sarsparse.inference.tile import Jacobian
from sarsparse.model.likelihood import Fit
from sarsparse.model.scatterers.table import SHAPES, Scatterers

_NUDGE = 0.05  # cells: the finite difference that stands for such a move
_ROUNDING = 3e-6  # of a Gram matrix in single precision, over its diagonal


class Statistics(NamedTuple):
    gram: np.ndarray  # (channel, column, column)
    residual: np.ndarray  # (channel, column) correlation with the fit's residual, over the noise


def statistics(
    fit: Fit, hessian: Hessian, columns: Scatterers, doubtful: np.ndarray, rivals: np.ndarray
) -> tuple[Statistics, Statistics]:
    """Those of the plain columns, and of what the fit cannot absorb of them.

    Args:
        columns: the fit's scatterers that are marked `doubtful`, and then candidates.
        rivals: positions of the columns that would take the place of a doubtful scatterer.
    """
    problem, opened, count = fit.problem, doubtful.sum(), len(columns)
    amplitude = (columns.amplitude * np.sqrt(problem.precision)).T
    bright = ((abs(amplitude[:, :opened]) ** 2).sum(axis=0) > 2 * tuning.BRIGHT) & (len(rivals) > 0)
    movers, axes = np.outer(bright, problem.region.cell).nonzero()
    nudges = _NUDGE * problem.region.cell[axes, None] * np.eye(3)[axes]
    columns += columns[movers].moved_to(columns.position[movers] + nudges)

    free = np.zeros(columns.table.shape, bool)
    free[:, SHAPES:] = True
    jacobian = Jacobian.of(problem, columns, free)
    gram = problem.products(jacobian.half_whitened)
    residual = (fit.correlate(columns)[..., 0] * np.sqrt(problem.precision)).T
    # The step that the fit has still to take is only right under the priors that the Hessian was made with.
    priors = hessian.fit.problem
    descent = fit.under(term_variance=priors.term_variance, fading_variance=priors.fading_variance).descent
    absorbed, pending = hessian.absorbed(columns, jacobian, doubtful, descent)
    conditional = Statistics(gram - absorbed, residual - pending)
    if len(movers):
        conditional = _given_way(conditional, amplitude, opened, movers, rivals)
    plain = Statistics(gram[:, :count, :count], residual[:, :count])
    return plain, Statistics(_semidefinite(conditional.gram, plain.gram), conditional.residual)


def _given_way(
    nudged: Statistics, amplitude: np.ndarray, opened: int, movers: np.ndarray, rivals: np.ndarray
) -> Statistics:
    """Fold into each rival's column the moves with which the doubtful scatterers would best make room for it.

    The fit has settled round its own scatterers, so a rival that must take their positions as they are loses
    even where it is right. To first order its column becomes r + Σ_m δ_m a_m s_m / a_r, where s_m is a
    mover's nudged column less its own, a are amplitudes, and the real δ leave the least energy.

    Args:
        nudged: of the columns, the first `opened` of them doubtful, and then a nudged copy of each mover.
        amplitude: (channel, column) over the noise.
    """
    (gram, residual), count, weights = nudged, amplitude.shape[1], amplitude[:, movers]
    rows = weights.conj()[..., None] * (gram[:, count:] - gram[:, movers])
    among, against = (rows[..., count:] - rows[..., movers]) * weights[:, None], rows[..., :count]
    pulls = weights.conj() * (residual[:, count:] - residual[:, movers])

    # The doubtful scatterers' amplitudes are free as well.
    fitted = against[..., :opened].conj().mT
    followed = np.linalg.solve(gram[:, :opened, :opened] + 1e-4 * np.eye(opened), fitted).conj().mT
    normal = (among - followed @ fitted).real.sum(axis=0) + tuning.STIFFNESS * np.eye(len(movers))
    own = amplitude[:, None, rivals]
    clashes = ((against[..., rivals] - followed @ gram[:, :opened, rivals]) * own).real.sum(axis=0)
    shares = -np.linalg.solve(normal, clashes) * own.conj() / (abs(own) ** 2 + 1)  # (channel, mover, rival)

    gram, residual = gram[:, :count, :count].copy(), residual[:, :count].copy()
    gram[..., rivals] += against.conj().mT @ shares
    against[..., rivals] += among @ shares
    gram[:, rivals] += shares.conj().mT @ against
    residual[:, rivals] += np.matvec(shares.conj().mT, pulls)
    return Statistics(gram, residual)


def _semidefinite(gram: np.ndarray, plain: np.ndarray) -> np.ndarray:
    """Mend what rounding and tiles leave of a Gram matrix. A row's error grows with its diagonal."""
    own, whole = (matrix.diagonal(axis1=1, axis2=2).real for matrix in (gram, plain))
    squares = np.maximum(own, 1e-6 * whole + 1e-30)[..., None]
    gram = (gram * squares.mT + gram.conj().mT * squares) / (squares + squares.mT)
    gram += _ROUNDING * squares * np.eye(gram.shape[1])
    scale = np.sqrt(squares * squares.mT)
    for channel, shape in enumerate(gram / scale):
        if lapack.zpotrf(shape)[1]:
            values, vectors = eigh(shape, subset_by_value=(-np.inf, 0))
            gram[channel] -= (vectors * values) @ vectors.conj().T * scale[channel]
    return gram
