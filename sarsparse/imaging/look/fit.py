"""Joint Gauss–Newton fit of every return and calibration term, off the grid.

The cost, in nats, is Σ_channel precision · rᴴ W r + Σ θ² / (2 · prior variance), with r = y − gain · echo.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular

from sarsparse.imaging.look import _kernels
from sarsparse.imaging.look.gains import Gains
from sarsparse.imaging.look.noise import Whitener
from sarsparse.imaging.look.region import Region
from sarsparse.imaging.look.response import Factors, Response, Samples
from sarsparse.imaging.look.returns import CURVE, HEADING, LENGTH, SHAPES, SLOPE, Returns

_STRIDE = 0.5  # cells: a prior of this width about the present place damps each step
_SLACK = 0.05  # nats a return that a fit may leave ungained
_RETRIES = 4
_STALE = 0.2  # change in the returns, as `_changes` measures it, that calls for a new normal matrix


@dataclass(frozen=True)
class Problem:
    """The data of a look, with what is currently believed of its noise and priors."""

    response: Response
    region: Region
    data: Samples
    whitener: Whitener
    gains: Gains
    precision: np.ndarray  # (channel,) 1 / noise variance
    amplitude_variance: float  # a loose prior, in units of the noise, that holds back huge opposed pairs
    term_variance: np.ndarray  # (term,) prior variances of the calibration; 0 holds a term where it is
    bend_variance: np.ndarray = field(
        default_factory=lambda: np.array([0.01, 0])
    )  # of slope and curve, likewise
    turn: Samples | None = None  # the calibration's phase as last seen, which the clutter shares

    def prior_variance(self, returns: Returns) -> np.ndarray:
        """(return, SHAPES + 2 · channel). A line's amplitude is that of all its cells together."""
        shape = np.full((len(returns), SHAPES), np.inf)
        shape[:, SLOPE : CURVE + 1] = self.bend_variance
        cells = np.maximum(returns.length / self.region.cell[1], 1)
        return np.hstack(
            [shape, np.outer(cells**2, np.repeat(self.amplitude_variance / 2 / self.precision, 2))]
        )

    def free(self, returns: Returns) -> np.ndarray:
        """(return, SHAPES + 2 · channel) which parameters are fitted."""
        free = self.prior_variance(returns) > 0
        free[:, self.region.dimensions : 3] = False
        free[:, LENGTH : HEADING + 1] = returns.is_line[:, None]
        return free

    def frees_the_same(self, other: "Problem") -> bool:
        """Whether both fit the same calibration terms and bends."""
        mine, theirs = (np.append(p.term_variance, p.bend_variance) > 0 for p in (self, other))
        return bool((mine == theirs).all())

    def columns(self, returns: Returns, owner: np.ndarray, kind: np.ndarray) -> list[Factors]:
        """Separable columns for each stack; see `Response.factors`."""
        origin = self.whitener.origin
        return [self.response.factors(part, returns, origin, owner, kind) for part in self.response.stacks]

    def responses(self, returns: Returns) -> list[Factors]:
        """The returns' own unit responses, for each stack."""
        return self.columns(returns, np.arange(len(returns)), np.zeros(len(returns), int))

    def whitened(self, columns: list[Factors]) -> list[Factors]:
        """W · columns."""
        return [self.whitener.factors(index, part) for index, part in enumerate(columns)]

    def products(self, columns: list[Factors], others: list[Factors]) -> np.ndarray:
        """(channel, return, return) inner products of two sets of responses."""
        pairs = (a.products(b) for a, b in zip(columns, others, strict=True))
        return self.by_channel([in_range * in_track for in_range, in_track in pairs])

    def gram(self, returns: Returns) -> np.ndarray:
        """(channel, return, return) responseᴴ W response."""
        columns = self.responses(returns)
        return self.products(columns, self.whitened(columns))

    def by_channel(self, values: list[np.ndarray]) -> np.ndarray:
        """(channel, ...) sums of one array for each stack."""
        total = np.zeros((self.response.channels, *values[0].shape), complex)
        for part, value in zip(self.response.stacks, values, strict=True):
            total[part.stack.channels] += value
        return total


