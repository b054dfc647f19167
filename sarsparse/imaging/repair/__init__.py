"""Repairs to the tracks of one look, made before it is imaged or spotlighted.

Spoiled samples are set aside, noisy passes weighted down, blurred passes focused, and gaps filled. A track
that needs none of this comes back with its samples untouched.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from sarsparse.grid import Grid
from sarsparse.imaging.repair import autofocus, gaps
from sarsparse.imaging.repair.autofocus import PulseErrors
from sarsparse.imaging.repair.faults import Faults
from sarsparse.imaging.repair.screening import pass_weights, screen
from sarsparse.phase_history import Track

_LOW_SCENE = 3.0  # m either side of z = 0, where scatterers are expected whatever the box


@dataclass(frozen=True)
class Repaired:
    """The tracks of a look, and what was done to them."""

    tracks: list[Track]
    errors: dict[int, PulseErrors] = field(default_factory=dict)  # that were removed, by pass
    faults: Faults = Faults()


def repaired(loaded: Iterable[Track], boxes: Iterable[Grid] = ()) -> Repaired:
    """Repair the tracks of a look, which may hold NaN. `boxes` tell at what heights scatterers may be."""
    screened = [item for item in map(screen, loaded) if item]
    weights = pass_weights(screened)
    tracks, even, gapped = [], [], []
    for item, weight in zip(screened, weights, strict=True):
        track = replace(item.track, weight=float(weight))
        gridded = gaps.on_even_grid(track)
        tracks.append(gridded or track)
        even.append(gridded is not None)
        gapped.append(item.samples > 0 or tracks[-1].stored.size > track.stored.size)

    levels = [-_LOW_SCENE, _LOW_SCENE, *(z for box in boxes for z in box.corners[[0, -1], 2])]
    usable = [
        replace(track, stored=np.nan_to_num(track.stored)) if holes else track
        for track, on_grid, holes in zip(tracks, even, gapped, strict=True)
        if on_grid
    ]
    errors = autofocus.errors_by_pass(usable, (min(levels), max(levels)))
    tracks = [errors[track.pass_id].removed(track) if track.pass_id in errors else track for track in tracks]
    tracks = [gaps.filled(track) if holes else track for track, holes in zip(tracks, gapped, strict=True)]
    return Repaired(tracks, errors, Faults.of(screened, weights, errors))
