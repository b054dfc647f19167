"""The dense Hessian of some scatterers and the calibration, in single precision."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.linalg import blas, lapack

from sarsparse.inference import tuning
from sarsparse.model import _kernels
from sarsparse.model.gram import Factors, columns_of
from sarsparse.model.likelihood import Fit, Problem
from sarsparse.model.scatterers.table import SHAPES, Scatterers

_LOADINGS = 4e-6 * 10.0 ** np.arange(7)  # of the diagonal: rounding can leave the matrix a shade indefinite
_SMALL = 96  # rows of a triangle that LAPACK inverts as fast as matrix products do


@dataclass(frozen=True)
class Jacobian:
    """Real parameters as separable columns: ∂echo/∂parameter = weights[channel, parameter] · column."""

    factors: list[Factors]  # for each stack
    half_whitened: list[Factors]  # the same under a square root of W
    index: np.ndarray  # (2, parameter) each column's range factor and track factor
    weights: np.ndarray  # (channel, parameter), in units of the noise

    @classmethod
    def of(cls, problem: Problem, scatterers: Scatterers, free: np.ndarray) -> "Jacobian":
        """By the (scatterer, SHAPES + 2 · channel) parameters that are `free`, row by row."""
        owner, parameter = free.nonzero()
        is_shape = parameter < SHAPES
        units = _unit_weights(free.shape[1])[:, parameter]
        weights = np.where(is_shape, scatterers.amplitude.T[:, owner], units)
        weights = (weights * np.sqrt(problem.precision)[:, None]).astype(np.complex64, order="C")
        variants, index = columns_of(scatterers, owner, is_shape * (1 + parameter))
        factors = problem.factors(scatterers, variants)
        return cls(factors, problem.whitener.half_whitened(factors), index.astype(np.uint32), weights)


@cache
def _unit_weights(parameters: int) -> np.ndarray:
    """(channel, parameter) how each channel's amplitude changes with each parameter."""
    return np.eye(parameters)[:, SHAPES:].copy().view(complex).T


