"""The normal matrix of a fit, which is also the inverse covariance of Laplace's approximation."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.linalg import blas, lapack

from sarsparse.imaging.look import _kernels
from sarsparse.imaging.look.fit import Fit, Problem
from sarsparse.imaging.look.returns import HEADING, LENGTH, SHAPES, Returns
from sarsparse.imaging.look.separable import Factors, columns_of

_STRIDE = 0.5  # cells: a prior of this width about the present place damps each step
_LOADINGS = 4e-6 * 10.0 ** np.arange(7)  # of the diagonal: rounding can leave the matrix a shade indefinite
_SMALL = 96  # rows of a triangle that LAPACK inverts as fast as matrix products do


@dataclass(frozen=True)
class Jacobian:
    """Real parameters as separable columns: ∂echo/∂parameter = weights[channel, parameter] · column."""

    factors: list[Factors]  # for each stack
    shielded: list[Factors]  # the same under a square root of W
    index: np.ndarray  # (2, parameter) each column's range factor and track factor
    weights: np.ndarray  # (channel, parameter), in units of the noise

    @classmethod
    def of(cls, problem: Problem, returns: Returns, free: np.ndarray) -> "Jacobian":
        """By the (return, SHAPES + 2 · channel) parameters that are `free`, row by row."""
        owner, parameter = free.nonzero()
        is_shape = parameter < SHAPES
        weights = np.where(
            is_shape, returns.amplitude.T[:, owner], _unit_weights(free.shape[1])[:, parameter]
        )
        weights = (weights * np.sqrt(problem.precision)[:, None]).astype(np.complex64, order="C")
        variants, index = columns_of(returns, owner, is_shape * (1 + parameter))
        factors = problem.factors(returns, variants)
        return cls(factors, problem.whitener.shielded(factors), index.astype(np.uint32), weights)


@cache
def _unit_weights(parameters: int) -> np.ndarray:
    """(channel, parameter) how each channel's amplitude changes with each parameter."""
    return np.eye(parameters)[:, SHAPES:].copy().view(complex).T


class Curvature:
    """2 Re Jᴴ W J with the priors, in single precision."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit

    @cached_property
    def jacobian(self) -> Jacobian:
        return Jacobian.of(self.fit.problem, self.fit.returns, self.fit.free)

    @cached_property
    def _models(self) -> list[np.ndarray]:
        """The separable echo in each stack, which the calibration's terms multiply."""
        returns, models = self.fit.returns, []
        for part, unit in zip(self.fit.problem.separable, self.jacobian.factors, strict=True):
            amplitude = returns.amplitude.T[part.stack.channels, None].astype(np.complex64)
            model = (unit.in_range[:, : len(returns)] * amplitude) @ unit.in_track[:, : len(returns)].T
            models.append(model.reshape(part.stack.samples.shape))
        return models

    @cached_property
    def matrix(self) -> np.ndarray:
        """The upper triangle."""
        fit, problem, count = self.fit, self.fit.problem, self.jacobian.index.shape[1]
        matrix = self._against(self.jacobian, len(fit.active))
        for index, model in enumerate(self._models if len(fit.active) else []):
            matrix[count:, count:] += problem.gains.normal(index, fit.active, model, problem.precision)

        damping = np.zeros(fit.free.shape)
        damping[:, : problem.region.dimensions] = (_STRIDE * problem.region.cell) ** -2
        damping[:, LENGTH], damping[:, HEADING] = (2 * problem.region.cell[1]) ** -2, 0.1**-2
        diagonal = matrix.reshape(-1)[:: len(matrix) + 1]
        diagonal += fit.prior_precision
        diagonal[:count] += damping[fit.free]
        return matrix

    def renewed(self, fit: Fit) -> "Curvature":
        """This curvature, or a new one if the noise that `fit` assumes is much different."""
        old, new = self.fit.problem, fit.problem
        alike = abs(old.precision / new.precision - 1).max() < 0.04
        return self if alike and not (old.whitener.ground or new.whitener.ground) else Curvature(fit)

    @property
    def norms(self) -> np.ndarray:
        """(return,) responseᴴ W response."""
        first_amplitudes = np.flatnonzero(self.fit.free.nonzero()[1] == SHAPES)
        return self.matrix.diagonal()[first_amplitudes] / (2 * self.fit.problem.precision[0])

    def _against(self, other: Jacobian, spare_rows: int = 0) -> np.ndarray:
        """(other's parameter, own parameter) 2 Re Jᴴ W J, without priors."""
        problem, own, active = self.fit.problem, self.jacobian, self.fit.active
        rows, columns = other.index.shape[1], own.index.shape[1]
        block = np.zeros((rows + spare_rows, columns + len(active)), np.float32)
        for part, first, second in zip(problem.separable, other.shielded, own.shielded, strict=True):
            weights = other.weights[part.stack.channels], own.weights[part.stack.channels]
            _kernels.add_normal(
                *first.products(second), other.index, own.index, *weights, other is own, block
            )
        if len(active):
            scaled = other.weights.T * np.sqrt(problem.precision)
            for index, whitened in enumerate(problem.whitener.whitened(other.factors)):
                model = self._models[index]
                block[:rows, columns:] += problem.gains.overlaps(
                    index, active, model, whitened, other.index, scaled
                )
        return block

    @cached_property
    def factor(self) -> np.ndarray:
        """Lower Cholesky factor."""
        return cholesky(self.matrix)

    @cached_property
    def _root(self) -> np.ndarray:
        """Lower triangular R, with covariance = Rᵀ R."""
        return _inverse(self.factor) if len(self.factor) else self.factor

    @cached_property
    def return_covariance(self) -> np.ndarray:
        """(return, parameter, parameter) marginal covariances; zero for what is not fitted."""
        free = self.fit.free
        covariance = np.zeros((*free.shape, free.shape[1]))
        _kernels.block_products(self._root.T, free, covariance)
        return covariance

    @cached_property
    def term_variance(self) -> np.ndarray:
        """(active term,) marginal variances."""
        first = self.jacobian.index.shape[1]
        return (
            (_inverse(self.factor[first:, first:]) ** 2).sum(axis=0) if len(self.fit.active) else np.empty(0)
        )

    def absorbed(
        self, other: Jacobian, without: np.ndarray, descent: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """B and b such that the fit takes Bᵀ B from `other`'s normal matrix and Bᵀ b from its descent.

        The returns marked in `without` (return,) take no part.
        """
        block = self._against(other, 1)
        block[-1] = descent
        held = np.flatnonzero(without[self.fit.free.nonzero()[0]])
        block[:, held] = 0
        solved = blas.strmm(1, self._root, block.T, lower=1, overwrite_b=1) if block.size else block.T
        if len(held):
            # Holding parameters still takes their columns of R out of the space that the fit can reach.
            fixed = self._root[:, held].astype(float)
            solved = solved - fixed @ np.linalg.solve(fixed.T @ fixed, fixed.T @ solved)
        return solved[:, :-1], solved[:, -1]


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
