"""The response in height. Few passes leave strong sidelobes along w, so that heights can be mistaken."""

import numpy as np

from sarsparse.imaging.peaks import is_peak
from sarsparse.imaging.psf import response_along
from sarsparse.model.region import Region

_STEPS_PER_CELL = 12


class HeightResponse:
    """The inner product of two unit echoes at one u and v, by their distance along w.

    Attributes:
        offsets, values: (offset,) that distance, m, and the product, over all depths that the region allows.
    """

    def __init__(self, region: Region) -> None:
        stacks = region.spot.stacks
        waves = np.concatenate([(s.wavenumber * s.rises).ravel() for s in stacks])
        weights = np.concatenate([(s.weights**2).sum(axis=2).ravel() * len(s.channels) for s in stacks])
        self.region, self.step = region, region.cell[-1] / _STEPS_PER_CELL
        count = int(np.ptp(region.tallest) / self.step) + 1
        self.offsets = self.step * np.arange(-count, count + 1)
        self.values = response_along(waves * self.step, weights, count)

    def sidelobes(self) -> tuple[np.ndarray, np.ndarray]:
        """Offsets, m, and coherences of the sidelobes that fit in the searched region."""
        peaks = np.flatnonzero(is_peak(abs(self.values)))
        peaks = peaks[(self.offsets[peaks] != 0) & (abs(self.offsets[peaks]) < np.ptp(self.region.depths))]
        return self.offsets[peaks], abs(self.values[peaks])

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(first, second) inner products of the unit echoes at these w."""
        steps = np.rint((first[:, None] - second) / self.step).astype(int)
        return self.values.take(steps + len(self.values) // 2, mode="clip")
