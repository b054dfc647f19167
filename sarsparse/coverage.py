"""Which pulses hold a box without aliasing. Reads no samples.

A pulse holds a window of range, c / (2 · frequency step) long or as long as its saved swath. From one pulse
to the next it holds a window of range rate, half a wavelength wide, about the rate of its reference point.
An echo from outside either window cannot be told from one inside, so only a box inside both can be solved.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from sarsparse.errors import InputError
from sarsparse.geometry import in_order, sampling_step, sweep
from sarsparse.grid import Grid
from sarsparse.phase_history import SPEED_OF_LIGHT, Outline

_AXES = ("range", "cross-range")
_FEWEST = 8  # pulses that must hold a box, if not all do


class BoxError(InputError):
    """The data cannot hold a box. `cause` says why, for a caller who has other advice than the message's."""

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause}: {advice}" if advice else cause)
        self.cause = cause


@dataclass(frozen=True)
class Windows:
    """What each pulse holds. Pairs are range, m, and the change of range in one step along the track, m."""

    antenna: np.ndarray  # (3, pulse) m
    step: np.ndarray  # (3, pulse) m to the next pulse of the track, were none missing
    middle: np.ndarray  # (2, pulse)
    half_width: np.ndarray  # (2, pulse)
    unaimed: (
        np.ndarray
    )  # (pulse,) whether its reference range is fixed, so that it may as well look broadside

    @classmethod
    def of(cls, outline: Outline, center: ArrayLike = (0, 0, 0)) -> "Windows":
        """The windows of any pulses. `center` is roughly where the scene lies."""
        if not np.isfinite(outline.reference_range).all():
            raise InputError("a reference range is not a finite number")
        antenna, angles = np.ascontiguousarray(outline.antenna.T), sweep(outline, center)
        step, unaimed = np.zeros_like(antenna), np.zeros(len(outline), bool)
        drift, half_rate = np.zeros((2, len(outline)))
        aim = antenna if outline.reference_point is None else antenna - outline.reference_point.T
        for pulses in outline.track_pulses:
            pulses = pulses[in_order(angles[pulses])]
            track, reference = antenna[:, pulses], outline.reference_range[pulses]
            half_rate[pulses] = SPEED_OF_LIGHT / 4 / outline.frequency(pulses[0]).max(initial=1)
            unaimed[pulses] = fixed = outline.reference_point is None and np.ptp(reference) == 0
            told = fixed or outline.reference_point is not None
            step[:, pulses], drift[pulses] = _steps(
                track, 0 * reference if told else _aim_off(track, reference)
            )

        rate = _dots(step, aim) / np.maximum(_lengths(aim), 1e-30) + drift
        near, far = _swaths(outline)
        return cls(
            antenna,
            step,
            np.array([(near + far) / 2, rate]),
            np.array([(far - near) / 2, half_rate]),
            unaimed,
        )

    def about(self, grid: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A box against the windows, each as (range or cross-range, pulse) in metres.

        Returns:
            How far its middle lies from theirs, its half width, and their half width.
        """
        offset, half = self.antenna - np.array(grid.center)[:, None], np.array(grid.size)[:, None] / 2
        nearest, furthest = _lengths(np.maximum(abs(offset) - half, 0)), _lengths(abs(offset) + half)
        distance = np.maximum(_lengths(offset), 1e-30)
        rate = _dots(self.step, offset) / distance
        across = self.step - rate * offset / distance
        metres = distance / np.maximum(_lengths(across), 1e-30)  # of cross-range, for a unit of rate
        aside = rate - self.middle[1]
        aside = np.where(self.unaimed & (abs(rate) < abs(aside)), rate, aside)
        return (
            np.array([(nearest + furthest) / 2 - self.middle[0], aside * metres]),
            np.array([(furthest - nearest) / 2, (abs(across) * half).sum(axis=0) * metres / distance]),
            np.array([self.half_width[0], self.half_width[1] * metres]),
        )

    def holding(self, grid: Grid) -> np.ndarray:
        """(pulse,) whether each holds the whole box. Refuses a box that is too large, or that none holds."""
        offset, half, limit = self.about(grid)
        aimed = (abs(offset) <= limit).all(axis=0)
        if (too_large := (half > limit) & aimed).any():
            axis, pulse = np.unravel_index(np.argmax(too_large * half / limit), half.shape)
            raise BoxError(
                f"the box spans {2 * half[axis, pulse]:.3g} m in {_AXES[axis]}{self._from(pulse)}, and the "
                f"unambiguous scene only {2 * limit[axis, pulse]:.3g} m",
                "use a smaller size",
            )
        excess = (abs(offset) + half) / limit
        held = (excess <= 1).all(axis=0)
        if np.count_nonzero(held) < min(_FEWEST, len(held)):
            pulse = np.where(held, np.inf, excess.max(axis=0)).argmin()
            axis = excess[:, pulse].argmax()
            raise BoxError(
                f"the box lies outside the unambiguous scene of the pulses. At best it reaches "
                f"{(excess * limit)[axis, pulse]:.3g} m from the middle of that scene in {_AXES[axis]}, "
                f"where the limit is ±{limit[axis, pulse]:.3g} m",
                "change its center or size" if aimed.any() else "change its center",
            )
        return held

    def _from(self, pulse: np.intp) -> str:
        x, y, _ = self.antenna[:, pulse]
        return f" from azimuth {np.degrees(np.arctan2(y, x)) % 360:.0f}°"


def holding(ph: xr.Dataset, grid: Grid) -> xr.Dataset:
    """The pulses of `ph` that hold the box, with a warning if others are left out."""
    if not isinstance(grid, Grid):
        raise InputError(f"expected a sarsparse.Grid, not {type(grid).__name__}")
    held = Windows.of(Outline.of(ph), grid.center).holding(grid)
    if held.all():
        return ph
    warnings.warn(left_out(held), stacklevel=3)
    return ph.isel(pulse=held)


def left_out(held: np.ndarray, which: str = "") -> str:
    """A sentence on the pulses that are not `held`, which may be said to be of `which` passes."""
    return (
        f"Left out, since the box lies outside their unambiguous scene: {np.count_nonzero(~held):,} of "
        f"{len(held):,} pulses{which and ', in ' + which}."
    )


def _dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ip,ip->p", first, second)


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(_dots(vectors, vectors))


def _aim_off(antenna: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """(pulse,) how much further than the origin lies the point that a track's reference range follows, m.

    For a point p, reference² − |antenna|² = |p|² − 2 p · antenna. The fit of that leaves out what autofocus
    adds pulse by pulse.
    """
    distance = _lengths(antenna)
    beyond, total = reference - distance, np.maximum(abs(reference) + distance, 1e-30)
    if np.ptp(beyond) < 1e-6:
        return 0 * beyond
    squares, places = beyond * total, antenna.T - antenna.mean(axis=1)
    slope = np.linalg.lstsq(places, squares - squares.mean(), rcond=1e-5)[0]
    return (squares.mean() + places @ slope) / total


def _steps(antenna: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (3, pulse) step at each place of an ordered track, and the (pulse,) change of `values` over it.

    A pulse takes the shorter of the steps on its two sides, cut to the track's usual length: pulses that are
    missing raise the sidelobes, but alias nothing.
    """
    moves = np.diff(np.vstack([antenna, values]))
    length = _lengths(moves[:3])
    moved = length > 1e-3 * length.mean() if len(length) else length > 0  # a place may be visited twice
    if not moved.any():
        return np.zeros_like(antenna), np.zeros_like(values)
    moves, length = moves[:, moved], length[moved]
    moves *= np.minimum(np.partition(length, len(length) // 4)[len(length) // 4] / length, 1)
    following = np.append(0, moved.cumsum())
    before, after = np.maximum(following - 1, 0), np.minimum(following, len(length) - 1)
    chosen = moves[:, np.where(length[before] < length[after], before, after)]
    return chosen[:3], chosen[3]


def _swaths(outline: Outline) -> tuple[np.ndarray, np.ndarray]:
    """(pulse,) nearest and furthest range that is held, m from the antenna.

    Unless the source says otherwise, the window is centred on the reference range, but starts no nearer than
    the antenna. Data with no reference range whose origin lies beyond that window is centred on its origin.
    """
    reference = outline.reference_range
    stride = max(sampling_step(outline.sample), 1)  # more than 1 if samples were selected
    length = SPEED_OF_LIGHT / 2 / abs(outline.frequency_step * stride)
    if outline.swath_start is not None and outline.swath_end is not None:
        middle = reference + (outline.swath_start + outline.swath_end) / 2
        length = np.minimum(length, outline.swath_end - outline.swath_start)
        return middle - length / 2, middle + length / 2
    to_origin = _lengths(outline.antenna.T)
    if (reference <= 0).all() and np.median(to_origin - length) > 0:
        reference = to_origin
    near = np.maximum(reference - length / 2, 0)
    return near, near + length
