"""Aiming a spotlight: what it must hold of a look, from the geometry alone."""

from dataclasses import dataclass

import numpy as np

from sarsparse.coverage import BoxError
from sarsparse.errors import InputError
from sarsparse.geometry import Aperture, aperture
from sarsparse.grid import Grid
from sarsparse.phase_history import Outline, wavenumber

GUARD_CELLS = 6  # resolution cells kept round the box, so that its neighbours can be modelled
MAX_SAMPLES = 20_000_000
_WIDEST_CELL = 1 / 6  # of the range; a wider one leaves no room for a guard round the box
_ROUGHEST = 0.5  # rad rms, at the far corner of the box, by which pulses may lie off a smooth track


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
    """Aim a spotlight at a box that `look` holds, or refuse one past a limit. Reads no samples."""
    center = np.array(grid.center)
    view = aperture(look, center)
    if not np.isfinite(view.resolution[:2]).all():
        raise InputError("the look needs more than one pulse and more than one frequency")
    offsets = np.ascontiguousarray(look.antenna.T) - center[:, None]
    distance = np.sqrt(np.einsum("ip,ip->p", offsets, offsets))
    sights, standoff = offsets / distance, float(distance.mean())
    if not view.resolution[1] < _WIDEST_CELL * standoff:
        raise BoxError(
            f"the antenna moves too little across the line of sight: a cross-range cell is "
            f"{view.resolution[1]:.3g} m wide, at a range of {standoff:.3g} m",
            "take a longer stretch of the track, or a wider look",
        )
    corners = (grid.corners - center) @ view.frame.T
    if standoff < 4 * np.linalg.norm(corners, axis=1).max():
        raise BoxError(
            f"the box is too large for an antenna only {standoff:.3g} m away", "use a smaller size"
        )
    sights_in_frame = view.frame @ sights
    _check_tracks(look, sights_in_frame, view.wavenumber * abs(corners[:, 2]).max())
    inner = abs(corners[:, :2]).max(axis=0)
    reach = np.minimum(inner + guard * view.resolution[:2], np.minimum(view.extent[:2], standoff) / 2)
    limits = node_limits(sights_in_frame.T, inner, reach, np.linalg.norm(corners[0]).item())
    limits = np.minimum(limits, view.extent[:2] / 2)
    cells = 2 * limits / view.resolution[:2]
    needed = cells.prod() * len(look.passes)
    if needed > MAX_SAMPLES:
        raise BoxError(
            f"the box needs {needed:.3g} samples a channel ({needed * 2e-7:.3g} GB to solve) and the limit "
            f"is {MAX_SAMPLES:.3g}",
            "use a smaller size or a narrower look",
        )

    # A bound on the wavenumber along the ground, for all tracks alike so that their nodes line up.
    level = np.sqrt(1 - (sights[view.level_axis] ** 2).min())
    spans = np.array([limits, inner]) * [1, level * wavenumber(look.highest_frequency)]
    return Aim(center, view, standoff, inner, reach, spans, len(look))


def _check_tracks(look: Outline, sights: np.ndarray, turn: float) -> None:
    """Refuse pulses that do not lie along smooth tracks, since a few nodes cannot stand for them.

    Args:
        sights: (3, pulse) in the look's frame.
        turn: the phase, rad, that a sight's w component is multiplied by at the far corner of the box.
    """
    for pulses in look.track_pulses:
        along, aside = sights[1:, pulses[np.argsort(sights[1, pulses])]]
        if len(pulses) > 3:
            error = turn * (aside[1:-1:2] - np.interp(along[1:-1:2], along[::2], aside[::2]))
            if (roughness := np.sqrt(np.mean(error**2))) > _ROUGHEST:
                raise InputError(
                    f"the pulses of pass {look.pass_id[pulses[0]]} do not lie along one smooth track, "
                    f"which would cost {roughness:.2g} rad of phase in this box: give each row or track a "
                    "pass_id of its own, and take tracks that cross one at a time"
                )


def node_limits(sights: np.ndarray, inner: np.ndarray, reach: np.ndarray, depth: float) -> np.ndarray:
    """(2,) `reach` with a margin: off the middle of the look, each axis takes in a little of the others."""
    turn = abs(sights.reshape(-1, 3)[:, 1:]).max(axis=0)
    return reach + [turn @ [inner[1], depth], turn[0] * depth]
