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
from sarsparse.imaging.look.survey import NoiseMap


def fitted_evidence(fit: Fit, curvature: Curvature, noise: NoiseMap) -> Evidence:
    """The evidence for each fitted return, with everything else free to take its place (Wald's test)."""
    returns = fit.returns
    parts = returns.table[:, SHAPES:]
    information = np.linalg.solve(curvature.return_covariance[:, SHAPES:, SHAPES:], parts[..., None])[..., 0]
    amplitude = returns.amplitude * np.sqrt(fit.problem.precision)
    norm = np.vecdot(parts, information) / 2 / np.maximum((abs(amplitude) ** 2).sum(axis=1), 1e-30)
    return Evidence(returns, amplitude / np.sqrt(noise.at(returns.position))[:, None], np.maximum(norm, 1e-9))


@dataclass(frozen=True)
class Offer:
    """Sources are numbered through the fitted returns and then the candidates."""

    doubtful: np.ndarray  # (fitted return,) whether FBMP may drop it
    candidates: Returns
    source: np.ndarray  # (candidate,) what each is a rival of, or −1

    @property
    def replaces(self) -> np.ndarray:
        """(candidate,) whether it is a rival of a fitted return."""
        return (self.source >= 0) & (self.source < len(self.doubtful))

    @property
    def rivalries(self) -> np.ndarray:
        """(pair, 2) positions among the doubtful returns followed by the candidates."""
        column = np.append(np.cumsum(self.doubtful) - 1, self.doubtful.sum() + np.arange(len(self.source)))
        return np.column_stack([column[len(self.doubtful) :], column[self.source]])[self.source >= 0]


@dataclass(frozen=True)
class Selection:
    """The posterior over which columns are real. The fit's doubtful returns come first."""

    doubtful: np.ndarray  # (fitted return,) bool
    columns: Evidence
    gram: np.ndarray  # (channel, column, column) with the sure returns held still
    correlation: np.ndarray  # (channel, column) likewise
    variance: np.ndarray  # (column,) prior variance of the amplitudes
    posterior: Posterior

    @property
    def improvement(self) -> float:
        """ln odds of the best hypothesis over the present fit."""
        present = self.posterior.evaluate(np.arange(self.doubtful.sum()))[0]
        return float(self.posterior.log_joint[0] - present)

    def best(self, fit: Fit) -> tuple[Returns, Returns]:
        """The fitted returns that the best hypothesis keeps, and its new ones.

        Their amplitudes are those that fit best while the sure returns hold still.
        """
        support = np.sort(self.posterior.supports[0])
        block = self.gram[:, support][:, :, support] + np.diag(1 / self.variance[support])
        mean = np.linalg.solve(block, self.correlation[:, support, None])[..., 0].T
        chosen = Returns(self.columns.returns.shape[support], mean / np.sqrt(fit.problem.precision))
        new = support >= self.doubtful.sum()
        return fit.returns[~self.doubtful] + chosen[~new], chosen[new]


def select(
    fit: Fit, curvature: Curvature, noise: NoiseMap, population: Population, offer: Offer, temperature: float
) -> Selection:
    """Search the subsets of an offer's doubtful returns and candidates.

    `temperature` raises the noise, to stand for strong returns that are not yet fitted well.
    """
    problem, doubtful = fit.problem, offer.doubtful
    returns = fit.returns[doubtful] + offer.candidates
    opened = doubtful.sum()
    plain, gram = _grams(curvature, returns, doubtful)
    root = np.sqrt(problem.precision)
    residual = (problem.response.correlate(returns, fit.pulled)[..., 0] * root).T
    present = (returns.amplitude[:opened] * root).T

    # Each column's prior is matched to the population at the amplitude that it would take.
    norm = np.maximum(np.einsum("cii->i", gram).real / len(gram), 1e-6)
    amplitude = returns.amplitude * root
    alone = opened + np.flatnonzero(~offer.replaces)
    amplitude[alone] = residual.T[alone] / norm[alone, None]
    scale = np.sqrt(temperature * noise.at(returns.position))
    columns = Evidence(Returns(returns.shape, amplitude / root), amplitude / scale[:, None], norm)
    power = abs(columns.amplitude) ** 2
    variance = np.maximum(power.mean(axis=1), 1)
    own_penalty = gaussian_penalty(power * norm[:, None], (variance * norm)[:, None]).sum(axis=1)
    posterior = fbmp_gram(
        gram,
        (residual + np.matvec(gram[:, :, :opened], present)) / scale,
        log_odds=population.penalty(columns) - own_penalty,
        signal_var=variance,
        noise_var=1.0,
        start=np.arange(opened) if temperature == 1 else None,
    )
    correlation = residual + np.matvec(plain[:, :, :opened], present)
    return Selection(doubtful, columns, plain, correlation, variance * scale**2, posterior)


def _grams(curvature: Curvature, returns: Returns, doubtful: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(channel, column, column) Gram matrices: plain, and of what the sure part of the fit cannot absorb.

    The fit's parameters are real, so its Schur complement is not quite circular. This is its circular part.
    """
    problem = curvature.fit.problem
    free = np.zeros(returns.table.shape, bool)
    free[:, SHAPES:] = True
    jacobian = Jacobian.of(problem, returns, free)
    products = (a.products(b) for a, b in zip(jacobian.columns, jacobian.whitened, strict=True))
    plain = problem.by_channel([in_range * in_track for in_range, in_track in products])
    gram = plain.copy()

    absorbed = curvature.absorbed(jacobian, doubtful)
    absorbed = np.ascontiguousarray(absorbed).view(complex).reshape(len(absorbed), len(returns), len(gram))
    for channel, precision in enumerate(problem.precision):
        part = np.ascontiguousarray(absorbed[..., channel])
        gram[channel] -= part.T @ part.conj() / (4 * precision)
    gram = (gram + gram.conj().swapaxes(1, 2)) / 2
    # Rounding in single precision must not leave it indefinite.
    lowest = np.linalg.eigvalsh(gram).min(initial=0)
    return plain, gram - lowest * np.eye(len(returns))
