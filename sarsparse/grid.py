"""The box to image, and its voxels."""

from dataclasses import dataclass, replace
from itertools import product
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from sarsparse.errors import InputError

AXES = ["x", "y", "z"]
MAX_VOXELS = 300_000_000

Triple = tuple[float, float, float]


def _triple(name: str, value: ArrayLike, scalar: bool = False) -> Triple:
    try:
        array = np.asarray(value, float)
        x, y, z = (np.full(3, array) if scalar and array.ndim == 0 else array).tolist()
        if np.isfinite([x, y, z]).all() and array.ndim < 2:
            return x, y, z
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} must be three finite numbers in metres (x, y, z), not {value!r}")


@dataclass(frozen=True, init=False)
class Grid:
    """An axis-aligned box with voxels centred in it, both ends included.

    Args:
        center: (x, y, z), m.
        size: edge lengths, m. A length of 0 gives a plane.
        spacing: one step or three, m. None takes it from the resolution of the data.
    """

    center: Triple
    size: Triple
    spacing: Triple | None

    def __init__(self, center: ArrayLike, size: ArrayLike, spacing: ArrayLike | None = None) -> None:
        object.__setattr__(self, "center", _triple("center", center))
        object.__setattr__(self, "size", _triple("size", size))
        object.__setattr__(self, "spacing", None if spacing is None else _triple("spacing", spacing, True))
        if min(self.size) < 0:
            raise InputError(f"size must not be negative, but is {self.size}")
        if self.spacing is None:
            return
        if min(self.spacing) <= 0:
            raise InputError(f"spacing must be positive, but is {self.spacing}")
        voxels = prod(length / step + 1 for length, step in zip(self.size, self.spacing, strict=True))
        if voxels > MAX_VOXELS:
            raise InputError(
                f"the grid has {voxels:.3g} voxels ({8e-9 * voxels:.3g} GB a channel) and the limit is "
                f"{MAX_VOXELS:.3g}: use a larger spacing or a smaller size"
            )

    def with_default_spacing(self, spacing: ArrayLike) -> "Grid":
        """This grid, given `spacing` if it has none."""
        return self if self.spacing else replace(self, spacing=_triple("spacing", spacing, True))

    def flattened(self, place: float | None, axis: int = 2) -> "Grid":
        """The plane of this grid at `place` along `axis`, or the grid itself for None."""
        if place is None:
            return self
        own = np.arange(3) == axis
        return Grid(np.where(own, place, self.center), np.where(own, 0, self.size), self.spacing)

    @property
    def finest_spacing(self) -> float:
        """A round spacing, m, at which the box has somewhat fewer voxels than the limit."""
        sides = [length for length in self.size if length] or [0.0]
        return float(f"{1.5 * (prod(sides) / MAX_VOXELS) ** (1 / len(sides)):.1g}")

    @property
    def steps(self) -> np.ndarray:
        """(3,) voxel spacing, m."""
        if self.spacing is None:
            raise InputError("this grid has no spacing yet: give one, or use sarsparse.geometry.fit_grid")
        return np.array(self.spacing)

    @property
    def shape(self) -> tuple[int, ...]:
        """Voxel counts along x, y and z."""
        return tuple(int(count) + 1 for count in np.array(self.size) / self.steps + 1e-6)

    @property
    def axes(self) -> tuple[np.ndarray, ...]:
        """Voxel coordinates along x, y and z, m."""
        return tuple(
            middle + step * (np.arange(count) - (count - 1) / 2)
            for middle, step, count in zip(self.center, self.steps, self.shape, strict=True)
        )

    @property
    def corners(self) -> np.ndarray:
        """(8, 3) corners of the box, m."""
        return self.center + np.array(list(product((-0.5, 0.5), repeat=3))) * self.size

    def positions(self, voxels: ArrayLike) -> np.ndarray:
        """(..., 3) positions in metres of voxels numbered in C order over (x, y, z)."""
        indices = np.unravel_index(np.asarray(voxels, int), self.shape)
        return np.stack([axis[index] for axis, index in zip(self.axes, indices, strict=True)], -1)

    def contains(self, positions: ArrayLike) -> np.ndarray:
        """Whether each of (..., 3) positions lies in the box."""
        return (abs(np.asarray(positions) - self.center) <= np.array(self.size) / 2 + 1e-9).all(axis=-1)
