"""Amplitudes with their precisions, one scatterer at a time. They are cheap, and judge no change."""

import numpy as np

from sarsparse.inference import tuning
from sarsparse.inference.hessian import Hessian
from sarsparse.inference.noise import NoiseMap
from sarsparse.model.likelihood import Fit
from sarsparse.model.prior import Estimates
from sarsparse.model.scatterers.table import SHAPES, Scatterers


def fitted_estimates(fit: Fit, hessian: Hessian, noise: NoiseMap) -> Estimates:
    """Of each fitted scatterer, with all the others free to take its place (Wald's test)."""
    scatterers = fit.scatterers
    parts = scatterers.table[:, SHAPES:]
    information = np.linalg.solve(hessian.covariance[:, SHAPES:, SHAPES:], parts[..., None])[..., 0]
    amplitude = scatterers.amplitude * np.sqrt(fit.problem.precision)
    norm = np.vecdot(parts, information) / 2 / np.maximum((abs(amplitude) ** 2).sum(axis=1), 1e-30)
    over_noise = amplitude / np.sqrt(noise.at(scatterers.position))[:, None]
    return Estimates(scatterers, over_noise, np.maximum(norm, 1e-9))


def estimate(
    fit: Fit, noise: NoiseMap, candidates: Scatterers, replaced: Scatterers | None = None, steps: int = 0
) -> Estimates:
    """Of each candidate against the residual of `fit`, after `steps` of Newton's method on its position.

    Candidate k sees the residual with the echo of `replaced[k]` put back into it.
    """
    region = fit.problem.region
    for _ in range(steps):
        sums, norms = _correlations(fit, candidates, replaced)
        power = (abs(sums[..., 0]) ** 2).sum(axis=1, keepdims=True)
        climb = (sums[..., :1].conj() * sums[..., 1:]).real.sum(axis=1) / power - norms[:, 1:] / norms[:, :1]
        climb[candidates.extent > 0, 1] = 0
        cells = 3 / np.pi**2 * climb[:, : region.dimensions] * region.cell  # by the curvature of a sinc
        move = np.zeros((len(candidates), 3))
        move[:, : region.dimensions] = region.cell * np.clip(cells, -tuning.STRIDE, tuning.STRIDE)
        candidates = candidates.moved_to(region.confine(candidates.position + move))
    sums, norms = _correlations(fit, candidates, replaced)
    norm = np.maximum(norms[:, 0], 1e-6)
    amplitude = sums[..., 0] / norm[:, None]
    found = candidates.with_amplitude(amplitude / np.sqrt(fit.problem.precision))
    return Estimates(found, amplitude / np.sqrt(noise.at(candidates.position))[:, None], norm)


def _correlations(
    fit: Fit, candidates: Scatterers, replaced: Scatterers | None
) -> tuple[np.ndarray, np.ndarray]:
    """(candidate, channel, 4) correlations over the noise, and (candidate, 4) products with W · its own echo.

    The four are those of each unit echo and of its derivatives by u, v and w.
    """
    problem = fit.problem
    sums, factors = fit.correlate(candidates)[..., :4], problem.factors(candidates)
    if replaced is not None:
        overlaps = problem.dots(factors, problem.factors(replaced)).swapaxes(0, 1)
        sums += overlaps * replaced.amplitude[..., None]
    return sums * np.sqrt(problem.precision)[:, None], problem.dots(factors, factors).real.mean(axis=0)