class Tile:
    """2 Re Jᴴ W J with the priors, for the `members` of a fit and its calibration. The rest are held.

    Args:
        members: (scatterer,) bool.
        own: (scatterer,) the members that no other tile answers for.
        models: the fit's separable echo in each stack, if it has calibration terms.
        terms: their block of the matrix.
    """

    def __init__(
        self, fit: Fit, members: np.ndarray, own: np.ndarray, models: list[np.ndarray], terms: np.ndarray
    ) -> None:
        self.fit, self.members, self.own, self._models = fit, members, own, models
        problem, self.free = fit.problem, fit.free[members]
        self.parameters = np.concatenate([members[fit.owner], np.ones(len(terms), bool)]).nonzero()[0]
        scatterers = fit.scatterers[members]
        self.jacobian = Jacobian.of(problem, scatterers, self.free)
        self.count = len(self.parameters) - len(terms)  # of the scatterers' parameters
        self.matrix = self._against(self.jacobian, len(terms))  # the upper triangle
        self.matrix[self.count :, self.count :] = terms

        # A Gaussian prior of one stride about the present values keeps each step where the model is linear.
        damping = np.zeros(self.free.shape)
        damping[:, : problem.region.dimensions] = (tuning.STRIDE * problem.region.cell) ** -2
        for rows, column, limits in problem.limits(scatterers):
            damping[rows, column] = limits.stride**-2
        diagonal = self.matrix.reshape(-1)[:: len(self.matrix) + 1]
        diagonal += fit.prior_precision[self.parameters]
        diagonal[: self.count] += damping[self.free]

    def _against(self, other: Jacobian, spare_rows: int) -> np.ndarray:
        """(other's parameter and then spare, own parameter) 2 Re Jᴴ W J, without priors."""
        problem, own, rows = self.fit.problem, self.jacobian, other.index.shape[1]
        block = np.zeros((rows + spare_rows, len(self.parameters)), np.float32)
        for part, first, second in zip(
            problem.separable, other.half_whitened, own.half_whitened, strict=True
        ):
            weights = other.weights[part.stack.channels], own.weights[part.stack.channels]
            products = first.products(second)
            _kernels.add_normal(*products, other.index, own.index, *weights, other is own, block)
        if self._models:
            columns = other.index, other.weights.T * np.sqrt(problem.precision)
            pairs = zip(self._models, problem.whitener.whitened(other.factors), strict=True)
            for index, pair in enumerate(pairs):
                block[:rows, self.count :] += problem.gains.overlaps(index, self.fit.active, *pair, *columns)
        return block

    def solver(self, damping: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """The inverse, with a share of its diagonal added. Both take all the fit's parameters."""
        factor = cholesky(self.matrix, damping[self.parameters])

        def solve(vector: np.ndarray) -> np.ndarray:
            halfway = blas.strsv(factor, vector[self.parameters], lower=1)
            return blas.strsv(factor, halfway, lower=1, trans=1)

        return solve

    @cached_property
    def _factor(self) -> np.ndarray:
        return cholesky(self.matrix)

    def shared_volume(self) -> float:
        """The own scatterers' part of `Hessian.shared_volume`, each given the members before it."""
        owner = self.fit.owner[self.parameters[: self.count]]
        alone = _kernels.block_pivots(self.matrix, owner, 1 + _LOADINGS[0])
        return float(np.log(alone / self._factor.diagonal()[: self.count])[self.own[owner]].sum())

    @cached_property
    def _root(self) -> np.ndarray:
        """Lower triangular R, with covariance = Rᵀ R."""
        return _inverse(self._factor)

    def norms(self) -> np.ndarray:
        """(member,) echoᴴ W echo, read from the entry of each one's first amplitude."""
        diagonal = self.matrix.diagonal()[: self.count][self.free.nonzero()[1] == SHAPES]
        return diagonal.astype(float) / (2 * self.fit.problem.precision[0])

    def covariance(self) -> np.ndarray:
        """(member, parameter, parameter) marginal covariances; zero for what is not fitted."""
        covariance = np.zeros((*self.free.shape, self.free.shape[1]))
        _kernels.block_products(self._root.T, self.free, covariance)
        return covariance

    def term_variance(self) -> np.ndarray:
        """(active term,) marginal variances."""
        return (self._root[self.count :, self.count :] ** 2).sum(axis=0)

    def absorbed(self, other: Jacobian, without: np.ndarray, descent: np.ndarray) -> np.ndarray:
        """[B b] such that the tile takes Bᵀ B from `other`'s Hessian and Bᵀ b from its descent.

        The scatterers marked in `without` (scatterer,) take no part.
        """
        block = self._against(other, 1)
        block[-1] = descent[self.parameters]
        held = np.flatnonzero(without[self.fit.owner[self.parameters[: self.count]]])
        block[:, held] = 0
        solved = blas.strmm(1, self._root, block.T, lower=1, overwrite_b=1)
        if not len(held):
            return solved
        # Holding parameters still takes their columns of R out of the space that the fit can reach.
        fixed = self._root[:, held].astype(float)
        return solved - fixed @ np.linalg.solve(fixed.T @ fixed, fixed.T @ solved)


def cholesky(upper: np.ndarray, damping: np.ndarray | float = 0.0) -> np.ndarray:
    """The lower factor of a symmetric matrix, from its upper triangle, with a share added to its diagonal."""
    for loading in _LOADINGS:
        loaded = upper.copy()
        loaded.reshape(-1)[:: len(upper) + 1] *= 1 + loading + damping
        factor, failed = lapack.spotrf(loaded.T, lower=True, overwrite_a=True)
        if not failed:
            return factor
    raise np.linalg.LinAlgError("the normal matrix is not positive definite")


def _inverse(lower: np.ndarray) -> np.ndarray:
    """Of a lower triangle, by halves."""
    if len(lower) <= _SMALL:
        return lapack.strtri(lower, lower=True)[0]
    half, inverse = len(lower) // 2, np.zeros_like(lower, order="F")
    inverse[:half, :half] = first = _inverse(lower[:half, :half])
    inverse[half:, half:] = second = _inverse(lower[half:, half:])
    corner = blas.strmm(-1, first, lower[half:, :half], side=1, lower=1)
    inverse[half:, :half] = blas.strmm(1, second, corner, lower=1, overwrite_b=1)
    return inverse
