"""Height ambiguity. Few passes leave strong sidelobes along w, so returns at one u and v mimic each other."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist

from sarsparse._trig import phasor
from sarsparse.imaging.look.region import Region
from sarsparse.imaging.look.returns import Returns

_COLUMN = 0.6  # cells in u and v within which returns can mimic one at another height
_UNEXPLAINED = 0.1  # share of a column's energy that fewer returns may miss, before they are fitted
_PEAKS = 8  # of a column's image, among which fewer returns are sought
_OUTLYING = 0.95  # discount on heights outside the searched region, which breaks ties between aliases


def local_maxima(values: np.ndarray) -> np.ndarray:
    """Positions of the interior peaks of a curve. Importing scipy.signal for this would double start-up."""
    inner = values[1:-1]
    return 1 + np.flatnonzero((inner > values[:-2]) & (inner >= values[2:]))


class HeightPattern:
    """The point-spread function along w, over all the depths that a region allows."""

    def __init__(self, region: Region) -> None:
        stacks = region.spot.stacks
        waves = np.concatenate([(s.wavenumber * s.rises).ravel() for s in stacks])
        weights = np.concatenate([(s.weights**2).sum(axis=2).ravel() * len(s.channels) for s in stacks])
        self.region, self.step = region, region.cell[-1] / 12
        count = int(np.ptp(region.tallest) / self.step) + 1
        self.offsets = self.step * np.arange(-count, count + 1)
        self.values = phasor(-np.outer(self.offsets, waves)) @ (weights / weights.sum()).astype(np.complex64)

    def lobes(self) -> tuple[np.ndarray, np.ndarray]:
        """Offsets, m, and coherences of the sidelobes that fit in the searched region."""
        peaks = local_maxima(abs(self.values))
        peaks = peaks[(self.offsets[peaks] != 0) & (abs(self.offsets[peaks]) < np.ptp(self.region.depths))]
        return self.offsets[peaks], abs(self.values[peaks])

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(first, second) inner products of the responses at these w."""
        steps = np.rint((first[:, None] - second) / self.step).astype(int)
        return self.values.take(steps + len(self.values) // 2, mode="clip")

    def columns(self, returns: Returns) -> Iterator[tuple[int, np.ndarray]]:
        """Each return in company, with those of its kind at its u and v that are not far stronger."""
        if self.region.plane is None:
            places, power = self.region.in_cells(returns.position)[:, :2], returns.power
            together = (cdist(places, places) < _COLUMN) & (power < 6 * power[:, None])
            together &= returns.is_line == returns.is_line[:, None]
            # One faint companion cannot help a return to pass for another.
            company = together.sum(axis=1) + (together & (6 * power > power[:, None])).sum(axis=1)
            for seed in np.flatnonzero(company > 3):
                yield int(seed), np.flatnonzero(together[seed])

    def _image(self, column: Returns) -> tuple[Returns, np.ndarray, np.ndarray]:
        """The peaks along w of the image of a column, brightest first; their discounts; and which are new."""
        centre = np.average(column.position, axis=0, weights=column.power + 1e-30)
        depths = np.arange(*self.region.tallest, self.step)
        heights = depths + centre[2] - self.region.levelled(centre)[2]
        image = self.between(heights, column.position[:, 2]) @ column.amplitude
        discount = np.where((depths < self.region.depths[0]) | (depths > self.region.depths[1]), _OUTLYING, 1)
        brightness = (abs(image) ** 2).sum(axis=1)
        peaks = local_maxima(brightness)
        peaks = peaks[np.argsort(-(brightness * discount)[peaks])][:_PEAKS]
        shape = np.tile(column.shape[column.power.argmax()], (len(peaks), 1))
        shape[:, :2], shape[:, 2] = centre[:2], heights[peaks]
        new = abs(heights[peaks, None] - column.position[:, 2]).min(axis=1) > self.region.cell[2] / 2
        return Returns(shape, image[peaks]), discount[peaks], new

    def disguised(self, returns: Returns) -> Returns:
        """Where a true return may hide behind fitted ones on its sidelobes, leaving little residual."""
        suspects = returns[:0]
        for seed, members in self.columns(returns):
            peaks, discount, new = self._image(returns[members])
            best = peaks[new & (discount == 1) & (peaks.power > 0.8 * returns.power[seed])][:1]
            apart = abs(self.region.in_cells(suspects.position[:, None] - best.position)).max(axis=2)
            if (apart > 0.3).all():
                suspects += best
        return suspects

    def fewer(self, column: Returns) -> list[Returns]:
        """One or two returns, not all where the column has one, that give nearly the same echo."""
        peaks, discount, new = self._image(column)
        heights = column.position[:, 2]
        energy = np.vdot(column.amplitude, self.between(heights, heights) @ column.amplitude).real
        gram = self.between(peaks.position[:, 2], peaks.position[:, 2]) + 1e-2 * np.eye(len(peaks))
        for count in range(1, min(len(column), len(peaks) + 1, 3)):
            sets = np.array(list(combinations(range(len(peaks)), count)))
            amplitude = np.linalg.solve(gram[sets[:, :, None], sets[:, None]], peaks.amplitude[sets])
            explained = (peaks.amplitude[sets].conj() * amplitude).real.sum(axis=(1, 2))
            best = (explained * discount[sets].min(axis=1)).argmax()
            if explained[best] > (1 - _UNEXPLAINED) * energy and new[sets[best]].any():
                return [Returns(peaks.shape[sets[best]], amplitude[best])]
        return []
