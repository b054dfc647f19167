"""Height ambiguity. Few passes leave strong sidelobes along w, so returns at one u and v mimic each other."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.distance import cdist

from sarsparse._trig import phasor
from sarsparse.bayes import fbmp_gram
from sarsparse.imaging.peaks import is_peak
from sarsparse.model.region import Region
from sarsparse.model.scatterers.table import Returns

_COLUMN = 0.5  # cells in u and v within which returns can mimic one at another height
_PEAKS = 8  # of a column's image, where a return may hide
_MISMATCH = 2e-4  # noise, over a column's energy, that stands for its members' differences in u and v
_BEAM = 8  # of the search for other heights
_STRIDE = 3  # steps between the heights that other returns may take
_OUTLYING = 0.95  # discount on heights outside the searched region, which breaks ties between aliases


class Columns(NamedTuple):
    """Returns that share their u and v, and the peaks along w of their image, brightest first."""

    seed: np.ndarray  # (column,) the return whose company it is
    members: np.ndarray  # (column, return) bool
    shape: np.ndarray  # (column, peak, SHAPES)
    amplitude: np.ndarray  # (column, peak, channel)
    discount: np.ndarray  # (column, peak) 0 where a column has no more peaks
    new: np.ndarray  # (column, peak) whether no member is there


class HeightPattern:
    """The point-spread function along w, over all the depths that a region allows."""

    def __init__(self, region: Region) -> None:
        stacks = region.spot.stacks
        waves = np.concatenate([(s.wavenumber * s.rises).ravel() for s in stacks])
        weights = np.concatenate([(s.weights**2).sum(axis=2).ravel() * len(s.channels) for s in stacks])
        self.region, self.step = region, region.cell[-1] / 12
        self.depths = np.arange(region.tallest[0], region.tallest[1], self.step)
        # Each offset is a coarse step plus a fine one, so that few phasors are needed.
        steps = np.arange(int(len(self.depths) ** 0.5) + 2)
        coarse = phasor(-np.outer(self.step * len(steps) * steps, waves))
        fine = phasor(-np.outer(self.step * steps, waves))
        above = ((coarse * (weights / weights.sum())) @ fine.T).ravel().astype(np.complex64)
        self.values = np.concatenate([above[:0:-1].conj(), above])
        self.offsets = self.step * np.arange(1 - len(above), len(above))

    def lobes(self) -> tuple[np.ndarray, np.ndarray]:
        """Offsets, m, and coherences of the sidelobes that fit in the searched region."""
        peaks = np.flatnonzero(is_peak(abs(self.values)))
        peaks = peaks[(self.offsets[peaks] != 0) & (abs(self.offsets[peaks]) < np.ptp(self.region.depths))]
        return self.offsets[peaks], abs(self.values[peaks])

    def _index(self, offsets: np.ndarray) -> np.ndarray:
        return np.rint(offsets / self.step).astype(int) + len(self.values) // 2

    def _between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(first, second) inner products of the responses at these w."""
        return self.values.take(self._index(first[:, None] - second), mode="clip")

    def columns(self, returns: Returns) -> Columns | None:
        """Each return in company, with those of its kind at its u and v that are not far stronger."""
        places, power = self.region.in_cells(returns.position)[:, :2], returns.power
        together = (cdist(places, places) < _COLUMN) & (power < 6 * power[:, None])
        together &= returns.is_line == returns.is_line[:, None]
        # One faint companion cannot help a return to pass for another.
        company = together.sum(axis=1) + (together & (6 * power > power[:, None])).sum(axis=1)
        if self.region.plane is not None or not len(seed := np.flatnonzero(company > 3)):
            return None
        members = together[seed]
        weights = members * (power + 1e-30)
        centre = weights @ returns.position / weights.sum(axis=1, keepdims=True)
        # Columns are made equally long with returns of no amplitude.
        index = np.argsort(~members, axis=1, kind="stable")[:, : members.sum(axis=1).max()]
        real, heights = np.take_along_axis(members, index, axis=1), returns.position[index, 2]
        amplitude = (returns.amplitude[index] * real[..., None]).astype(np.complex64)

        lowest = self.depths[0] + centre[:, 2:] - self.region.levelled(centre)[:, 2:]
        lobes = sliding_window_view(self.values, len(self.depths))
        image = amplitude.mT @ lobes[self._index(lowest - heights).clip(0, len(lobes) - 1)]
        brightness = (image.real**2 + image.imag**2).sum(axis=1)
        low, high = self.region.depths
        discount = is_peak(brightness) * np.where((self.depths < low) | (self.depths > high), _OUTLYING, 1)
        scores = -brightness * discount
        rows, peaks = np.arange(len(seed))[:, None], np.argpartition(scores, _PEAKS)[:, :_PEAKS]
        peaks = peaks[rows, scores[rows, peaks].argsort()]

        shape = np.repeat(returns.shape[weights.argmax(axis=1), None], _PEAKS, axis=1)
        shape[..., :2], shape[..., 2] = centre[:, None, :2], lowest + self.step * peaks
        near = (abs(shape[..., 2:3] - heights[:, None]) <= self.region.cell[2] / 2) & real[:, None]
        tops = image[rows, :, peaks].astype(complex)
        return Columns(seed, members, shape, tops, discount[rows, peaks], ~near.any(axis=2))

    def disguised(self, returns: Returns) -> Returns:
        """Where a true return may hide behind fitted ones on its sidelobes, leaving little residual."""
        if not (columns := self.columns(returns)):
            return returns[:0]
        bright = (abs(columns.amplitude) ** 2).sum(axis=2) > 0.8 * returns.power[columns.seed, None]
        wanted = columns.new & (columns.discount == 1) & bright
        best = np.nonzero(wanted & (wanted.cumsum(axis=1) == 1))
        suspects = Returns(columns.shape[best], columns.amplitude[best])
        places = self.region.in_cells(suspects.position)
        return suspects[~np.tril(cdist(places, places, "chebyshev") <= 0.3, -1).any(axis=1)]

    def others(self, column: Returns, peaks: np.ndarray, precision: np.ndarray) -> list[Returns]:
        """Returns at other heights, no more than `column` has, that give nearly its echo: one set or none.

        They are sought at close steps through the region, and at the (peak, SHAPES) `peaks` beyond it.
        """
        low, high = self.region.depths
        depths = self.region.levelled(peaks[:, :3])[:, 2]
        inside, outside = np.arange(low, high, _STRIDE * self.step), depths[(depths < low) | (depths > high)]
        heights, own = np.append(inside, outside) + peaks[0, 2] - depths[0], column.position[:, 2]
        amplitude = column.amplitude * np.sqrt(precision)
        # Heights are rounded to the pattern's steps, so an opposed pair may seem to have no energy, or less.
        energy = max(np.vdot(amplitude, self._between(own, own) @ amplitude).real, 1.0)
        gram, image = self._between(heights, heights).astype(complex), self._between(heights, own) @ amplitude
        best = fbmp_gram(
            np.array([gram] * len(precision)),
            image.T,
            log_odds=np.where(np.arange(len(heights)) < len(inside), -5, -15),
            signal_var=energy / 4,
            noise_var=1 + _MISMATCH * energy,
            beam=_BEAM,
            draws=0,
        )
        support = best.supports[0]
        new = (abs(heights[support, None] - own) > self.region.cell[2] / 2).all(axis=1)
        if len(support) > len(column) or not new.any():
            return []
        shape = np.tile(peaks[0], (len(support), 1))
        shape[:, 2] = heights[support]
        return [Returns(shape, best.map_estimate[support] / np.sqrt(precision))]
