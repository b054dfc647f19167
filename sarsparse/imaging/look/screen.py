"""Screening: the matched filter of every place in the working region, by one transform a channel."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter

from sarsparse.dictionary.imager import Imager
from sarsparse.imaging.look.fit import Problem
from sarsparse.imaging.look.region import Region
from sarsparse.imaging.look.response import Samples
from sarsparse.imaging.look.returns import Returns

_LIT_CELLS = 4.5  # past the box; the shield leaves nothing to see beyond
_DIMMEST = 0.01  # places that the shield dims more than this are not searched


@dataclass(frozen=True)
class Peaks:
    """Local maxima of an image, strongest first."""

    position: np.ndarray  # (peak, 3)
    energy: np.ndarray  # (peak,) over the noise, summed over channels
    breadth: np.ndarray  # (peak,) share of the energy that remains a cell away in v, where a point has a null


class Screen:
    """A lattice over (u, v, depth) with `oversampling` points to a resolution cell."""

    def __init__(self, region: Region, oversampling: float = 1.5) -> None:
        spot = region.spot
        self.region = region
        cell = np.append(region.cell, 1.0)[:3]
        widths = np.append(
            2 * np.minimum(spot.reach, spot.inner + _LIT_CELLS * cell[:2]),
            region.depths[1] - region.depths[0],
        )
        self.steps = cell / oversampling
        shape = tuple(int(count) for count in np.ceil(widths / self.steps / 2) * 2 + 1)
        middle = np.array([*region.middle, np.mean(region.depths)])
        self.axes = [
            m + step * (np.arange(n) - n // 2) for m, step, n in zip(middle, self.steps, shape, strict=True)
        ]
        self._imager = Imager(spot, region.shear, self.axes)
        # The noise is judged inside the box's own span, or half the reach if that is more, a cell apart.
        spans = np.maximum(spot.inner, spot.reach / 2)
        self._inner = [
            np.flatnonzero(abs(axis - axis.mean()) <= span)[::2]
            for axis, span in zip(self.axes, spans, strict=False)
        ]

    def power(self, samples: Samples) -> np.ndarray:
        """(channel, u, v, depth) |⟨response, samples⟩|²."""
        power = np.empty((len(self.region.spot.polarizations), *self._imager.shape), np.float32)
        for channel, plane in enumerate(power):
            np.square(np.abs(self._imager.image(samples, channel), out=plane), out=plane)
        return power

    def norms(self, problem: Problem) -> list[np.ndarray]:
        """responseᴴ W response as a product of one factor for each axis."""
        base = np.array([*self.region.middle, self.axes[2][-1]])
        places = [base + np.outer(axis - base[i], np.eye(3)[i]) for i, axis in enumerate(self.axes)]
        probes = problem.factors(Returns.points(np.vstack(places) @ self.region.shear, 1))
        dots = problem.dots(probes, probes)[..., 0]
        norms = np.split(dots.real.mean(axis=0), np.cumsum([len(p) for p in places[:2]]))
        return [
            (n / scale).astype(np.float32) for n, scale in zip(norms, [norms[2][-1]] * 2 + [1], strict=True)
        ]

    def typical(self, power: np.ndarray, norms: list[np.ndarray]) -> np.ndarray:
        """(channel, depth) mean of power / norm over the noise alone, judged by the median."""
        u, v = self._inner
        inner = power[:, u[:, None], v] / np.outer(norms[0][u], norms[1][v])[..., None]
        rows = np.ascontiguousarray(inner.reshape(len(power), -1, len(norms[2])).swapaxes(1, 2))
        middle = rows.shape[2] // 2
        return np.partition(rows, middle)[..., middle] / np.log(2) / norms[2]

    def energy(self, power: np.ndarray, weights: np.ndarray, norms: list[np.ndarray]) -> np.ndarray:
        """(u, v, depth) Σ_channel weights[channel, depth] · power / norm; zero where the shield is dark."""
        energy = np.einsum("cuvd,cd->uvd", power, (weights / norms[2]).astype(np.float32))
        lit = np.outer(norms[0], norms[1])
        energy *= ((lit > _DIMMEST) / np.maximum(lit, _DIMMEST))[..., None]
        return energy

    def nearest(self, positions: np.ndarray, reach: int = 0) -> np.ndarray:
        """(position · neighbour, 3) indices of the lattice points within `reach` steps of each position."""
        index = np.rint((self.region.levelled(positions) - [axis[0] for axis in self.axes]) / self.steps)
        index = index.astype(int)[:, None] + np.indices((2 * reach + 1,) * 3).reshape(3, -1).T - reach
        return np.clip(index, 0, [len(axis) - 1 for axis in self.axes]).reshape(-1, 3)

    def around(self, energy: np.ndarray, positions: np.ndarray, reach: int) -> np.ndarray:
        """(position,) mean of `energy` within `reach` steps of each position."""
        return energy[tuple(self.nearest(positions, reach).T)].reshape(-1, (2 * reach + 1) ** 3).mean(axis=1)

    def inside(self, energy: np.ndarray) -> np.ndarray:
        """`energy` a cell or so apart, inside the box's own span in u and v."""
        return energy[self._inner[0]][:, self._inner[1]]

    def peaks(self, energy: np.ndarray, least: float, share: float) -> Peaks:
        """Local maxima of `energy` above `least`, and above `share` of the strongest near their u and v."""
        floor = np.maximum(share * maximum_filter(energy.max(axis=2), 3), least)
        index = np.argwhere(energy >= floor[..., None])

        def at(*shift: int) -> np.ndarray:
            return energy[tuple(np.clip(index + shift, 0, np.array(energy.shape) - 1).T)]

        # A step in u along a level is also a step in w, which a step in depth may undo.
        lean = int(np.rint(-self.region.shear[0, 2] * self.steps[0] / self.steps[2]))
        for shift in (0, 0, 1), (0, 1, 0), (1, 0, lean), (1, 0, 0):
            index = index[(at(0, 0, 0) >= at(*shift)) & (at(0, 0, 0) >= at(*np.negative(shift)))]
        index = index[np.argsort(-at(0, 0, 0), kind="stable")]

        def along_w(u: int) -> tuple[np.ndarray, np.ndarray]:
            return _vertex(*(np.sqrt(at(u, 0, u * lean + step)) for step in (-1, 0, 1)))

        rise, height = along_w(0)
        in_u, _ = _vertex(along_w(-1)[1], height, along_w(1)[1])
        in_v, _ = _vertex(*(np.sqrt(at(0, step, 0)) for step in (-1, 0, 1)))
        lattice = np.column_stack([axis[i] for axis, i in zip(self.axes, index.T, strict=True)])
        position = lattice @ self.region.shear + np.column_stack([in_u, in_v, rise]) * self.steps
        breadth = np.maximum(*(np.minimum(at(0, side, 0), at(0, 2 * side, 0)) for side in (-1, 1)))
        return Peaks(self.region.confine(position), at(0, 0, 0), breadth / at(0, 0, 0))


def _vertex(before: np.ndarray, middle: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Offset in steps, and height, of the top of the parabola through three values."""
    offset = np.clip((after - before) / np.maximum(2 * (2 * middle - before - after), 1e-9), -0.7, 0.7)
    return offset, middle + offset * (after - before) / 4