class Fit:
    """A problem at given returns and calibration terms."""

    def __init__(self, problem: Problem, returns: Returns, terms: np.ndarray) -> None:
        self.problem, self.returns, self.terms = problem, returns, terms

    def under(self, **changes: Any) -> "Fit":
        """The same returns and terms in a changed problem, without redoing what the change leaves alone."""
        other = Fit(replace(self.problem, **changes), self.returns, self.terms)
        for name, inputs in _DEPENDS_ON.items():
            if name in vars(self) and not inputs & changes.keys():
                vars(other)[name] = vars(self)[name]
        return other

    @cached_property
    def gain(self) -> Samples | None:
        return self.problem.gains.factors(self.terms)

    @cached_property
    def model(self) -> Samples:
        return _times(self.problem.response.echo(self.returns), self.gain)

    @cached_property
    def residual(self) -> Samples:
        return [data - model for data, model in zip(self.problem.data, self.model, strict=True)]

    @cached_property
    def whitened(self) -> Samples:
        """W r."""
        turn = self.problem.turn
        return _times(self.problem.whitener.samples(_times(self.residual, turn, conjugate=True)), turn)

    @cached_property
    def pulled(self) -> Samples:
        """conj(gain) · W r: the samples whose inner product with a response is its correlation."""
        return _times(self.whitened, self.gain, conjugate=True)

    @cached_property
    def misfit(self) -> float:
        """Σ precision · rᴴ W r."""
        total = 0.0
        for stack, residual, whitened in zip(
            self.problem.response.spot.stacks, self.residual, self.whitened, strict=True
        ):
            rows = np.vecdot(
                *(part.view(np.float32).reshape(*part.shape[:2], -1) for part in (residual, whitened))
            )
            total += rows.sum(axis=1, dtype=float) @ self.problem.precision[stack.channels]
        return float(total)

    @cached_property
    def free(self) -> np.ndarray:
        return self.problem.free(self.returns)

    @cached_property
    def active(self) -> np.ndarray:
        """Positions of the calibration terms that are fitted."""
        return np.flatnonzero(self.problem.term_variance)

    @cached_property
    def parameters(self) -> np.ndarray:
        """The free parameters of the returns, row by row, and then the active terms."""
        return np.append(self.returns.table[self.free], self.terms[self.active])

    @cached_property
    def prior_precision(self) -> np.ndarray:
        of_returns = self.problem.prior_variance(self.returns)[self.free]
        return 1 / np.append(of_returns, self.problem.term_variance[self.active])

    @property
    def cost(self) -> float:
        return self.misfit + float(self.prior_precision @ self.parameters**2) / 2

    @cached_property
    def sums(self) -> np.ndarray:
        """The residual's inner products with the returns; see `Response.correlate`."""
        return self.problem.response.correlate(self.returns, self.pulled)

    @cached_property
    def slopes(self) -> np.ndarray:
        """(return, parameter) −∂misfit by every parameter of the returns, free or not."""
        sums = self.sums * 2 * self.problem.precision[:, None]
        by_shape = np.einsum("kc,kcs->ks", self.returns.amplitude.conj(), sums[..., 1:]).real
        return Returns(by_shape, sums[..., 0]).table

    @cached_property
    def descent(self) -> np.ndarray:
        """−∂cost / ∂parameters."""
        slopes = self.slopes[self.free]
        if len(self.active):
            by_terms = self.problem.gains.gradient(self.model, self.whitened, self.problem.precision)
            slopes = np.append(slopes, by_terms[self.active])
        return slopes - self.prior_precision * self.parameters

    def stepped(self, step: np.ndarray) -> "Fit":
        table, terms = self.returns.table, self.terms.copy()
        table[self.free] += step[: self.free.sum()]
        terms[self.active] += step[self.free.sum() :]
        lines = self.returns.is_line
        table[lines, LENGTH] = np.clip(table[lines, LENGTH], 1e-3, 2 * self.problem.response.spot.reach[1])
        table[:, SLOPE : CURVE + 1] = table[:, SLOPE : CURVE + 1].clip(-3, 3)
        table[:, :3] = self.problem.region.confine(table[:, :3])
        return Fit(self.problem, Returns.from_table(table), terms)


_DEPENDS_ON: dict[str, set[str]] = {
    "gain": set(),
    "model": set(),
    "residual": {"data"},
    "whitened": {"data", "whitener", "turn"},
    "sums": {"data", "whitener", "turn"},
}


