"""Aiming a spotlight: what it must hold of a look, from the geometry alone."""

from dataclasses import dataclass

import numpy as np

from sarsparse.errors import InputError
from sarsparse.geometry import Aperture, aperture, check_unambiguous
from sarsparse.grid import Grid
from sarsparse.phase_history import Outline, wavenumber

GUARD_CELLS = 6  # resolution cells kept round the box, so that its neighbours can be modelled
MAX_SAMPLES = 20_000_000


@dataclass(frozen=True)
class Aim:
    """What the geometry alone settles of a spotlight. The first five are as in `Spotlight`."""

    center: np.ndarray
    view: Aperture
    standoff: float
    inner: np.ndarray
    reach: np.ndarray
    spans: np.ndarray  # (2, 2) half-widths of the nodes and of the box: m in range, rad along the track
    pulses: int  # in the look, dead ones included


def aim(look: Outline, grid: Grid, guard: float = GUARD_CELLS) -> Aim:
    """Aim a spotlight, or refuse a box that `look` cannot hold. Reads no samples."""
    center = np.array(grid.center)
    view = aperture(look, center)
    if not np.isfinite(view.resolution[:2]).all():
        raise InputError("the look needs more than one pulse and more than one frequency")
    check_unambiguous(view, grid, look)
    offsets = np.ascontiguousarray(look.antenna.T) - center[:, None]
    distance = np.sqrt(np.einsum("ip,ip->p", offsets, offsets))
    sights, standoff = offsets / distance, float(distance.mean())
    corners = (grid.corners - center) @ view.frame.T
    if standoff < 4 * np.linalg.norm(corners, axis=1).max():
        raise InputError(
            f"the box is too large for an antenna only {standoff:.3g} m away: use a smaller size"
        )
    inner = abs(corners[:, :2]).max(axis=0)
    reach = np.minimum(inner + guard * view.resolution[:2], view.extent[:2] / 2)
    limits = node_limits((view.frame @ sights).T, inner, reach, np.linalg.norm(corners[0]).item())
    limits = np.minimum(limits, view.extent[:2] / 2)
    cells = 2 * limits / view.resolution[:2]
    needed = cells.prod() * len(look.passes)
    if needed > MAX_SAMPLES:
        raise InputError(
            f"the box needs {needed:.3g} samples a channel ({needed * 2e-7:.3g} GB to solve) and the limit "
            f"is {MAX_SAMPLES:.3g}: use a smaller size or a narrower look"
        )

    # A bound on the wavenumber along the ground, for all tracks alike so that their nodes line up.
    level = np.sqrt(1 - (sights[2] ** 2).min())
    spans = np.array([limits, inner]) * [1, level * wavenumber(look.highest_frequency)]
    return Aim(center, view, standoff, inner, reach, spans, len(look))


def node_limits(sights: np.ndarray, inner: np.ndarray, reach: np.ndarray, depth: float) -> np.ndarray:
    """(2,) `reach` with a margin: off the middle of the look, each axis takes in a little of the others."""
    turn = abs(sights.reshape(-1, 3)[:, 1:]).max(axis=0)
    return reach + [turn @ [inner[1], depth], turn[0] * depth]
