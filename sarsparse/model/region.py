"""The working region of a look: the spotlight's reach in u and v, between two heights."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sarsparse.grid import Grid
from sarsparse.spotlight.narrowing import narrowed
from sarsparse.spotlight.samples import Spotlight

_GUARD_CELLS = 3  # above and below the box
_TALL_CELLS = 40  # how far above that a return may be put
_MARGIN_CELLS = 1.5  # round the bright places of a narrowed region
_WORTH_NARROWING = 0.6  # share of the samples


@dataclass(frozen=True)
class Region:
    """Where returns may lie. A level's depth is the w at which it meets the line u = v = 0."""

    spot: Spotlight
    depths: tuple[float, float]  # lowest and highest level that is searched, m
    plane: float | None  # the z of every return, where the data holds no height
    middle: tuple[float, float] = (0.0, 0.0)  # u and v about which the spotlight's reach is measured

    @classmethod
    def around(cls, spot: Spotlight, grid: Grid) -> "Region":
        """The box with a guard. Without height, the plane of the box that is nearest z = 0."""
        rise, half = spot.view.frame[2, 2], grid.size[2] / 2
        if _passes_measure_height(spot):
            depth = half / rise + _GUARD_CELLS * spot.view.resolution[2]
            return cls(spot, (-depth, depth), None)
        plane = float(np.clip(0, grid.center[2] - half, grid.center[2] + half))
        depth = (plane - grid.center[2]) / rise
        return cls(spot, (depth, depth), plane)

    def narrowed_to(self, positions: np.ndarray) -> "Region | None":
        """The part round (place, 3) `positions`, with a spotlight of its own, if that is much smaller."""
        low, high = positions[:, :2].min(axis=0), positions[:, :2].max(axis=0)
        inner = (high - low) / 2 + _MARGIN_CELLS * self.cell[:2]
        guard = self.spot.reach - self.spot.inner
        if np.prod((inner + guard) / self.spot.reach) > _WORTH_NARROWING:
            return None
        part = replace(self, middle=tuple((low + high) / 2))
        spot = narrowed(self.spot, part.origin, inner, float(np.linalg.norm([*inner, self.depths[1]])))
        return replace(part, spot=spot) if spot else None

    @property
    def origin(self) -> np.ndarray:
        """(3,) the middle, at depth zero."""
        return np.append(self.middle, 0) @ self.shear

    @cached_property
    def tallest(self) -> tuple[float, float]:
        """The depths allowed to returns: a mast far above the box can still lay over into it."""
        if self.plane is not None:
            return self.depths
        # Coarse cells seen from nearby would otherwise reach further than the antenna is away.
        room = self.spot.standoff / 2 - self.depths[1]
        extra = float(np.clip(room, self.cell[2], _TALL_CELLS * self.cell[2]))
        return self.depths[0] - extra / 4, self.depths[1] + extra

    @property
    def dimensions(self) -> int:
        """How many coordinates of a position are fitted."""
        return 3 if self.plane is None else 2

    @cached_property
    def cell(self) -> np.ndarray:
        """(dimensions,) resolution, m."""
        return self.spot.view.resolution[: self.dimensions]

    @cached_property
    def cells(self) -> float:
        """The region's volume in resolution cells."""
        sides = np.append(2 * self.spot.reach, self.depths[1] - self.depths[0])[: self.dimensions]
        return float(np.prod(sides / self.cell))

    @cached_property
    def shear(self) -> np.ndarray:
        """(3, 3) rows: the steps in (u, v, w) of a metre of u on the level, of v likewise, and of depth."""
        up = self.spot.view.frame[:, 2]
        return np.array([[1, 0, -up[0] / up[2]], [0, 1, -up[1] / up[2]], [0, 0, 1]])

    @cached_property
    def _unshear(self) -> np.ndarray:
        return np.linalg.inv(self.shear)

    @cached_property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        (low, high), middle, reach = self.tallest, self.middle, self.spot.reach
        return np.append(middle - reach, low), np.append(middle + reach, high)

    def levelled(self, positions: np.ndarray) -> np.ndarray:
        """(..., 3) u, v and depth."""
        return positions @ self._unshear

    def in_cells(self, positions: np.ndarray) -> np.ndarray:
        """(..., dimensions) positions in resolution cells."""
        return positions[..., : self.dimensions] / self.cell

    def confine(self, positions: np.ndarray) -> np.ndarray:
        """The nearest (return, 3) positions that are allowed."""
        low, high = self._bounds
        inside = np.minimum(np.maximum(self.levelled(positions), low), high) @ self.shear
        if self.plane is not None:
            inside[:, 2] += (self.plane - self.spot.to_world(inside)[:, 2]) / self.spot.view.frame[2, 2]
        return inside


def _passes_measure_height(spot: Spotlight) -> bool:
    """The curve of one wide track resolves w as well, but the solver tells heights by the passes alone."""
    view = spot.view
    spread = view.wavenumber * np.concatenate([stack.rises for stack in spot.stacks]).std()
    cell = max(2 * np.pi / (np.sqrt(12) * spread), view.resolution[2]) if spread else np.inf
    return replace(view, resolution=np.append(view.resolution[:2], cell)).measures_height