def _times(samples: Samples, factors: Samples | None, conjugate: bool = False) -> Samples:
    if factors is None:
        return samples
    return [a * (b.conj() if conjugate else b) for a, b in zip(samples, factors, strict=True)]


@dataclass(frozen=True)
class Jacobian:
    """Real parameters as separable columns: ∂echo/∂parameter = weights[parameter, channel] · column."""

    columns: list[Factors]
    whitened: list[Factors]
    weights: np.ndarray  # (parameter, channel), in units of the noise

    @classmethod
    def of(cls, problem: Problem, returns: Returns, free: np.ndarray) -> "Jacobian":
        owner, parameter = np.nonzero(free)
        is_shape = parameter < SHAPES
        parts = np.kron(np.eye(problem.response.channels), [[1], [1j]])
        weights = np.where(
            is_shape[:, None], returns.amplitude[owner], parts[(parameter - SHAPES) % len(parts)]
        )
        columns = problem.columns(returns, owner, np.where(is_shape, 1 + parameter, 0))
        return cls(columns, problem.whitened(columns), weights * np.sqrt(problem.precision))


class Curvature:
    """The normal matrix of a fit, which is also the inverse covariance of Laplace's approximation."""

    def __init__(self, fit: Fit) -> None:
        problem, returns = fit.problem, fit.returns
        self.fit = fit
        self.jacobian = Jacobian.of(problem, returns, fit.free)
        self._models = []
        if len(fit.active):
            for part, unit in zip(problem.response.stacks, problem.responses(returns), strict=True):
                amplitude = returns.amplitude.T[part.stack.channels, None].astype(np.complex64)
                model = (unit.in_range * amplitude) @ unit.in_track.T
                self._models.append(model.reshape(part.stack.samples.shape))

        count = len(self.jacobian.weights)
        self.matrix = np.zeros((count + len(fit.active),) * 2)
        self.matrix[:count] = self.against(self.jacobian)
        self.matrix[count:, :count] = self.matrix[:count, count:].T
        for index, model in enumerate(self._models):
            self.matrix[count:, count:] += problem.gains.normal(index, fit.active, model, problem.precision)

        strides = np.full(fit.free.shape, np.inf)
        strides[:, : problem.region.dimensions] = _STRIDE * problem.region.cell
        strides[:, LENGTH], strides[:, HEADING] = 2 * problem.region.cell[1], 0.1
        damping = np.append(strides[fit.free] ** -2, np.zeros(len(fit.active)))
        self.matrix.flat[:: len(self.matrix) + 1] += fit.prior_precision + damping
        self.factor = _cholesky(self.matrix)

    def renewed(self, fit: Fit) -> "Curvature":
        """This curvature, or a new one if the noise that `fit` assumes is much different."""
        old, new = self.fit.problem, fit.problem
        alike = not (old.whitener.ground or new.whitener.ground) and np.allclose(
            old.precision, new.precision, rtol=0.04, atol=0
        )
        return self if alike else Curvature(fit)

    @property
    def norms(self) -> np.ndarray:
        """(return,) responseᴴ W response."""
        first_amplitudes = np.flatnonzero(np.nonzero(self.fit.free)[1] == SHAPES)
        return self.matrix.diagonal()[first_amplitudes] / (2 * self.fit.problem.precision[0])

    def against(self, other: Jacobian) -> np.ndarray:
        """(other's parameter, own parameter) 2 Re Jᴴ W J, without priors."""
        problem, own = self.fit.problem, self.jacobian
        block = np.zeros((len(other.weights), len(own.weights) + len(self.fit.active)))
        for index, (rows, columns) in enumerate(zip(other.whitened, own.columns, strict=True)):
            channels = problem.response.stacks[index].stack.channels
            weights = (np.ascontiguousarray(side.weights[:, channels]) for side in (other, own))
            indices = (np.array([side.range_index, side.track_index]) for side in (rows, columns))
            _kernels.add_normal(*rows.products(columns), *indices, *weights, block)
            if self._models:
                scaled = other.weights * np.sqrt(problem.precision)
                overlaps = problem.gains.overlaps(index, self.fit.active, self._models[index], rows, scaled)
                block[:, len(own.weights) :] += overlaps
        return block

    def solve(self, vector: np.ndarray) -> np.ndarray:
        return cho_solve((self.factor, True), vector, check_finite=False)

    @cached_property
    def _root(self) -> np.ndarray:
        """R with covariance = Rᵀ R."""
        return lapack.dtrtri(self.factor, lower=True)[0] if len(self.factor) else self.factor

    @cached_property
    def return_covariance(self) -> np.ndarray:
        """(return, parameter, parameter) marginal covariances; zero for what is not fitted."""
        free = self.fit.free
        rows = np.zeros((*free.shape, len(self.matrix)))
        rows[free] = self._root.T[: free.sum()]
        return rows @ rows.swapaxes(1, 2)

    @cached_property
    def term_variance(self) -> np.ndarray:
        """(active term,) marginal variances."""
        return (self._root[:, self.fit.free.sum() :] ** 2).sum(axis=0)

    def absorbed(
        self, other: Jacobian, without: np.ndarray, descent: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """B and b such that the fit takes Bᵀ B from `other`'s normal matrix and Bᵀ b from its descent.

        The returns marked in `without` (return,) take no part.
        """
        owner = np.nonzero(self.fit.free)[0]
        kept = np.append(~without[owner], np.ones(len(self.fit.active), bool))
        factor = self.factor if kept.all() else _cholesky(self.matrix[kept][:, kept])
        block = np.vstack([self.against(other), descent])[:, kept].T
        solved = solve_triangular(factor, block, lower=True, check_finite=False) if kept.any() else block
        return solved[:, :-1], solved[:, -1]


def _cholesky(matrix: np.ndarray) -> np.ndarray:
    """Lower factor. Single-precision products can leave the matrix a shade indefinite, so it is loaded."""
    for loading in 10.0 ** np.arange(-6, 1):
        loaded = matrix.copy()
        loaded.flat[:: len(matrix) + 1] *= 1 + loading
        factor, failed = lapack.dpotrf(loaded.T, lower=True, overwrite_a=True)
        if not failed:
            return factor
    raise np.linalg.LinAlgError("the normal matrix is not positive definite")


def refine(
    fit: Fit, temperature: float = 1.0, steps: int = 15, goal: float = np.inf
) -> tuple[Fit, Curvature]:
    """Descend until a step promises little beside noise at `temperature`, or the cost cannot reach `goal`.

    The normal matrix is approximate, so it serves as the first guess of L-BFGS, and is renewed only when
    many returns have moved far.
    """
    curvature, tolerance = Curvature(fit), temperature * (0.3 + _SLACK * len(fit.returns))
    history: list[tuple[np.ndarray, np.ndarray]] = []
    for _ in range(steps):
        step = _quasi_newton(curvature, history, fit.descent)
        slope = step @ fit.descent
        if slope / 2 < tolerance or fit.cost - 2 * slope > goal:
            break
        for _ in range(_RETRIES):
            trial = fit.stepped(step)
            if trial.cost < fit.cost:
                break
            shrink = np.clip(slope / (2 * (trial.cost - fit.cost + slope)), 0.1, 0.5)
            step, slope = step * shrink, slope * shrink
        else:
            break
        fit, before = trial, fit
        if np.mean(_changes(curvature.fit, fit) > _STALE) > 0.1:
            curvature, history = Curvature(fit), []
        elif (moved := fit.parameters - before.parameters) @ (bent := before.descent - fit.descent) > 0:
            history.append((moved, bent))
    return fit, Curvature(fit) if (_changes(curvature.fit, fit) > _STALE).any() else curvature


def _quasi_newton(
    curvature: Curvature, history: list[tuple[np.ndarray, np.ndarray]], descent: np.ndarray
) -> np.ndarray:
    if not history:
        return curvature.solve(descent)
    moved, bent = history[-1]
    share = moved @ descent / (moved @ bent)
    step = _quasi_newton(curvature, history[:-1], descent - share * bent)
    return step + (share - bent @ step / (moved @ bent)) * moved


def _changes(before: Fit, after: Fit) -> np.ndarray:
    """(return,) how far each has moved: in cells, or as a fraction of twice its amplitude."""
    old, new = before.returns, after.returns
    moved = abs(after.problem.region.in_cells(new.position - old.position)).max(axis=1)
    grown = np.linalg.norm(new.amplitude - old.amplitude, axis=1) / np.linalg.norm(new.amplitude, axis=1)
    return np.maximum(moved, grown / 2)
