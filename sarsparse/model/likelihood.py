"""The likelihood of a look, with the Gaussian priors on its continuous parameters.

The samples are y = gain · Σ echoes + background, and the background has the covariance W⁻¹ / precision in
each channel. Up to a constant, −ln(likelihood · priors) is the *cost*, in nats:

    Σ_channel precision · rᴴ W r + Σ θ² / (2 · prior variance),    r = y − gain · Σ echoes.

Its first term is the *misfit*. θ runs over amplitudes, fadings and the terms of the gains.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from sarsparse.model.background import Whitener
from sarsparse.model.forward import Folded, ForwardModel, Samples, Sources
from sarsparse.model.gains import Gains
from sarsparse.model.gram import Factors, Separable
from sarsparse.model.region import Region
from sarsparse.model.scatterers.kind import Limits
from sarsparse.model.scatterers.table import FADING, OWN, SHAPES, Scatterers

_DEEPEST_FADE = 3.0  # nepers of slope or curve; a steeper pattern is a flash outside the look


@dataclass(frozen=True)
class Problem:
    """The data of a look, with the present values of its hyperparameters."""

    forward: ForwardModel
    region: Region
    data: Samples
    whitener: Whitener
    gains: Gains
    precision: np.ndarray  # (channel,) 1 / noise variance
    amplitude_variance: float  # a loose prior, in units of the noise, that holds back huge opposed pairs
    term_variance: np.ndarray  # (term,) prior variances of the calibration; 0 holds a term where it is
    fading_variance: np.ndarray = field(default_factory=lambda: np.array([0.01, 0]))  # of slope and curve
    turn: Samples | None = None  # the calibration's phase as last seen, which the clutter shares

    @classmethod
    def of(cls, region: Region, like: Gains | None = None) -> "Problem":
        """Before anything is known of the noise. The calibration's terms are those of `like`, if given."""
        spot = region.spot
        forward, gains = ForwardModel(spot), Gains(spot, like)
        data = [stack.samples for stack in spot.stacks]
        whitener = Whitener([Separable(stack, spot) for stack in spot.stacks], middle=region.origin)
        precision, term_variance = np.ones(forward.channels), np.zeros(len(gains.family))
        return cls(forward, region, data, whitener, gains, precision, 1.0, term_variance)

    @property
    def separable(self) -> list[Separable]:
        return self.whitener.separable

    def prior_variance(self, scatterers: Scatterers) -> np.ndarray:
        """(scatterer, SHAPES + 2 · channel), zero for what is not fitted.

        The amplitude of a scatterer with an extent is that of all its cells together.
        """
        variance = np.zeros((len(scatterers), SHAPES + 2 * len(self.precision)))
        variance[:, : self.region.dimensions] = np.inf
        variance[:, FADING] = self.fading_variance
        for rows, column, limits in self.limits(scatterers):
            variance[rows, column] = limits.variance
        cells = np.maximum(scatterers.extent / self.region.cell[1], 1)
        variance[:, SHAPES:] = cells[:, None] ** 2 * (self.amplitude_variance / 2 / self.precision).repeat(2)
        return variance

    def limits(self, scatterers: Scatterers) -> Iterator[tuple[np.ndarray, int, Limits]]:
        """For each parameter of the kinds present: its rows, its column of the shape, and its limits."""
        spot = self.region.spot
        for kind, rows, _ in scatterers.shaped():
            for column, limits in enumerate(kind.limits(spot.view, spot.reach), OWN):
                yield rows, column, limits

    def frees_the_same(self, other: "Problem") -> bool:
        """Whether both fit the same calibration terms and fadings."""
        mine, theirs = (np.append(p.term_variance, p.fading_variance) > 0 for p in (self, other))
        return bool((mine == theirs).all())

    def factors(self, scatterers: Scatterers, variants: tuple[int, int] = (1, 1)) -> list[Factors]:
        """For each stack; see `Separable.factors`."""
        return [part.factors(scatterers, self.whitener.origin, variants) for part in self.separable]

    def products(self, half_whitened: list[Factors]) -> np.ndarray:
        """(channel, scatterer, scatterer) echoᴴ W echo, from plain factors under a square root of W."""
        return self.by_channel([np.multiply(*factors.products(factors)) for factors in half_whitened])

    def gram(self, scatterers: Scatterers) -> np.ndarray:
        """(channel, scatterer, scatterer) echoᴴ W echo."""
        return self.products(self.whitener.half_whitened(self.factors(scatterers)))

    def dots(self, factors: list[Factors], others: list[Factors]) -> np.ndarray:
        """(channel, scatterer, 4) each unit echo, and its slopes by u, v, w, times W · the other's."""
        whitened = self.whitener.whitened(others)
        return self.by_channel(
            [p.dots(*pair) for p, *pair in zip(self.separable, factors, whitened, strict=True)]
        )

    def by_channel(self, values: list[np.ndarray]) -> np.ndarray:
        """(channel, ...) sums of one array for each stack."""
        total = np.zeros((self.forward.channels, *values[0].shape), complex)
        for stack, value in zip(self.region.spot.stacks, values, strict=True):
            total[stack.channels] += value
        return total


