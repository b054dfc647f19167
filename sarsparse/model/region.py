"""The working region of a look: the spotlight's reach in u and v, between two heights.

A look that is upright or overhead resolves x or y along w, and not z. That axis then stands for the height.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sarsparse.grid import Grid
from sarsparse.spotlight.imager import Imager
from sarsparse.spotlight.narrowing import narrowed
from sarsparse.spotlight.samples import Spotlight

_GUARD_CELLS = 3  # above and below the box
_TALL_CELLS = 40  # how far above that a return may be put
_MARGIN_CELLS = 1.5  # round the bright places of a narrowed region
_WORTH_NARROWING = 0.6  # share of the samples
_COARSE = 20  # cells of range or cross-range; a height cell beyond it is coarse
_FEWEST_ROWS = 5  # passes; fewer are often evenly spaced by chance
_ALIASED = 0.9  # coherence of a height sidelobe that is as good as a copy
_DETECTABLE = 100.0  # SNR of a faint scatterer


@dataclass(frozen=True)
class Region:
    """Where returns may lie. A horizontal plane's *depth* is the w, positive up, where it meets u = v = 0."""

    spot: Spotlight
    depths: tuple[float, float]  # lowest and highest level that is searched, m
    plane: float | None  # the height of every return, where the data holds none
    axis: int = 2  # along which height is measured
    middle: tuple[float, float] = (0.0, 0.0)  # u and v about which the spotlight's reach is measured

    @classmethod
    def around(cls, spot: Spotlight, grid: Grid) -> "Region":
        """The box with a guard. Without height, the plane of the box that is nearest the origin."""
        view, axis = spot.view, spot.view.level_axis
        half = grid.size[axis] / 2 / abs(view.frame[2, axis])
        if _tells_height(spot, 2 * half):
            guard = min(_GUARD_CELLS * _guard_cell(spot), spot.standoff / 4)
            depth = min(half + guard, max(_unaliased_depth(spot), half + _guard_cell(spot)))
            return cls(spot, (-depth, depth), None, axis)
        axis = view.plane_axis(grid)
        plane = float(np.clip(0, *grid.corners[[0, -1], axis]))
        depth = (plane - grid.center[axis]) / view.frame[2, axis]
        return cls(spot, (depth, depth), plane, axis)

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
        cell = _guard_cell(self.spot)
        extra = float(np.clip(room, cell, _TALL_CELLS * cell))
        limit = max(_unaliased_depth(self.spot), self.depths[1])
        return max(self.depths[0] - extra / 4, -limit), min(self.depths[1] + extra, limit)

    @property
    def is_coarse(self) -> bool:
        """Whether height is measured, but so much worse than range that a faint return may stray far."""
        return self.plane is None and _guard_cell(self.spot) < self.cell[2]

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
        up = self.spot.view.frame[:, self.axis]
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
            height = self.spot.to_world(inside)[:, self.axis]
            inside[:, 2] += (self.plane - height) / self.spot.view.frame[2, self.axis]
        return inside


def _guard_cell(spot: Spotlight) -> float:
    """The height cell, m, or less if it is coarse: guards of such cells would reach far past any scene."""
    cells = spot.view.resolution
    return float(min(cells[2], _COARSE * cells[:2].max()))


def _pass_rises(spot: Spotlight) -> np.ndarray:
    """(pass,) mean w component of the sights."""
    passes = np.concatenate([stack.pass_ids for stack in spot.stacks])
    rises = np.concatenate([stack.rises for stack in spot.stacks])
    return np.array([rises[passes == number].mean() for number in spot.pass_ids])


def _unaliased_depth(spot: Spotlight) -> float:
    """How far along w the passes reach without aliasing, m. Only a scan of even rows has such a limit.

    As in range, what lies beyond it is taken to lie within.
    """
    rises, period = _pass_rises(spot), spot.view.extent[2]
    if len(rises) < _FEWEST_ROWS or not np.isfinite(period):
        return np.inf
    coherence = abs(np.exp(1j * spot.view.wavenumber * period * rises).mean())
    return float(period / 2) if coherence > _ALIASED else np.inf


def _tells_height(spot: Spotlight, depth: float) -> bool:
    """Whether the passes place the brightest return along w better than a box that is `depth` m deep does.

    The data leaves a standard error of cell · √(1.5 / SNR) / π, and the box one of depth / √12. A flat box
    counts as a cell deep, as its returns are. The curve of one wide track resolves w as well, but the solver
    tells heights by the passes alone. A cell that is not coarse always serves, since the passes then tell
    what lies above and below the box from what is in it.
    """
    view = spot.view
    spread = view.wavenumber * _pass_rises(spot).std()
    if not spread:
        return False
    cell = max(2 * np.pi / (np.sqrt(12) * spread), view.resolution[2])
    if cell < _COARSE * view.resolution[:2].max():
        return True
    needed = 18 / np.pi**2 * (cell / max(depth, view.resolution[:2].max())) ** 2
    return bool(needed < _DETECTABLE or needed < _peak_snr(spot))


def _peak_snr(spot: Spotlight) -> float:
    """Of the brightest place on the slant plane, summed over the channels."""
    steps = spot.view.resolution[:2] / 1.5
    axes = [
        step * np.arange(-(reach // step), reach // step + 1)
        for step, reach in zip(steps, spot.reach, strict=True)
    ]
    imager, samples = Imager(spot, np.eye(3), [*axes, np.zeros(1)]), [stack.samples for stack in spot.stacks]
    power = np.array([imager.power(imager.transform(samples, channel)) for channel in range(len(spot.scale))])
    # The dimmest tenth lies between the sidelobes of bright returns, where the noise shows.
    noise = np.quantile(power, 0.1, axis=(1, 2, 3), keepdims=True) / -np.log(0.9)
    return float((power / (noise + 1e-30)).sum(axis=0).max())
