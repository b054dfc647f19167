"""The common height of a look: a posterior over one number, the rise of all its scatterers together.

A rise moves them along the normal of the slant plane. Its posterior is

    p(rise) ∝ radar(rise) · box(rise) · Σ_h ground(h) · prior(h + rise).

`radar` is how likely the offsets are that the rise implies, `box` says that the target is in the user's box,
`ground` is the evidence that the ground is at height h as the look was solved, and `prior` is where the
ground is believed to be. There is a mode for each height sidelobe, so one error bar cannot describe it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import uniform_filter1d

from sarsparse.grid import Grid
from sarsparse.results.schema import LISTED

_STEPS_A_CELL = 32
_GUARD_CELLS = 3  # beyond the height of the box
_MOST_CELLS = 60  # of rise, either way
# The ground about z = 0: weights and scales, in cells, of a normal and then of Cauchy distributions.
_AT_ZERO, _OFF_ZERO = (0.96, 0.15), [(0.025, 1.0), (0.015, 10.0)]
_AS_STATED = 0.05  # cells: standard error of a ground height that the user gives
_MISSTATED = 1e-12  # the least density, a cell, of ground that is not at that height
_TILTED = 15.0  # nats; clear ground at a stated height outweighs the radar's prior by no more than this


@dataclass(frozen=True)
class Site:
    """What is believed of a target's heights before its data is seen."""

    grid: Grid
    ground_z: float | None  # m, if the user stated it
    cell: float  # height resolution, m; 0 if the data holds no height
    axis: int = 2  # along which height runs; there is no ground unless it is z

    @property
    def span(self) -> float:
        """The greatest rise either way, m."""
        return float(self.rises[-1])

    @cached_property
    def rises(self) -> np.ndarray:
        """(rise,) evenly spaced, m, with zero in the middle."""
        if not self.cell:
            return np.zeros(1)
        cells = min(self.grid.size[self.axis] / self.cell + _GUARD_CELLS, _MOST_CELLS)
        half = int(cells * _STEPS_A_CELL)
        return np.arange(-half, half + 1) * self.cell / _STEPS_A_CELL

    @property
    def level(self) -> float:
        """The height in the box that is nearest the ground."""
        if self.axis != 2:
            return self.grid.center[self.axis]
        return float(np.clip(self.ground_z or 0, *self.grid.corners[[0, -1], 2]))

    @property
    def heights(self) -> np.ndarray:
        """(rise,) where the ground is sought, m."""
        return self.level + self.rises

    def log_box(self, heights: np.ndarray) -> np.ndarray:
        """(rise,) ln prior that the target, with scatterers at these `heights`, is amid the box."""
        if not len(heights):
            return np.zeros(len(self.rises))
        away = np.median(heights) + self.rises - self.grid.center[self.axis]
        return -0.5 * (away / (self.grid.size[self.axis] / 3 + self.cell)) ** 2

    @cached_property
    def _ground_prior(self) -> np.ndarray:
        """The probability of each height that is a sum of one of `heights` and one of `rises`."""
        heights = self.level + np.arange(1 - len(self.rises), len(self.rises)) * self.cell / _STEPS_A_CELL
        if self.ground_z is None:
            cells, (weight, sigma) = heights / self.cell, _AT_ZERO
            elsewhere = sum(share * scale / np.pi / (scale**2 + cells**2) for share, scale in _OFF_ZERO)
            return (weight * _normal(cells, sigma) + elsewhere) / _STEPS_A_CELL
        return (_normal((heights - self.ground_z) / self.cell, _AS_STATED) + _MISSTATED) / _STEPS_A_CELL

    def log_ground(self, evidence: np.ndarray) -> np.ndarray:
        """(rise,) ln likelihood, from the ln Bayes factor `evidence` of ground at each of `heights`.

        Ground that lies beyond those heights cannot be seen, so its factor is 1.
        """
        if self.axis != 2:
            return np.zeros(len(evidence))
        top = max(evidence.max(), 0)
        factor = np.exp(np.maximum(evidence - top, -200))
        seen = np.correlate(self._ground_prior, factor, "valid")
        running = np.append(0, self._ground_prior.cumsum())
        beyond = np.maximum(1 - (running[len(factor) :] - running[: len(factor)]), 0)
        return top + np.log(seen + beyond * np.exp(-top))

    def log_radar(self, log_prior: np.ndarray) -> np.ndarray:
        """The radar's (rise,) prior, giving way where the user has stated the ground."""
        return log_prior if self.ground_z is None else np.logaddexp(log_prior, log_prior.max() - _TILTED)

    def ground_weights(self, log_rest: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """(height,) probability of the ground at each of `heights`, given ln radar · box and its `evidence`.

        What they lack of summing to one is the probability that it lies beyond them.
        """
        rest = normalised(log_rest)
        prior = np.correlate(self._ground_prior, rest, "valid")
        total = np.logaddexp.reduce(np.log(rest) + self.log_ground(evidence))
        return np.exp(np.log(prior) + evidence - total)


def _normal(values: np.ndarray, sigma: float) -> np.ndarray:
    return np.exp(-0.5 * np.minimum((values / sigma) ** 2, 100)) / (np.sqrt(2 * np.pi) * sigma)


def normalised(log: np.ndarray) -> np.ndarray:
    """Probabilities that sum to one, none of them zero, from their logarithms."""
    weights = np.exp(np.maximum(log - log.max(), -200))
    return weights / weights.sum()


@dataclass(frozen=True)
class CommonHeight:
    """A posterior in a few numbers. A mode is all that lies within a cell of its middle."""

    rise: float  # m: the mean of the likeliest mode, or 0 if that is within a step of it
    probability: float  # of that mode
    mode_sigma: float  # m rms within it
    sigma: float  # m rms about `rise`, over all modes
    rival: float  # m from `rise` to the next mode
    rival_probability: float

    @classmethod
    def of(
        cls, rises: np.ndarray, log_posterior: np.ndarray, cell: float, at: float | None = None
    ) -> "CommonHeight":
        """From evenly spaced `rises`, m. With `at`, that rise is taken whatever its probability."""
        weights, step = normalised(log_posterior), rises[1] - rises[0]
        mass = uniform_filter1d(weights, 2 * round(cell / step / 4) + 1, mode="constant")
        own = abs(rises - (rises[mass.argmax()] if at is None else at)) <= cell
        core = abs(rises - rises[mass.argmax()]) <= cell / 2
        rise = np.average(rises[core], weights=weights[core])
        rise = rise * (abs(rise) > cell / _STEPS_A_CELL) if at is None else at

        def spread(about: float, among: np.ndarray | slice) -> float:
            squares = np.average((rises[among] - about) ** 2, weights=weights[among])
            return float(np.sqrt(squares + step**2 / 12))

        next_best = rises[np.where(own, -1, mass).argmax()]
        rival = ~own & (abs(rises - next_best) <= cell)
        return cls(
            rise=float(rise),
            probability=float(weights[own].sum()),
            mode_sigma=spread(rise, own),
            sigma=spread(rise, slice(None)),
            rival=float(np.average(rises[rival], weights=weights[rival]) - rise),
            rival_probability=float(weights[rival].sum()),
        )

    @property
    def is_settled(self) -> bool:
        return self.probability >= 1 - LISTED
