"""Where a search stands, and a part of it that can be fitted again alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sarsparse.inference import tuning
from sarsparse.inference.estimates import fitted_estimates
from sarsparse.inference.hessian import Hessian
from sarsparse.inference.noise import NoiseMap
from sarsparse.model.likelihood import Fit
from sarsparse.model.prior import Estimates, Prior
from sarsparse.model.region import Region
from sarsparse.model.scatterers.table import Scatterers


@dataclass(frozen=True)
class State:
    """A fit with its Hessian, the image of its residual, and the prior as learned so far."""

    fit: Fit
    hessian: Hessian
    noise: NoiseMap
    prior: Prior

    @property
    def scatterers(self) -> Scatterers:
        return self.fit.scatterers

    @property
    def region(self) -> Region:
        return self.fit.problem.region

    @cached_property
    def estimates(self) -> Estimates:
        """Of the fitted scatterers; see `fitted_estimates`."""
        return fitted_estimates(self.fit, self.hessian, self.noise)

    @cached_property
    def log_odds(self) -> np.ndarray:
        """(scatterer,) that each is real, judged one at a time."""
        return self.prior.log_odds(self.estimates)

    @cached_property
    def gaps(self) -> np.ndarray:
        """(dimension, scatterer, scatterer) see `gaps_between`."""
        return gaps_between(self.scatterers, self.scatterers, self.region)

    @cached_property
    def distance(self) -> np.ndarray:
        """(scatterer, scatterer) the length of those gaps; infinite from each to itself."""
        distance = np.sqrt(np.einsum("aij,aij->ij", self.gaps, self.gaps))
        np.fill_diagonal(distance, np.inf)
        return distance


def gaps_between(first: Scatterers, second: Scatterers, region: Region) -> np.ndarray:
    """(dimension, first, second) cells between them along each axis; in v, between their extents."""
    these, those = (
        region.in_cells(some.position).T.astype(np.float32, order="C") for some in (first, second)
    )
    gaps = abs(these[..., None] - those[:, None])
    overlap = np.add.outer(first.extent, second.extent) / (2 * region.cell[1])
    gaps[1] = np.maximum(gaps[1] - overlap, 0)
    return gaps


def are_neighbours(gaps: np.ndarray) -> np.ndarray:
    """Whether each pair interacts. Height does not count, since its sidelobes are strong."""
    return np.hypot(gaps[0], gaps[1]) < tuning.NEIGHBOURS


@dataclass(frozen=True)
class Neighbourhood:
    """Some scatterers of a state that may be replaced. Their neighbours may move, and the rest is held."""

    state: State
    removed: np.ndarray  # positions in the fit
    births: Scatterers | None = None  # any that are to be added away from those

    @cached_property
    def old(self) -> Scatterers:
        """The scatterers in question."""
        return self.state.scatterers[self.removed]

    @cached_property
    def neighbours(self) -> np.ndarray:
        """Positions in the fit."""
        concerned = self.old if self.births is None else self.old + self.births
        near = are_neighbours(gaps_between(concerned, self.state.scatterers, self.state.region))
        near[:, self.removed] = False
        return np.flatnonzero(near.any(axis=0))

    @cached_property
    def present(self) -> Fit:
        """The fit of `old` and the neighbours, to the data less the echoes of all other scatterers."""
        whole = self.state.fit
        own = Fit(whole.problem, self.old + whole.scatterers[self.neighbours], whole.terms)
        data = [residual + model for residual, model in zip(whole.residual, own.model, strict=True)]
        alone = own.under(data=data, term_variance=0 * whole.terms)
        alone.misfit = whole.misfit
        return alone

    def instead(self, added: Scatterers) -> Fit:
        """That fit with `added` in place of `old`. They come first in it."""
        return Fit(self.present.problem, added + self.state.scatterers[self.neighbours], self.present.terms)
