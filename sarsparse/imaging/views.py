"""Top, side and front views of a look's data, model and residual, small enough to keep in the result."""

from typing import Any

import numpy as np

from sarsparse.grid import Grid
from sarsparse.spotlight.imager import Imager
from sarsparse.spotlight.samples import Spotlight

_MOST_PIXELS = 400  # along an axis
_MOST_VOXELS = 4e6


def view_grid(grid: Grid, flat_at: float | None) -> Grid:
    """`grid`, coarser if it is large, and flattened to z = `flat_at` if that is given."""
    grid = grid.flattened(flat_at)
    size = np.array(grid.size)
    steps = np.maximum(grid.steps, size / _MOST_PIXELS)
    excess = np.prod(size / steps + 1) / _MOST_VOXELS
    return Grid(grid.center, size, steps * max(excess, 1) ** (1 / 3))


def views(spot: Spotlight, residual: list[np.ndarray], grid: Grid) -> dict[str, Any]:
    """The view variables of a result on `grid`, and the share of the energy that the model explains."""
    axes = [axis - middle for axis, middle in zip(grid.axes, spot.center, strict=True)]
    imager = Imager(spot, spot.view.frame.T, axes)
    seen, energies = [], np.zeros(3)
    for channel, scale in enumerate(spot.scale):
        data = imager.transform([stack.samples for stack in spot.stacks], channel)
        rest = imager.transform(residual, channel)
        layers = [imager.power(layer) for layer in (data, data - rest, rest)]
        energies += [layer.sum() for layer in layers]
        seen.append([scale * np.sqrt(side) for side in zip(*map(_sides, layers), strict=True)])
    top, side, front = (np.max(channels, axis=0) for channels in zip(*seen, strict=True))
    return {
        "view_top": top,
        "view_side": side,
        "view_front": front,
        "explained": 1 - energies[2] / energies[0],
    }


def _sides(power: np.ndarray) -> list[np.ndarray]:
    """The greatest values along z, y and x."""
    return [power.max(axis=axis) for axis in (2, 1, 0)]
