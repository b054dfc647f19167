"""The joint fit of every return and calibration term, off the grid: its cost and the slopes of that.

The cost, in nats, is Σ_channel precision · rᴴ W r + Σ θ² / (2 · prior variance), with r = y − gain · echo.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from sarsparse.model.background import Whitener
from sarsparse.model.forward import Folded, Points, Response, Samples
from sarsparse.model.gains import Gains
from sarsparse.model.gram import Factors, Separable
from sarsparse.model.region import Region
from sarsparse.model.scatterers.table import CURVE, HEADING, LENGTH, SHAPES, SLOPE, Returns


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
    bend_variance: np.ndarray = field(default_factory=lambda: np.array([0.01, 0]))  # of slope and curve
    turn: Samples | None = None  # the calibration's phase as last seen, which the clutter shares

    @classmethod
    def of(cls, region: Region, like: Gains | None = None) -> "Problem":
        """Before anything is known of the noise. The calibration's terms are those of `like`, if given."""
        response = Response(region.spot)
        gains, data = Gains(response, like), [stack.samples for stack in region.spot.stacks]
        whitener = Whitener([Separable(part, response) for part in response.stacks], middle=region.origin)
        precision, term_variance = np.ones(response.channels), np.zeros(len(gains.family))
        return cls(response, region, data, whitener, gains, precision, 1.0, term_variance)

    @property
    def separable(self) -> list[Separable]:
        return self.whitener.separable

    def prior_variance(self, returns: Returns) -> np.ndarray:
        """(return, SHAPES + 2 · channel), zero for what is not fitted.

        A line's amplitude is that of all its cells together.
        """
        variance = np.zeros((len(returns), SHAPES + 2 * len(self.precision)))
        variance[:, : self.region.dimensions] = variance[returns.is_line, LENGTH : HEADING + 1] = np.inf
        variance[:, SLOPE : CURVE + 1] = self.bend_variance
        cells = np.maximum(returns.length / self.region.cell[1], 1)
        variance[:, SHAPES:] = cells[:, None] ** 2 * (self.amplitude_variance / 2 / self.precision).repeat(2)
        return variance

    def frees_the_same(self, other: "Problem") -> bool:
        """Whether both fit the same calibration terms and bends."""
        mine, theirs = (np.append(p.term_variance, p.bend_variance) > 0 for p in (self, other))
        return bool((mine == theirs).all())

    def factors(self, returns: Returns, variants: tuple[int, int] = (1, 1)) -> list[Factors]:
        """For each stack; see `Separable.factors`."""
        return [part.factors(returns, self.whitener.origin, variants) for part in self.separable]

    def products(self, shielded: list[Factors]) -> np.ndarray:
        """(channel, return, return) responseᴴ W response, from plain factors under a square root of W."""
        return self.by_channel([np.multiply(*factors.products(factors)) for factors in shielded])

    def gram(self, returns: Returns) -> np.ndarray:
        """(channel, return, return) responseᴴ W response."""
        return self.products(self.whitener.shielded(self.factors(returns)))

    def dots(self, factors: list[Factors], others: list[Factors]) -> np.ndarray:
        """(channel, return, 4) products of each response, and its slopes by u, v, w, with W · the other's."""
        whitened = self.whitener.whitened(others)
        return self.by_channel(
            [p.dots(*pair) for p, *pair in zip(self.separable, factors, whitened, strict=True)]
        )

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
        """The calibration's factor on each sample, or None while all its terms are zero."""
        return self.problem.gains.factors(self.terms)

    @cached_property
    def points(self) -> Points:
        return self.problem.response.spread(self.returns)

    @cached_property
    def model(self) -> Samples:
        return _times(self.problem.response.echo(self.points), self.gain)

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
    def folded(self) -> Folded:
        return self.problem.response.fold(self.pulled)

    def correlate(self, returns: Returns) -> np.ndarray:
        """The residual's inner products with any `returns`; see `Response.correlate`."""
        return self.problem.response.correlate(self.problem.response.spread(returns), self.folded)

    def pulse_sums(self, points: Returns) -> list[np.ndarray]:
        """The same pulse by pulse; see `Response.pulse_sums`."""
        return self.problem.response.pulse_sums(self.problem.response.spread(points), self.folded)

    @cached_property
    def misfit(self) -> float:
        """Σ precision · rᴴ W r."""
        total, stacks = 0.0, self.problem.response.spot.stacks
        for stack, *pair in zip(stacks, self.residual, self.whitened, strict=True):
            residual, whitened = (part.view(np.float32).reshape(*part.shape[:2], -1) for part in pair)
            by_channel = np.vecdot(residual, whitened).sum(axis=1, dtype=float)
            total += by_channel @ self.problem.precision[stack.channels]
        return float(total)

    @cached_property
    def _prior_variance(self) -> np.ndarray:
        return self.problem.prior_variance(self.returns)

    @cached_property
    def free(self) -> np.ndarray:
        """(return, SHAPES + 2 · channel) which parameters are fitted."""
        return self._prior_variance > 0

    @cached_property
    def owner(self) -> np.ndarray:
        """The return that each of those belongs to."""
        return self.free.nonzero()[0]

    @cached_property
    def active(self) -> np.ndarray:
        """Positions of the calibration terms that are fitted."""
        return self.problem.term_variance.nonzero()[0]

    @cached_property
    def parameters(self) -> np.ndarray:
        """The free parameters of the returns, row by row, and then the active terms."""
        return np.concatenate([self.returns.table[self.free], self.terms[self.active]])

    @cached_property
    def prior_precision(self) -> np.ndarray:
        return 1 / np.concatenate([self._prior_variance[self.free], self.problem.term_variance[self.active]])

    @cached_property
    def cost(self) -> float:
        return self.misfit + float(self.prior_precision @ self.parameters**2) / 2

    @cached_property
    def sums(self) -> np.ndarray:
        """The residual's inner products with the fit's own returns."""
        return self.problem.response.correlate(self.points, self.folded)

    @cached_property
    def slopes(self) -> np.ndarray:
        """(return, parameter) −∂misfit by every parameter of the returns, free or not."""
        sums = self.sums * 2 * self.problem.precision[:, None]
        by_shape = np.vecmat(self.returns.amplitude, sums[..., 1:]).real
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
        """The fit with `step` added to its parameters, which are then brought within their bounds."""
        table, terms, count = self.returns.table, self.terms.copy(), len(step) - len(self.active)
        table[self.free] += step[:count]
        terms[self.active] += step[count:]
        if (lines := self.returns.is_line).any():
            table[lines, LENGTH] = table[lines, LENGTH].clip(1e-3, 2 * self.problem.response.spot.reach[1])
        table[:, SLOPE : CURVE + 1] = np.minimum(np.maximum(table[:, SLOPE : CURVE + 1], -3), 3)
        table[:, :3] = self.problem.region.confine(table[:, :3])
        return Fit(self.problem, Returns.from_table(table), terms)


# The dear results that `Fit.under` carries over, and the changes to a problem that spoil each.
_DEPENDS_ON: dict[str, set[str]] = {
    "gain": set(),
    "points": set(),
    "model": set(),
    "residual": {"data"},
    "whitened": {"data", "whitener", "turn"},
    "folded": {"data", "whitener", "turn"},
    "sums": {"data", "whitener", "turn"},
}


def _times(samples: Samples, factors: Samples | None, conjugate: bool = False) -> Samples:
    if factors is None:
        return samples
    return [a * (b.conj() if conjugate else b) for a, b in zip(samples, factors, strict=True)]
