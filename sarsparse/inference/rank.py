"""Ranking hypotheses: FBMP over the subsets of a shortlist.

With every position held, the model is linear in the amplitudes, which is the problem that FBMP solves. Each
column's prior odds are set so that FBMP's score of a subset is the log evidence to first order. Scatterers
beyond doubt are integrated out, and stay out of the search.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.spatial.distance import cdist

from sarsparse.bayes import Posterior, fbmp_gram
from sarsparse.inference import tuning
from sarsparse.inference.marginal import statistics
from sarsparse.inference.shortlist import Shortlist
from sarsparse.inference.state import State
from sarsparse.model.prior import Estimates, gaussian_penalty
from sarsparse.model.region import Region
from sarsparse.model.scatterers.table import Scatterers


@dataclass(frozen=True)
class Ranking:
    """The posterior over which columns of `shortlist` are real."""

    state: State
    shortlist: Shortlist
    columns: Estimates
    gram: np.ndarray  # (channel, column, column) with the sure scatterers held still
    correlation: np.ndarray  # (channel, column) likewise
    variance: np.ndarray  # (column,) prior variance of the amplitudes
    search: Callable[..., Posterior]  # `fbmp_gram` on these columns

    @cached_property
    def present(self) -> np.ndarray:
        """(column,) whether each is in the fit."""
        return np.arange(len(self.variance)) < self.shortlist.doubtful.sum()

    @cached_property
    def _mode(self) -> Posterior:
        return self.search(start=np.flatnonzero(self.present), draws=0)

    @cached_property
    def best(self) -> np.ndarray:
        """(column,) whether each is in the best hypothesis."""
        return np.isin(np.arange(len(self.variance)), self._mode.supports[0])

    @cached_property
    def posterior(self) -> Posterior:
        return self.search(start=np.flatnonzero(self.best))

    def gain(self, hypothesis: np.ndarray) -> float:
        """The log odds that FBMP gives the (column,) `hypothesis` over the present fit."""
        new, old = (self._mode.evaluate(np.flatnonzero(some))[0] for some in (hypothesis, self.present))
        return float(new - old)

    def chosen(self, hypothesis: np.ndarray) -> Scatterers:
        """Its columns, with the amplitudes that fit best while the sure scatterers hold still."""
        support = np.flatnonzero(hypothesis)
        block = self.gram[:, support][:, :, support] + np.diag(1 / self.variance[support])
        mean = np.linalg.solve(block, self.correlation[:, support, None])[..., 0].T
        return self.columns.scatterers[support].with_amplitude(
            mean / np.sqrt(self.state.fit.problem.precision)
        )


class Corrections:
    """By how much FBMP's first-order score missed the log evidence, wherever a full fit has shown it.

    Adding that to a column's log odds makes FBMP rank it as it was judged, and so not choose it again.
    """

    def __init__(self, region: Region) -> None:
        self._region = region
        self._places, self._nats = np.empty((0, region.dimensions + 1)), np.empty(0)

    def _keys(self, columns: Scatterers, present: np.ndarray) -> np.ndarray:
        """Places in cells. A last coordinate parts fitted scatterers from candidates, and kind from kind."""
        return np.column_stack([self._region.in_cells(columns.position), 2 * columns.kind + present])

    def add(self, ranking: Ranking, changed: np.ndarray, measured: float) -> None:
        """Note the `measured` gain from adding or dropping the (column,) `changed`. They share the blame."""
        share = (measured - ranking.gain(ranking.present ^ changed)) / changed.sum()
        present = ranking.present[changed]
        self._places = np.vstack([self._places, self._keys(ranking.columns.scatterers[changed], present)])
        self._nats = np.append(self._nats, np.where(present, -1, 1) * min(share, 0))

    def of(self, columns: Scatterers, present: np.ndarray) -> np.ndarray:
        """(column,) nats."""
        return (cdist(self._keys(columns, present), self._places) < tuning.STRIDE) @ self._nats


def rank(state: State, shortlist: Shortlist, corrections: Corrections) -> Ranking:
    """Pose the shortlist to FBMP."""
    fit, noise = state.fit, state.noise
    scatterers, opened = fit.scatterers[shortlist.doubtful] + shortlist.candidates, shortlist.doubtful.sum()
    rivals, alone = opened + np.flatnonzero(shortlist.replaces), opened + np.flatnonzero(~shortlist.replaces)
    root = np.sqrt(fit.problem.precision)
    plain, marginal = statistics(fit, state.hessian, scatterers, shortlist.doubtful, rivals)
    marginal.gram[:, alone, alone] += tuning.GRAM_ERROR * plain.gram[:, alone, alone]
    level = noise.at(scatterers.position)
    level[shortlist.rivalries[:, 0]] = level[shortlist.rivalries[:, 1]]
    scale = np.sqrt(noise.temperature * level)

    # FBMP's amplitudes are Gaussian. Each column's is matched to our prior at the value that it would take.
    norm = np.maximum(np.einsum("cii->i", marginal.gram).real / len(root), 1e-6)
    amplitude = scatterers.amplitude * root
    amplitude[alone] = marginal.residual.T[alone] / norm[alone, None]
    columns = Estimates(scatterers.with_amplitude(amplitude / root), amplitude / scale[:, None], norm)
    power = abs(columns.amplitude) ** 2
    variance = np.maximum(power.mean(axis=1), 1)
    gaussian = gaussian_penalty(power * norm[:, None], (variance * norm)[:, None]).sum(axis=1)
    log_odds = state.prior.log_weight(columns) - gaussian
    log_odds += corrections.of(scatterers, np.arange(len(scatterers)) < opened)

    # FBMP starts from nothing, so the doubtful scatterers' echo is put back into the residual.
    put_back = np.matvec(marginal.gram[:, :, :opened], columns.amplitude[:opened].T)
    data = marginal.residual / scale + put_back
    search = partial(fbmp_gram, marginal.gram, data, log_odds=log_odds, signal_var=variance, noise_var=1.0)
    correlation = plain.residual + np.matvec(plain.gram[:, :, :opened], amplitude[:opened].T)
    return Ranking(state, shortlist, columns, plain.gram, correlation, variance * scale**2, search)
