"""The even grid that a list of frequencies lies on, though they were rounded or some are left out."""

from typing import NamedTuple

import numpy as np

from sarsparse.errors import InputError
from sarsparse.io.checks import MAX_SAMPLES_PER_PULSE, UNEVENNESS, check_band

_SINGLE = float(np.finfo(np.float32).eps)
_MOST_DIGITS = 6  # with more, printing costs no more than float32 does
_FEWEST_ROUNDED = 8  # frequencies; a line passes near any handful of round numbers
_SPARSEST = 0.1  # share of a grid that is filled; any frequencies lie on a grid that is fine enough


class FrequencyGrid(NamedTuple):
    """Frequency n is ``start + step · places[n]``, in Hz."""

    start: float
    step: float
    places: np.ndarray  # (sample,) rising from 0; it skips over notches

    @property
    def notches(self) -> int:
        """How many runs of the grid are left out."""
        return int(np.count_nonzero(np.diff(self.places) > 1))


def frequency_grid(frequency: np.ndarray) -> FrequencyGrid:
    """The grid of (sample,) rising frequencies in Hz.

    The difference of two neighbours is wrong by enough to blur an image, even in float32. The line through
    all of them is not.
    """
    if len(frequency) < 2 or not np.isfinite(frequency).all():
        raise InputError("there must be two or more frequencies, all finite")
    check_band(frequency.min(), frequency[-1] - frequency[0])
    exact = _fit(frequency, 0.0)
    if exact and exact.notches <= 2:
        return exact
    # Steps of 1.47 MHz, printed to 1 MHz, are also an exact grid of 1 MHz that is full of notches.
    if grids := [grid for grid in (exact, _fit(frequency, _rounding(frequency))) if grid]:
        return min(grids, key=lambda grid: grid.notches)
    steps = np.diff(frequency)
    raise InputError(
        "the frequencies must be evenly spaced, but for rounding and notches; "
        f"their steps run from {steps.min():.6g} to {steps.max():.6g} Hz"
    )


def _rounding(frequency: np.ndarray) -> float:
    """The unit, in Hz, of the last digit to which the frequencies seem to have been printed; 0 if none."""
    if len(frequency) < _FEWEST_ROUNDED:
        return 0.0
    decade = 10 ** np.floor(np.log10(frequency))
    for digits in range(1, _MOST_DIGITS + 1):
        unit = decade / 10 ** (digits - 1)
        if (abs(frequency - unit * np.rint(frequency / unit)) <= _SINGLE * frequency).all():
            return float(unit.max())
    return 0.0


def _fit(frequency: np.ndarray, rounding: float) -> FrequencyGrid | None:
    """The grid from which the frequencies stray by no more than `rounding` explains, if there is one."""
    steps, slack = np.diff(frequency), _SINGLE * frequency.max()
    if steps.min() < 0 or steps.min() + rounding <= 0:
        return None
    notch = steps > steps.min() + max(rounding + 2 * slack, steps.min() / 2)

    # The runs between notches give the step, which then tells how many samples each notch spans.
    run = np.append(0, notch.cumsum())
    place = np.arange(len(frequency))
    mean_place, mean_frequency = (
        np.bincount(run, values) / np.bincount(run) for values in (place, frequency)
    )
    step = _slope(place - mean_place[run], frequency - mean_frequency[run])
    if step <= 0:
        return None
    skipped = np.rint(np.diff(mean_frequency) / step - np.diff(mean_place))
    index = place + np.append(0, skipped.cumsum())[run]
    if index[-1] >= min(len(index) / _SPARSEST, MAX_SAMPLES_PER_PULSE + len(index)) or (skipped < 0).any():
        return None

    step = _slope(index - index.mean(), frequency - frequency.mean())
    start = frequency.mean() - step * index.mean()
    stray = abs(frequency - start - step * index).max()
    if stray > UNEVENNESS * step + slack + 0.75 * rounding:  # half a unit, and the error of the line
        return None
    return FrequencyGrid(float(start), float(step), index.astype(int))


def _slope(x: np.ndarray, y: np.ndarray) -> float:
    """Of the least-squares line through the origin."""
    return float((x * y).sum() / (x**2).sum())
