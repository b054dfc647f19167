"""Top, side and front views of a look's data, model and residual, small enough to keep in the result."""

from typing import Any

import numpy as np

from sarsparse.dictionary.spotlight import Spotlight
from sarsparse.dictionary.voxels import LatticeTransform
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
    images: dict[int, list[np.ndarray]] = {}
    for stack, rest in zip(spot.stacks, residual, strict=True):
        waves = stack.wavevectors.reshape(-1, 3) @ spot.view.frame
        transform = LatticeTransform(waves * grid.steps, grid.shape, 1e-2)
        weights = stack.weights.ravel() * np.exp(-1j * waves @ (grid.center - spot.center))
        for channel, *pair in zip(stack.channels, stack.samples, rest, strict=True):
            new = [transform.to_lattice(weights * values.ravel()) for values in pair]
            images[channel] = (
                [a + b for a, b in zip(new, images[channel], strict=True)] if channel in images else new
            )

    largest, energies = np.zeros((3, *grid.shape), np.float32), np.zeros(3)
    for channel, (data, rest) in images.items():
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