class Fit:
    """A problem at given scatterers and calibration terms."""

    def __init__(self, problem: Problem, scatterers: Scatterers, terms: np.ndarray) -> None:
        self.problem, self.scatterers, self.terms = problem, scatterers, terms

    def under(self, **changes: Any) -> "Fit":
        """The same parameters in a changed problem, without redoing what the change leaves alone."""
        other = Fit(replace(self.problem, **changes), self.scatterers, self.terms)
        for name, inputs in _DEPENDS_ON.items():
            if name in vars(self) and not inputs & changes.keys():
                vars(other)[name] = vars(self)[name]
        return other

    @cached_property
    def gain(self) -> Samples | None:
        """The calibration's factor on each sample, or None while all its terms are zero."""
        return self.problem.gains.factors(self.terms)

    @cached_property
    def sources(self) -> Sources:
        return self.problem.forward.spread(self.scatterers)

    @cached_property
    def model(self) -> Samples:
        """gain · Σ echoes."""
        return _times(self.problem.forward.echo(self.sources), self.gain)

    @cached_property
    def residual(self) -> Samples:
        """r."""
        return [data - model for data, model in zip(self.problem.data, self.model, strict=True)]

    @cached_property
    def whitened(self) -> Samples:
        """W r."""
        turn = self.problem.turn
        return _times(self.problem.whitener.samples(_times(self.residual, turn, conjugate=True)), turn)

    @cached_property
    def weighted_residual(self) -> Samples:
        """conj(gain) · W r: the samples whose inner product with a unit echo is its correlation."""
        return _times(self.whitened, self.gain, conjugate=True)

    @cached_property
    def folded(self) -> Folded:
        return self.problem.forward.fold(self.weighted_residual)

    def correlate(self, scatterers: Scatterers) -> np.ndarray:
        """The residual's inner products with any `scatterers`; see `ForwardModel.correlate`."""
        return self.problem.forward.correlate(self.problem.forward.spread(scatterers), self.folded)

    def pulse_sums(self, points: Scatterers) -> list[np.ndarray]:
        """The same pulse by pulse; see `ForwardModel.pulse_sums`."""
        return self.problem.forward.pulse_sums(self.problem.forward.spread(points), self.folded)

    @cached_property
    def misfit(self) -> float:
        """Σ precision · rᴴ W r."""
        total, stacks = 0.0, self.problem.forward.spot.stacks
        for stack, *pair in zip(stacks, self.residual, self.whitened, strict=True):
            residual, whitened = (part.view(np.float32).reshape(*part.shape[:2], -1) for part in pair)
            by_channel = np.vecdot(residual, whitened).sum(axis=1, dtype=float)
            total += by_channel @ self.problem.precision[stack.channels]
        return float(total)

    @cached_property
    def _prior_variance(self) -> np.ndarray:
        return self.problem.prior_variance(self.scatterers)

    @cached_property
    def free(self) -> np.ndarray:
        """(scatterer, SHAPES + 2 · channel) which parameters are fitted."""
        return self._prior_variance > 0

    @cached_property
    def owner(self) -> np.ndarray:
        """The scatterer that each of those belongs to."""
        return self.free.nonzero()[0]

    @cached_property
    def active(self) -> np.ndarray:
        """Positions of the calibration terms that are fitted."""
        return self.problem.term_variance.nonzero()[0]

    @cached_property
    def parameters(self) -> np.ndarray:
        """The free parameters of the scatterers, row by row, and then the active terms."""
        return np.concatenate([self.scatterers.table[self.free], self.terms[self.active]])

    @cached_property
    def prior_precision(self) -> np.ndarray:
        return 1 / np.concatenate([self._prior_variance[self.free], self.problem.term_variance[self.active]])

    @cached_property
    def cost(self) -> float:
        """See the module's docstring."""
        return self.misfit + float(self.prior_precision @ self.parameters**2) / 2

    @cached_property
    def sums(self) -> np.ndarray:
        """The residual's inner products with the fit's own scatterers."""
        return self.problem.forward.correlate(self.sources, self.folded)

    @cached_property
    def slopes(self) -> np.ndarray:
        """(scatterer, parameter) −∂misfit by every parameter of the scatterers, free or not."""
        sums = self.sums * 2 * self.problem.precision[:, None]
        by_shape = np.vecmat(self.scatterers.amplitude, sums[..., 1:]).real
        return Scatterers(by_shape, sums[..., 0], self.scatterers.kind).table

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
        table, terms, count = self.scatterers.table, self.terms.copy(), len(step) - len(self.active)
        table[self.free] += step[:count]
        terms[self.active] += step[count:]
        for rows, column, limits in self.problem.limits(self.scatterers):
            table[rows, column] = table[rows, column].clip(limits.low, limits.high)
        table[:, FADING] = np.minimum(np.maximum(table[:, FADING], -_DEEPEST_FADE), _DEEPEST_FADE)
        table[:, :3] = self.problem.region.confine(table[:, :3])
        return Fit(self.problem, self.scatterers.with_table(table), terms)


# The costly results that `Fit.under` carries over, and the changes to a problem that spoil each.
_DEPENDS_ON: dict[str, set[str]] = {
    "gain": set(),
    "sources": set(),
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
