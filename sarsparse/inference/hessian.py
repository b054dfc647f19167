"""The Hessian of the cost, in the Gauss–Newton form 2 Re Jᴴ W J plus the priors' precisions.

It steers the fit, and its inverse is the covariance of Laplace's approximation. Scatterers far apart hardly
interact. So a large fit is cut into tiles in u and v, each solved with a halo of its neighbours, and the work
grows with the number of scatterers rather than its cube. A small fit is one tile.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from sarsparse.inference.tile import Jacobian, Tile
from sarsparse.model.likelihood import Fit
from sarsparse.model.scatterers.table import Scatterers

_HALO = 2.0  # cells
_WHOLE = 128  # scatterers that are not worth dividing


class Hessian:
    """The Hessian at a fit. Nothing is computed until it is asked for."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit

    def renewed(self, fit: Fit) -> "Hessian":
        """This Hessian, or a new one if the noise that `fit` assumes is much different."""
        old, new = self.fit.problem, fit.problem
        alike = abs(old.precision / new.precision - 1).max() < 0.04
        return self if alike and old.whitener is new.whitener else Hessian(fit)

    @cached_property
    def tiles(self) -> list[Tile]:
        """Each scatterer is the own of exactly one. A fit with no parameters has none."""
        if not len(self.fit.parameters):
            return []
        scatterers, calibration = self.fit.scatterers, _calibration(self.fit)
        everything = np.ones(len(scatterers), bool)
        if len(scatterers) <= _WHOLE:
            return [Tile(self.fit, everything, everything, *calibration)]
        parts = _divided(*_extents(self.fit, scatterers), everything, everything)
        return [Tile(self.fit, members, own, *calibration) for members, own in parts]

    def _by_scatterer(self, shape: tuple[int, ...], values: Callable[[Tile], np.ndarray]) -> np.ndarray:
        """(scatterer, *shape), from the (member, *shape) `values` of the tile that owns each."""
        out = np.empty((len(self.fit.scatterers), *shape))
        for tile in self.tiles:
            out[tile.own] = values(tile)[tile.own[tile.members]]
        return out

    @cached_property
    def norms(self) -> np.ndarray:
        """(scatterer,) echoᴴ W echo."""
        return self._by_scatterer((), Tile.norms)

    @cached_property
    def covariance(self) -> np.ndarray:
        """(scatterer, parameter, parameter) marginal covariances; zero for what is not fitted."""
        return self._by_scatterer(self.fit.free.shape[1:] * 2, Tile.covariance)

    @cached_property
    def term_variance(self) -> np.ndarray:
        """(active term,) marginal variances."""
        if not len(self.fit.active):
            return np.empty(0)
        return np.max([tile.term_variance() for tile in self.tiles], axis=0)

    @cached_property
    def shared_volume(self) -> float:
        """½ ln(Π det(each scatterer's own block) / det(their whole matrix)), with the gains held."""
        return sum(tile.shared_volume() for tile in self.tiles)

    def solver(self, damping: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """The inverse of the matrix with the (parameter,) shares `damping` added to its diagonal."""
        of_terms = np.full(len(self.fit.active), 1 / max(len(self.tiles), 1))
        shares = [
            np.concatenate([tile.own[self.fit.owner], of_terms])[tile.parameters] for tile in self.tiles
        ]
        solvers = [tile.solver(damping) for tile in self.tiles]

        def solve(vector: np.ndarray) -> np.ndarray:
            solution = np.zeros(len(vector))
            for tile, share, solver in zip(self.tiles, shares, solvers, strict=True):
                solution[tile.parameters] += share * solver(vector)
            return solution

        return solve

    def absorbed(
        self, scatterers: Scatterers, amplitudes: Jacobian, without: np.ndarray, descent: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """What the fit could take up of the Gram matrix of other `scatterers`, and of their correlations.

        The fit's parameters are real, so its Schur complement is not quite circular. This is its circular
        part, (channel, scatterer, scatterer) and (channel, scatterer). Each row comes from the tile that
        it lies in.

        Args:
            amplitudes: the Jacobian by the amplitudes of `scatterers`.
            without: (fitted scatterer,) marks those that take no part.
            descent: that of the fit as it now stands.
        """
        count, channels = scatterers.amplitude.shape
        gram, pending = np.zeros((channels, count, count), complex), np.zeros((channels, count), complex)
        scale = 2 * np.sqrt(self.fit.problem.precision)
        for tile, rows in zip(self.tiles, self._homes(scatterers), strict=False):
            solved = tile.absorbed(amplitudes, without, descent)
            columns = np.ascontiguousarray(solved[:, :-1], float).view(complex)
            columns = np.ascontiguousarray((columns.reshape(len(solved), count, channels) / scale).T)
            gram[:, rows] = columns[:, rows] @ columns.conj().mT
            pending[:, rows] = columns[:, rows] @ solved[:, -1]
        return gram, pending

    def _homes(self, scatterers: Scatterers) -> list[np.ndarray | slice]:
        """Which of `scatterers` lie in each tile, or nearest to it."""
        if len(self.tiles) < 2:
            return [slice(None)]
        places, fitted = (sum(_extents(self.fit, some)) / 2 for some in (scatterers, self.fit.scatterers))
        nearest = cdist(places, fitted).argmin(axis=1)
        return [tile.own[nearest] for tile in self.tiles]


def _calibration(fit: Fit) -> tuple[list[np.ndarray], np.ndarray]:
    """The separable echo in each stack, which the calibration's terms multiply, and their Hessian."""
    problem, models, normal = fit.problem, [], np.zeros((len(fit.active),) * 2)
    for index, unit in enumerate(problem.factors(fit.scatterers) if len(fit.active) else []):
        stack = problem.separable[index].stack
        amplitude = fit.scatterers.amplitude.T[stack.channels, None].astype(np.complex64)
        models.append(((unit.in_range * amplitude) @ unit.in_track.T).reshape(stack.samples.shape))
        normal += problem.gains.normal(index, fit.active, models[-1], problem.precision)
    return models, normal


def _extents(fit: Fit, scatterers: Scatterers) -> tuple[np.ndarray, np.ndarray]:
    """(scatterer, 2) lowest and highest u and v, in cells."""
    cell, half = fit.problem.region.cell[:2], np.outer(scatterers.extent / 2, [0, 1])
    return (scatterers.position[:, :2] - half) / cell, (scatterers.position[:, :2] + half) / cell


def _divided(
    low: np.ndarray, high: np.ndarray, members: np.ndarray, own: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The members and own scatterers of each tile, halving for as long as that saves much of the work."""
    middle = (low + high)[:, np.ptp(low[own] + high[own], axis=0).argmax()]
    below = middle < np.median(middle[own])
    halves = [
        (((high > low[half].min(axis=0) - _HALO) & (low < high[half].max(axis=0) + _HALO)).all(axis=1), half)
        for half in (own & below, own & ~below)
        if half.any()
    ]
    if members.sum() <= _WHOLE or sum(wide.sum() ** 3 for wide, _ in halves) > 0.7 * members.sum() ** 3:
        yield members, own
    else:
        for half in halves:
            yield from _divided(low, high, *half)
