"""Top, side and front views of a look's data, model and residual, small enough to keep in the result."""

from typing import Any

import numpy as np

from sarsparse.dictionary.imager import Imager
from sarsparse.dictionary.spotlight import Spotlight
from sarsparse.grid import Grid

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
    largest, energies = np.zeros((3, *grid.shape), np.float32), np.zeros(3)
    for channel in range(len(spot.polarizations)):
        data = imager.image([stack.samples for stack in spot.stacks], channel)
        rest = imager.image(residual, channel)
        for layer, image in enumerate((data, data - rest, rest)):
            magnitude = abs(image)
            energies[layer] += np.vdot(magnitude, magnitude)
            np.maximum(
                largest[layer],
                magnitude * np.float32(spot.scale[channel] / spot.scale[0]),
                out=largest[layer],
            )
    return {
        "view_top": largest.max(axis=3) * spot.scale[0],
        "view_side": largest.max(axis=2) * spot.scale[0],
        "view_front": largest.max(axis=1) * spot.scale[0],
        "explained": 1 - energies[2] / energies[0],
    }
