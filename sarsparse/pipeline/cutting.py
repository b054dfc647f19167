"""One reading of a look: what of it can be used, and a spotlight of that for each target."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy
import xarray as xr

from sarsparse.geometry import sweep, unit, wrap_degrees
from sarsparse.imaging.repair import Repaired, repaired
from sarsparse.imaging.repair.autofocus import PulseErrors
from sarsparse.imaging.repair.faults import Faults
from sarsparse.io.targets import Target
from sarsparse.phase_history import Outline, tracks
from sarsparse.pipeline.notes import naming
from sarsparse.pipeline.summary import PLACES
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
    faults: Faults = Faults()


def cut_look(look: xr.Dataset, targets: list[Target], fewest: float, repair: bool = True) -> Cut:
    """Spotlight `look`, unless its longest track has under `fewest` pulses that can be used."""
    outline, loaded = Outline.of(look), list(tracks(look, damaged=repair))
    dead = np.ones(len(outline), bool)
    for track in loaded:
        dead[track.pulses] = False
    if not loaded:
        return Cut(dead, [], "was left out: every pulse is zero or not a number")

    live, remark = np.flatnonzero(~dead), ""
    angles = sweep(outline, targets[0].grid.center)
    used = _fuller_side(live, angles)
    if len(used) < len(live):
        loaded = list(tracks(look.isel(pulse=np.sort(used)), damaged=repair))
        first, last = angles[used[[0, -1]]]
        remark = f"was solved on {first:.1f}–{last:.1f}° alone, since a wide gap parts that from the rest"
    mended = repaired(loaded, [target.grid for target in targets]) if repair else Repaired(loaded)
    longest = max((track.measured_pulses for track in mended.tracks), default=0)
    if longest < fewest:
        remark = f"was left out: no pass has more than {counted(longest, 'live pulse')} together"
        return Cut(dead, [], remark, mended.faults)

    outline = outline.take(np.sort(used))  # the other pulses must not count toward the resolution
    spots = []
    for target in targets:
        with naming(target.name):
            spot = spotlight_tracks(aim(outline, target.grid), mended.tracks)
        spots.append(replace(_with_errors(spot, mended.errors), dead_pulses=int(dead.sum())))
    return Cut(dead, spots, remark, mended.faults)


def _with_errors(spot: Spotlight, errors: dict[int, PulseErrors]) -> Spotlight:
    """`spot` with a table of the `errors` that were taken out of each pass."""
    if not errors:
        return spot
    phase, shift = np.zeros((2, len(spot.pass_ids), len(PLACES)))
    for row, number in enumerate(spot.pass_ids):
        if error := errors.get(number):
            places = spot.view.place_in_look(unit(error.antenna - spot.center) @ spot.view.frame.T)
            order = np.argsort(places)
            curves = np.column_stack(error.at(error.antenna))[order]
            line = scipy.interpolate.make_interp_spline(places[order], curves, k=1)  # which extrapolates
            phase[row], shift[row] = line(PLACES).T
    return replace(spot, pulse_phase=phase - spot.view.wavenumber * shift, pulse_shift=shift)


def _fuller_side(pulses: np.ndarray, azimuth: np.ndarray) -> np.ndarray:
    """`pulses` in order of azimuth, less the smaller side of any hole that is too wide."""
    turned = wrap_degrees(azimuth[pulses] - azimuth[pulses[0]])
    order = np.argsort(turned, kind="stable")
    steps = np.diff(turned[order])
    if not len(steps) or steps.max() <= _WIDEST_HOLE * steps.sum():
        return pulses[order]
    return max(np.split(pulses[order], [steps.argmax() + 1]), key=len)
