"""Ranking hypotheses: FBMP on a small dictionary of doubtful returns, candidates and their rivals.

Returns beyond doubt stay out of the search. They and the calibration are integrated out, each free to
move, so a candidate earns nothing for energy that a small change in them would explain as well.
"""

from dataclasses import dataclass

import numpy as np

from sarsparse.bayes import Posterior, fbmp_gram
from sarsparse.imaging.look.fit import Curvature, Fit, Jacobian
from sarsparse.imaging.look.population import Evidence, Population, gaussian_penalty
from sarsparse.imaging.look.returns import SHAPES, Returns
from sarsparse.imaging.look.screen import NoiseMap


def fitted_evidence(fit: Fit, curvature: Curvature, noise: NoiseMap) -> Evidence:
    """The evidence for each fitted return, with everything else free to take its place (Wald's test)."""
    returns = fit.returns
    parts = returns.table[:, SHAPES:]
    information = np.linalg.solve(curvature.return_covariance[:, SHAPES:, SHAPES:], parts[..., None])[..., 0]
    amplitude = returns.amplitude * np.sqrt(fit.problem.precision)
    norm = np.vecdot(parts, information) / 2 / np.maximum((abs(amplitude) ** 2).sum(axis=1), 1e-30)
    return Evidence(returns, amplitude / np.sqrt(noise.at(returns.position))[:, None], np.maximum(norm, 1e-9))


@dataclass(frozen=True)
class Selection:
    """The posterior over which columns are real. The fit's doubtful returns come first."""

    doubtful: np.ndarray  # (fitted return,) bool
    columns: Evidence
    gram: np.ndarray  # (channel, column, column)
    correlation: np.ndarray  # (channel, column)
    variance: np.ndarray  # (column,) prior variance of the amplitudes
    unit: np.ndarray  # (column, channel) amplitude of a return whose coefficient is 1
    posterior: Posterior

    @property
    def improvement(self) -> float:
        """ln odds of the best hypothesis over the present fit."""
        present = self.posterior.evaluate(np.arange(self.doubtful.sum()))[0]
        return float(self.posterior.log_joint[0] - present)

    def returns(self, support: np.ndarray) -> Returns:
        """The columns of a hypothesis, with their amplitudes under it."""
        block = self.gram[:, support][:, :, support] + np.diag(1 / self.variance[support])
        mean = np.linalg.solve(block, self.correlation[:, support, None])[..., 0].T
        return Returns(self.columns.returns.shape[support], mean * self.unit[support])


def select(
    fit: Fit,
    curvature: Curvature,
    noise: NoiseMap,
    population: Population,
    doubtful: np.ndarray,
    candidates: Evidence,
    source: np.ndarray,
    temperature: float = 1.0,
) -> Selection:
    """Search the subsets of the `doubtful` fitted returns and the `candidates`.

    Args:
        source: (candidate,) the fitted return that each would replace, or −1.
        temperature: raises the noise, to stand for strong returns that are not yet fitted well.
    """
    problem = fit.problem
    returns = fit.returns[doubtful] + candidates.returns
    opened = doubtful.sum()
    gram = _conditional_gram(curvature, returns, doubtful)
    root = np.sqrt(problem.precision)
    residual = (problem.response.correlate(returns, fit.pulled)[..., 0] * root).T
    correlation = residual + np.matvec(gram[:, :, :opened], (returns.amplitude[:opened] * root).T)

    # Each column's prior is matched to the population at the amplitude that it would take.
    norm = np.maximum(np.einsum("cii->i", gram).real / len(gram), 1e-6)
    amplitude = returns.amplitude * root
    alone = opened + np.flatnonzero(source < 0)
    amplitude[alone] = residual.T[alone] / norm[alone, None]
    scale = np.sqrt(temperature * noise.at(returns.position))
    columns = Evidence(Returns(returns.shape, amplitude / root), amplitude / scale[:, None], norm)
    power = abs(columns.amplitude) ** 2
    variance = np.maximum(power.mean(axis=1), 1)
    own_penalty = gaussian_penalty(power * norm[:, None], (variance * norm)[:, None]).sum(axis=1)
    correlation = correlation / scale
    posterior = fbmp_gram(
        gram,
        correlation,
        log_odds=population.penalty(columns) - own_penalty,
        signal_var=variance,
        noise_var=1.0,
        start=np.arange(opened),
    )
    return Selection(doubtful, columns, gram, correlation, variance, scale[:, None] / root, posterior)


def _conditional_gram(curvature: Curvature, returns: Returns, doubtful: np.ndarray) -> np.ndarray:
    """(channel, column, column) Gram matrix of what the sure part of the fit cannot absorb.

    The fit's parameters are real, so its Schur complement is not quite circular. This is its circular part.
    """
    problem = curvature.fit.problem
    free = np.zeros(returns.table.shape, bool)
    free[:, SHAPES:] = True
    jacobian = Jacobian.of(problem, returns, free)
    products = (a.products(b) for a, b in zip(jacobian.columns, jacobian.whitened, strict=True))
    gram = problem.by_channel([in_range * in_track for in_range, in_track in products])

    absorbed = curvature.absorbed(jacobian, doubtful)
    absorbed = np.ascontiguousarray(absorbed).view(complex).reshape(len(absorbed), len(returns), len(gram))
    for channel, precision in enumerate(problem.precision):
        part = np.ascontiguousarray(absorbed[..., channel])
        gram[channel] -= part.T @ part.conj() / (4 * precision)
    gram = (gram + gram.conj().swapaxes(1, 2)) / 2
    # Rounding in single precision must not leave it indefinite.
    lowest = np.linalg.eigvalsh(gram).min(initial=0)
    return gram - lowest * np.eye(len(returns))
