"""The rectangle that a target stands on, with intervals, from the posterior given its fused cloud.

Seen from above, a real point lies on the rectangle's outline, or anywhere inside it, or is a stray anywhere
in the box. The three shares are unknown, and each point is blurred by its own error. The posterior of
(x, y, length, width, heading, shares) is sampled by differential-evolution Metropolis (ter Braak).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sarsparse.geometry import wrap_degrees

WIDEST_GAP = 45.0  # degrees between looks that still go round a target
LEVEL = 0.95  # of the intervals
_FEWEST = 6.0  # points expected to be real
_MOST = 600  # points used
_ROUGHNESS = 0.015  # m; no target's outline is straighter
_LOGISTIC = np.sqrt(3) / np.pi  # scale of a logistic distribution of unit variance
_FAR = 30.0  # scales past which its tail is taken as flat, so that products stay within single precision
_WALKERS, _STEPS = 32, 360


@dataclass(frozen=True)
class Plan:
    """A cloud seen from above."""

    place: np.ndarray  # (point,) x + iy, m
    sigma: np.ndarray  # (point,) error along either axis, m
    probability: np.ndarray  # (point,)
    area: float  # of the box, m²

    @cached_property
    def sharpness(self) -> np.ndarray:
        """(point,) 1 over the scale of the logistic blur of each, 1/m."""
        return (1 / (_LOGISTIC * np.hypot(self.sigma, _ROUGHNESS))).astype(np.float32)


def goes_round(azimuths: np.ndarray) -> bool:
    """Whether looks at these rising azimuths (degrees) see every side."""
    return bool(np.diff(azimuths, append=azimuths[0] + 360).max() <= WIDEST_GAP)


def footprint(plan: Plan) -> dict[str, float]:
    """The `footprint_…` variables: posterior medians and intervals. All are NaN for too few points."""
    draws = _posterior(plan) if plan.probability.sum() >= _FEWEST else np.full((1, 5), np.nan)
    (x, y), (length, width), heading = draws.T[:2], abs(draws.T[2:4]), draws.T[4]
    heading = np.degrees(heading) + 90 * (width > length)
    usual = np.degrees(np.angle(np.exp(2j * np.radians(heading)).mean())) / 2
    heading = usual + wrap_degrees(heading - usual, 180)
    heading += np.median(heading) % 180 - np.median(heading)
    sizes = {"length": np.maximum(length, width), "width": np.minimum(length, width), "heading_deg": heading}
    quantiles = {"": 0.5, "_low": (1 - LEVEL) / 2, "_high": (1 + LEVEL) / 2}
    return {
        f"footprint_{name}{end}": float(np.quantile(values, quantile))
        for name, values in sizes.items()
        for end, quantile in quantiles.items()
    } | {"footprint_x": float(np.median(x)), "footprint_y": float(np.median(y))}


def _posterior(plan: Plan) -> np.ndarray:
    """(draw, 7) x, y, length, width, heading (rad), and ln odds of outline and of stray against inside."""
    rng = np.random.default_rng(0)
    used = rng.permutation(len(plan.place))[:_MOST]
    plan = Plan(plan.place[used], plan.sigma[used], plan.probability[used].astype(np.float32), plan.area)
    starts = _starts(plan)
    walkers = starts[_log_posterior(plan, starts).argmax()] + 0.01 * rng.normal(size=(_WALKERS, 7))
    walkers[:, 5:] += rng.normal(size=(_WALKERS, 2))
    current, draws = _log_posterior(plan, walkers), []
    halves = np.arange(_WALKERS).reshape(2, -1)
    for step in range(_STEPS):
        for moving, others in (halves, halves[::-1]):
            guides = walkers[rng.permutation(others)]
            stride = rng.uniform(0.1, 0.9, (len(moving), 1))
            trial = walkers[moving] + stride * (guides - np.roll(guides, 1, axis=0))
            proposed = _log_posterior(plan, trial)
            taken = proposed - current[moving] > -rng.exponential(size=len(moving))
            walkers[moving[taken]], current[moving[taken]] = trial[taken], proposed[taken]
        if step >= _STEPS // 2:
            draws.append(walkers.copy())
    return np.concatenate(draws)


def _starts(plan: Plan) -> np.ndarray:
    """(start, 7) at each heading, the rectangles that hold most points over a few densities of strays."""
    headings, levels = (grid.ravel() for grid in np.meshgrid(np.radians(np.arange(90)), [0.2, 1, 2]))
    turned = plan.place * np.exp(-1j * headings)[:, None]
    offsets, toll = np.array([turned.real, turned.imag]), levels * plan.probability.sum() / plan.area
    order = offsets.argsort(axis=2)
    spans = np.quantile(offsets, [0.3, 0.7], axis=2).swapaxes(0, 1)
    for axis in (0, 1, 0, 1):
        low, high = spans[1 - axis]
        weights = plan.probability * (
            (offsets[1 - axis] >= low[:, None]) & (offsets[1 - axis] <= high[:, None])
        )
        places, weights = (np.take_along_axis(values, order[axis], 1) for values in (offsets[axis], weights))
        spans[axis] = _richest_span(places, weights, toll * (high - low))
    middle = spans.mean(axis=1).T @ [1, 1j] * np.exp(1j * headings)
    sides = np.ptp(spans, axis=1) + _ROUGHNESS
    return np.column_stack(
        [middle.real, middle.imag, *sides, headings, 0 * levels - 1, 2 * np.log(levels / 2)]
    )


def _richest_span(offsets: np.ndarray, weights: np.ndarray, toll: np.ndarray) -> np.ndarray:
    """(2, row) ends of the stretch of rising (row, point) offsets with most weight, less `toll` a metre."""
    through = weights.cumsum(axis=1) - toll[:, None] * offsets
    before = through - weights
    last = (through - np.minimum.accumulate(before, axis=1)).argmax(axis=1)
    first = np.where(np.arange(offsets.shape[1]) <= last[:, None], before, np.inf).argmin(axis=1)
    return offsets[np.arange(len(offsets)), [first, last]]


def _log_posterior(plan: Plan, rectangles: np.ndarray) -> np.ndarray:
    """(rectangle,) under Jeffreys' prior on the shares, and flat ones on the rest."""
    x, y, length, width, heading, *odds = rectangles.T[..., None]
    turned = (plan.place - (x + 1j * y)).astype(np.complex64) * np.exp(-1j * heading).astype(np.complex64)
    sides = np.hypot([length, width], _ROUGHNESS).astype(np.float32)
    offsets = np.array([turned.real, turned.imag])
    (along, across), (ends, flanks) = _blurred_span(offsets, sides, plan.sharpness)
    log_shares = np.array([0 * x, *odds]) - np.logaddexp(0, np.logaddexp(*odds))
    inside, outline, stray = np.exp(log_shares).astype(np.float32)
    density = (
        inside / sides.prod(axis=0) * (along * across)
        + outline / (2 * sides.sum(axis=0)) * (ends * across + flanks * along)
        + stray / plan.area
    )
    # A false point is a stray.
    total = np.log(plan.probability * density + (1 - plan.probability) / plan.area).sum(axis=1, dtype=float)
    allowed = sides.max(axis=0) < 2 * abs(plan.place - plan.place[0]).max() + np.sqrt(plan.area)
    return np.where(allowed[:, 0], total + log_shares.sum(axis=0)[:, 0] / 2, -np.inf)


def _blurred_span(
    offset: np.ndarray, side: np.ndarray, sharpness: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The chance that each offset lies within ±side/2, and the density of its lying on either end."""
    past = (abs(offset) + np.array([-side / 2, side / 2])) * sharpness  # the nearer end, and the farther
    near, far = 1 / (1 + np.exp(past.clip(-_FAR, _FAR)))
    return near - far, (near * (1 - near) + far * (1 - far)) * sharpness
