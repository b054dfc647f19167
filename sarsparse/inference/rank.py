"""Ranking hypotheses: FBMP on a small dictionary of doubtful returns, candidates and their rivals.

Returns beyond doubt stay out of the search.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from sarsparse.bayes import Posterior, fbmp_gram
from sarsparse.inference.hessian import Curvature
from sarsparse.inference.marginal import statistics
from sarsparse.inference.residual import NoiseMap
from sarsparse.model.likelihood import Fit
from sarsparse.model.prior import Evidence, Population, gaussian_penalty
from sarsparse.model.scatterers.table import SHAPES, Returns

_APPROXIMATION = 1e-3  # error of the separable Gram matrix: no less than this of a candidate is new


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
    search: Callable[..., Posterior]  # `fbmp_gram` on these columns

    @cached_property
    def mode(self) -> Posterior:
        """The best hypothesis alone."""
        return self.search(start=np.arange(self.doubtful.sum()), draws=0)

    @cached_property
    def posterior(self) -> Posterior:
        return self.search(start=self.mode.supports[0])

    @property
    def improvement(self) -> float:
        """ln odds of the best hypothesis over the present fit."""
        present = self.mode.evaluate(np.arange(self.doubtful.sum()))[0]
        return float(self.mode.log_joint[0] - present)

    def best(self, fit: Fit) -> tuple[Returns, Returns]:
        """The fitted returns that the best hypothesis keeps, and its new ones.

        Their amplitudes are those that fit best while the sure returns hold still.
        """
        support = np.sort(self.mode.supports[0])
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
    returns, opened = fit.returns[offer.doubtful] + offer.candidates, offer.doubtful.sum()
    rivals, alone = opened + np.flatnonzero(offer.replaces), opened + np.flatnonzero(~offer.replaces)
    root = np.sqrt(fit.problem.precision)
    plain, conditional = statistics(fit, curvature, returns, offer.doubtful, rivals)
    conditional.gram[:, alone, alone] += _APPROXIMATION * plain.gram[:, alone, alone]
    level = noise.at(returns.position)
    level[offer.rivalries[:, 0]] = level[offer.rivalries[:, 1]]
    scale = np.sqrt(temperature * level)

    # Each column's prior is matched to the population at the amplitude that it would take.
    norm = np.maximum(np.einsum("cii->i", conditional.gram).real / len(root), 1e-6)
    amplitude = returns.amplitude * root
    amplitude[alone] = conditional.residual.T[alone] / norm[alone, None]
    columns = Evidence(Returns(returns.shape, amplitude / root), amplitude / scale[:, None], norm)
    power = abs(columns.amplitude) ** 2
    variance = np.maximum(power.mean(axis=1), 1)
    own_penalty = gaussian_penalty(power * norm[:, None], (variance * norm)[:, None]).sum(axis=1)
    # The engine starts from nothing, so the doubtful returns' echo is put back into the residual.
    put_back = np.matvec(conditional.gram[:, :, :opened], columns.amplitude[:opened].T)
    search = partial(
        fbmp_gram,
        conditional.gram,
        conditional.residual / scale + put_back,
        log_odds=population.penalty(columns) - own_penalty,
        signal_var=variance,
        noise_var=1.0,
    )
    correlation = plain.residual + np.matvec(plain.gram[:, :, :opened], amplitude[:opened].T)
    return Selection(offer.doubtful, columns, plain.gram, correlation, variance * scale**2, search)
