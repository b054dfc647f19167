"""Detection: the matched filter of every place in the working region, by one transform a channel."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter

from sarsparse.model.forward import Samples
from sarsparse.model.likelihood import Problem
from sarsparse.model.region import Region
from sarsparse.model.scatterers.table import Scatterers
from sarsparse.spotlight.imager import Imager

OVERSAMPLING = 1.5  # points of the lattice to a cell
_LIT_CELLS = 4.5  # past the box; the taper leaves nothing to see beyond
_DIMMEST = 0.01  # places that the taper dims more than this are not searched


@dataclass(frozen=True)
class Peaks:
    """Local maxima of an image, strongest first."""

    position: np.ndarray  # (peak, 3)
    energy: np.ndarray  # (peak,) over the noise, summed over channels
    breadth: np.ndarray  # (peak,) share of the energy that remains a cell away in v, where a point has a null


class Lattice:
    """A lattice over (u, v, depth) with OVERSAMPLING points to a resolution cell."""

    def __init__(self, region: Region) -> None:
        spot = region.spot
        self.region = region
        cell = np.append(region.cell, 1.0)[:3]  # a plane has one depth, so any step will do
        lit = np.minimum(spot.reach, spot.inner + _LIT_CELLS * cell[:2])
        widths = np.append(2 * lit, region.depths[1] - region.depths[0])
        self.steps = cell / OVERSAMPLING
        shape = tuple(int(count) for count in np.ceil(widths / self.steps / 2) * 2 + 1)
        middle = np.array([*region.middle, np.mean(region.depths)])
        self.axes = [
            m + step * (np.arange(n) - n // 2) for m, step, n in zip(middle, self.steps, shape, strict=True)
        ]
        self._first, self._last = np.array([axis[0] for axis in self.axes]), np.array(shape) - 1
        self._imager = Imager(spot, region.shear, self.axes)
        # The noise is judged inside the box's own span, or half the reach if that is more, a cell apart.
        spans = np.maximum(spot.inner, spot.reach / 2)
        inside = [
            np.flatnonzero(abs(axis - axis.mean()) <= span)
            for axis, span in zip(self.axes, spans, strict=False)
        ]
        self._inner = tuple(slice(index[0], index[-1] + 1, 2) for index in inside)

    def power(self, samples: Samples) -> np.ndarray:
        """(channel, u, v, depth) |⟨unit echo, samples⟩|²."""
        imager, channels = self._imager, range(len(self.region.spot.polarizations))
        return np.array([imager.power(imager.transform(samples, channel)) for channel in channels])

    def norms(self, problem: Problem) -> list[np.ndarray]:
        """echoᴴ W echo as a product of one factor for each axis."""
        base = np.array([*self.region.middle, self.axes[2][-1]])
        places = [base + np.outer(axis - base[i], np.eye(3)[i]) for i, axis in enumerate(self.axes)]
        probes = problem.factors(Scatterers.at(np.vstack(places) @ self.region.shear, 1))
        dots = problem.dots(probes, probes)[..., 0]
        u, v, depth = np.split(dots.real.mean(axis=0), np.cumsum([len(p) for p in places[:2]]))
        return [factor.astype(np.float32) for factor in (u / depth[-1], v / depth[-1], depth)]

    def typical(self, power: np.ndarray, norms: list[np.ndarray]) -> np.ndarray:
        """(channel, depth) mean of power / norm over the noise alone, judged by the median."""
        u, v = self._inner
        inner = power[:, u, v] / np.outer(norms[0][u], norms[1][v])[..., None]
        rows = np.ascontiguousarray(inner.reshape(len(power), -1, len(norms[2])).swapaxes(1, 2))
        middle = rows.shape[2] // 2
        return np.partition(rows, middle)[..., middle] / np.log(2) / norms[2]

    def energy(self, power: np.ndarray, weights: np.ndarray, norms: list[np.ndarray]) -> np.ndarray:
        """(u, v, depth) Σ_channel weights[channel, depth] · power / norm; zero where the taper is dark."""
        energy = np.einsum("cuvd,cd->uvd", power, (weights / norms[2]).astype(np.float32))
        lit = np.outer(norms[0], norms[1])
        energy *= ((lit > _DIMMEST) / np.maximum(lit, _DIMMEST))[..., None]
        return energy

    def nearest(self, positions: np.ndarray, steps: np.ndarray | int = 0) -> np.ndarray:
        """(3, ..., position) indices of the nearest lattice points, moved by (..., 1, 3 or 1) `steps`."""
        index = np.rint((self.region.levelled(positions) - self._first) / self.steps).astype(int) + steps
        return np.moveaxis(np.minimum(np.maximum(index, 0), self._last), -1, 0)

    def around(self, energy: np.ndarray, positions: np.ndarray, reach: int) -> np.ndarray:
        """(position,) mean of `energy` within `reach` steps of each position."""
        u, v, depth = self.nearest(positions, np.arange(-reach, reach + 1)[:, None, None])
        index = (u[:, None, None] * energy.shape[1] + v[:, None]) * energy.shape[2] + depth
        return energy.take(index).mean(axis=(0, 1, 2))

    def inside(self, energy: np.ndarray) -> np.ndarray:
        """`energy` a cell or so apart, inside the box's own span in u and v."""
        return energy[self._inner]

    def peaks(self, energy: np.ndarray, least: float, share: float) -> Peaks:
        """Local maxima of `energy` above `least`, and above `share` of the strongest near their u and v."""
        floor = np.maximum(share * maximum_filter(energy.max(axis=2), 3), least)
        # A step in u along a level is also a step in w, which a step in depth may undo.
        lean = int(np.rint(-self.region.shear[0, 2] * self.steps[0] / self.steps[2]))
        margin = np.array([1, 2, 1 + abs(lean)])
        padded = np.pad(energy, np.column_stack([margin, margin]), "edge")
        strides = np.array(padded.strides) // padded.itemsize
        bright = np.unravel_index(np.flatnonzero(energy >= floor[..., None]), energy.shape)
        index = (np.transpose(bright) + margin) @ strides

        def at(*shift: int) -> np.ndarray:
            return padded.take(index + strides @ shift)

        for shift in (0, 0, 1), (0, 1, 0), (1, 0, lean), (1, 0, 0):
            index = index[(at(0, 0, 0) >= at(*shift)) & (at(0, 0, 0) >= at(*np.negative(shift)))]
        index = index[np.argsort(-at(0, 0, 0), kind="stable")]

        def along_w(u: int) -> tuple[np.ndarray, np.ndarray]:
            return _vertex(*(np.sqrt(at(u, 0, u * lean + step)) for step in (-1, 0, 1)))

        rise, height = along_w(0)
        in_u, _ = _vertex(along_w(-1)[1], height, along_w(1)[1])
        in_v, _ = _vertex(*(np.sqrt(at(0, step, 0)) for step in (-1, 0, 1)))
        lattice = self._first + (np.transpose(np.unravel_index(index, padded.shape)) - margin) * self.steps
        position = lattice @ self.region.shear + np.column_stack([in_u, in_v, rise]) * self.steps
        breadth = np.maximum(*(np.minimum(at(0, side, 0), at(0, 2 * side, 0)) for side in (-1, 1)))
        return Peaks(self.region.confine(position), at(0, 0, 0), breadth / at(0, 0, 0))


def _vertex(before: np.ndarray, middle: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Offset in steps, and height, of the top of the parabola through three values."""
    offset = np.clip((after - before) / np.maximum(2 * (2 * middle - before - after), 1e-9), -0.7, 0.7)
    return offset, middle + offset * (after - before) / 4
