"""Whether a phase that sharpens a pass is the radar's error.

Sharpness alone is no proof. A curved panel, a flash or a tall reflector can be sharpened too, each by a phase
of its own. A radar's error is told from these because it is shared by points that stand apart, or because it
differs from pass to pass.
"""

from dataclasses import dataclass

import numpy as np

from sarsparse._trig import phasor
from sarsparse.imaging.repair.phase_error import estimate, peaks, power_spectra, resampled

GAIN = 1.2  # in peak power, 0.8 dB, from an error of 0.43 rad rms. Self-calibration takes up smaller ones.
_CLEAR_GAIN = 2.0  # that passes of one scene do not differ by
_POINTLIKE = 0.65  # sharpness that no phase gives to a flash
# Each is enough: so many points apart, with such a gain and sharpness. Curved panels stay short of them all.
_PROOFS = ((3, GAIN, 0.5), (2, _CLEAR_GAIN, _POINTLIKE), (2, 1.5, 0.85), (1, _CLEAR_GAIN, 0.85))
_APART = 2.0  # cells in cross-range


@dataclass(frozen=True)
class Trial:
    """The phase that best sharpens one pass, with what is needed to judge it."""

    rows: np.ndarray  # (row, step)
    across: np.ndarray  # (row,) the cross-range of each one's point, cells
    phase: np.ndarray  # (step,)
    of_height: np.ndarray  # (step,) the part of it that the scatterers' height could explain

    def gains(self, *rivals: np.ndarray) -> np.ndarray:
        """(row,) its peak without the phase, over the best of that as it is, or without a height or rival."""
        others = [peaks(self.rows * phasor(-other))[0] for other in (0 * self.phase, self.of_height, *rivals)]
        return peaks(self.rows * phasor(-self.phase))[0] / np.max(others, axis=0)

    def is_proved(self, *rivals: np.ndarray, fewest: int = 1) -> bool:
        """Whether it sharpens most rows, and enough points that stand apart: `fewest` or more."""
        gains = self.gains(*rivals)
        _, cells, sharpness = peaks(self.rows * phasor(-self.phase))
        for witnesses, gain, sharp in _PROOFS:
            places = np.sort((self.across + cells)[(gains > gain) & (sharpness > sharp)])
            if np.median(gains) > gain and _count_apart(places) >= max(witnesses, fewest):
                return True
        return False

    def is_unlike(self, others: list[np.ndarray]) -> bool:
        """Whether it makes points of the rows, as `others`, the phases of the other passes, do not."""
        if peaks(self.rows * phasor(-self.phase))[2].max() < _POINTLIKE or np.median(self.gains()) < GAIN:
            return False
        rivals = [resampled(phase, len(self.phase)) for phase in others]
        return bool(np.median(self.gains(*rivals)) > _CLEAR_GAIN) or self.is_proved(*rivals)


def holds_out(rows: np.ndarray) -> bool:
    """Whether the phase that sharpens the even steps of the (row, step) `rows` sharpens the odd ones too.

    A phase that is free enough makes a point of a row of noise, but only on the steps that it has seen.
    """
    odd = rows[:, 1::2]
    phase = np.interp(np.arange(1, rows.shape[1], 2), np.arange(0, rows.shape[1], 2), estimate(rows[:, ::2]))
    spectra = power_spectra(odd * phasor(-phase))
    power = spectra.max(axis=1)
    # The highest of n cells of noise has about ln n times their mean power, and seldom twice that.
    stands_out = np.median(power / spectra.mean(axis=1)) > 2 * np.log(len(phase))
    return bool(stands_out and np.median(power / peaks(odd)[0]) > 1)


def _count_apart(places: np.ndarray) -> int:
    """How many of the ascending `places` can be chosen, with `_APART` between them."""
    count, last = 0, -np.inf
    for place in places:
        if place > last + _APART:
            count, last = count + 1, place
    return count
