"""One reading of a look: what of it can be used, and a spotlight of that for each target."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xarray as xr

from sarsparse.geometry import sweep, wrap_degrees
from sarsparse.io.targets import Target
from sarsparse.phase_history import Outline, tracks
from sarsparse.pipeline.notes import naming
from sarsparse.results.wording import counted
from sarsparse.spotlight.aiming import aim
from sarsparse.spotlight.samples import Spotlight, spotlight_tracks

# Of a look's span. The two sides of a wider hole interfere, with fringes nearly as bright as the scatterer.
_WIDEST_HOLE = 1 / 3


class Cut(NamedTuple):
    """What was made of one look."""

    dead: np.ndarray  # (pulse,) whether it is zero or not a number
    spots: list[Spotlight]  # one for each target, or none if the look is left out
    remark: str = ""  # for the user, to follow the look's name


def cut_look(look: xr.Dataset, targets: list[Target], fewest: float) -> Cut:
    """Spotlight `look`, unless its longest track has under `fewest` pulses that can be used."""
    outline, loaded = Outline.of(look), list(tracks(look))
    dead = np.ones(len(outline), bool)
    for track in loaded:
        dead[track.pulses] = False
    if not loaded:
        return Cut(dead, [], "was left out: every pulse is zero or not a number")

    live, remark = np.flatnonzero(~dead), ""
    angles = sweep(outline, targets[0].grid.center)
    used = _fuller_side(live, angles)
    if len(used) < len(live):
        loaded = list(tracks(look.isel(pulse=np.sort(used))))
        first, last = angles[used[[0, -1]]]
        remark = f"was solved on {first:.1f}–{last:.1f}° alone, since a wide gap parts that from the rest"
    if (longest := max(len(track.pulses) for track in loaded)) < fewest:
        return Cut(dead, [], f"was left out: no pass has more than {counted(longest, 'live pulse')} together")

    outline = outline.take(np.sort(used))  # the other pulses must not count toward the resolution
    spots = []
    for target in targets:
        with naming(target.name):
            spot = spotlight_tracks(aim(outline, target.grid), loaded)
        spots.append(replace(spot, dead_pulses=int(dead.sum())))
    return Cut(dead, spots, remark)


def _fuller_side(pulses: np.ndarray, azimuth: np.ndarray) -> np.ndarray:
    """`pulses` in order of azimuth, less the smaller side of any hole that is too wide."""
    turned = wrap_degrees(azimuth[pulses] - azimuth[pulses[0]])
    order = np.argsort(turned, kind="stable")
    steps = np.diff(turned[order])
    if not len(steps) or steps.max() <= _WIDEST_HOLE * steps.sum():
        return pulses[order]
    return max(np.split(pulses[order], [steps.argmax() + 1]), key=len)
