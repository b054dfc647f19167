"""Images of any span of azimuth: coherent within a look, and combined without phase across looks."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np
import xarray as xr

from sarsparse import geometry
from sarsparse._progress import Progress, progress_function
from sarsparse.coverage import Windows, holding
from sarsparse.errors import InputError
from sarsparse.grid import MAX_VOXELS, Grid
from sarsparse.imaging.backprojection import labelled, matched_filter
from sarsparse.imaging.repair import Repaired, repaired
from sarsparse.imaging.repair.faults import Faults
from sarsparse.phase_history import Outline, Track, tracks

_PIXELS_PER_CELL = 1.25  # in the whole-scene image


class _Patch(NamedTuple):
    """Pulses of one look that are aimed alike, and the ground on z = 0 that they hold without aliasing."""

    pulses: np.ndarray  # positions in the Dataset
    frame: np.ndarray  # (2, 2) from (x, y) to range and cross-range
    middle: np.ndarray  # (2,) m, in range and cross-range
    half_width: np.ndarray  # (2,) m

    @property
    def corners(self) -> np.ndarray:
        """(2, 4) x and y, m."""
        signs = np.array(list(product((-1, 1), repeat=2)))
        return np.linalg.lstsq(self.frame, (self.middle + signs * self.half_width).T)[0]

    def aliased(self, grid: Grid) -> np.ndarray:
        """(x, y) whether each pixel of the ground lies outside."""
        x, y, _ = grid.axes
        sides = zip(self.frame, self.middle, self.half_width, strict=True)
        return np.logical_or(*(abs(np.add.outer(a * x, b * y) - mid) > half for (a, b), mid, half in sides))


def _patches(outline: Outline, look: geometry.Look) -> Iterator[_Patch]:
    """A spotlight look is one patch. In stripmap, or with a pass that is aimed elsewhere, there are more."""
    part = outline.take(look.pulses)
    windows = Windows.of(part)
    offset, _, limit = windows.about(Grid((0, 0, 0), (0, 0, 0)))
    in_range, across = np.rint((offset - offset[:, :1]) / np.median(limit, axis=1, keepdims=True))
    aims = in_range + 1j * across
    for own in (np.flatnonzero(aims == aim) for aim in np.unique(aims)):
        alike = part.take(own)
        base = (
            np.zeros(3) if alike.reference_point is None else alike.reference_point.mean(axis=0) * [1, 1, 0]
        )
        view = geometry.aperture(alike, base)
        if np.isfinite(view.resolution[:2]).all() and view.sees_the_ground:
            offset, _, limit = (values[:, own] for values in windows.about(Grid(base, (0, 0, 0))))
            middle = view.frame[:2] @ base + offset.mean(axis=1)
            furthest = np.median(windows.middle[0, own] + windows.half_width[0, own])  # nothing lies beyond
            half_width = np.minimum(np.median(limit, axis=1), furthest)
            yield _Patch(look.pulses[own], view.frame[:2, :2], middle, half_width)


def whole_scene(outline: Outline, look_width: float = geometry.LOOK_WIDTH) -> Grid:
    """The plane on z = 0 that holds all that any look sees without aliasing."""
    patches = (
        patch for look in geometry.split_looks(outline, look_width) for patch in _patches(outline, look)
    )
    corners = [patch.corners for patch in patches]
    if not corners:
        raise InputError(
            "the data has no scene to show on the ground. That takes more than one frequency and pulse, and "
            "tracks that neither rise nor pass overhead; for those, give a box"
        )
    finest = geometry.aperture(geometry.fullest_look(outline, look_width)).resolution[:2].min()
    spacing = float(f"{finest / _PIXELS_PER_CELL:.1e}")
    low, high = (
        np.trunc(ends / spacing) * spacing for ends in np.percentile(np.hstack(corners), [0, 100], 1)
    )
    if (pixels := np.prod((high - low) / spacing + 1)) > MAX_VOXELS:
        raise InputError(
            f"the whole scene, {(high - low)[0]:.3g} by {(high - low)[1]:.3g} m, has {pixels:.3g} pixels and "
            f"the limit is {MAX_VOXELS:.3g}: give a box"
        )
    return Grid((*(low + high) / 2, 0), (*(high - low), 0), spacing)


def _magnitudes(
    look: xr.Dataset,
    loaded: list[Track],
    grid: Grid,
    window: str | None,
    channels: list[str],
    pass_id: int | None = None,
) -> np.ndarray:
    """(channel, x, y, z) float32, of one pass or all, from the tracks of `look`; NaN where there are none."""
    values = np.full((len(channels), *grid.shape), np.nan, np.float32)
    for index, name in enumerate(channels):
        own = [track for track in loaded if track.polarization == name and pass_id in (None, track.pass_id)]
        if own:
            chosen = look["polarization"].values == name
            if pass_id is not None:
                chosen &= look["pass_id"].values == pass_id
            places = np.append(chosen.cumsum() - 1, -1)  # of the look's pulses among those chosen
            own = [replace(track, pulses=places[track.pulses]) for track in own]
            np.abs(matched_filter(look.isel(pulse=chosen), grid, window, own)[0], out=values[index])
    return values


def _look_images(
    ph: xr.Dataset,
    grid: Grid,
    looks: list[geometry.Look],
    per_pass: bool,
    window: str | None,
    clip: bool,
    repair: bool,
) -> Iterator[tuple[xr.DataArray, Faults]]:
    """The magnitude image and the faults of each look. `clip` blanks the pixels that it sees aliased."""
    outline = Outline.of(ph)
    channels, passes = outline.polarizations, np.unique(outline.pass_id)
    found: list[Faults] = []

    def magnitudes(pulses: np.ndarray) -> np.ndarray:
        part = ph.isel(pulse=pulses)
        mended = repaired(tracks(part, damaged=True), [grid]) if repair else Repaired(list(tracks(part)))
        found.append(mended.faults)
        if not per_pass:
            return _magnitudes(part, mended.tracks, grid, window, channels)
        return np.stack(
            [_magnitudes(part, mended.tracks, grid, window, channels, number) for number in passes], axis=1
        )

    def clipped(patch: _Patch) -> np.ndarray:
        values = magnitudes(patch.pulses)
        values[..., patch.aliased(grid), :] = np.nan
        return values

    for look in looks:
        found.clear()
        patches = list(_patches(outline, look)) if clip else []
        values = reduce(np.fmax, map(clipped, patches)) if patches else magnitudes(look.pulses)
        if clip and not patches:
            values[:] = np.nan
        coords = {"polarization": channels} | ({"pass_id": passes} if per_pass else {})
        yield labelled(values, coords, grid).assign_coords(azimuth=look.azimuth), sum(found, Faults())


def image(
    ph: xr.Dataset,
    grid: Grid | None = None,
    *,
    combine: str = "max",
    per_pass: bool = False,
    look_width: float = geometry.LOOK_WIDTH,
    overlap: float = 0.0,
    window: str | None = "taylor",
    repair: bool = True,
    progress: Progress | bool | None = None,
    on_look: Callable[[xr.DataArray], object] | None = None,
) -> xr.DataArray:
    """Magnitude image, (polarization, [pass_id,] x, y, z), on the scale of `backproject`.

    Looks are read and imaged one at a time. A pixel that no look holds data for is NaN.

    Args:
        grid: a plane or volume; None shows the whole unambiguous scene on z = 0.
        combine: "max" over the looks, or "mean" for the root of their mean power.
        per_pass: image each pass apart, and not all of them coherently.
        look_width, overlap: degrees in a look, and the fraction that neighbours share.
        window: as in `backproject`, over each look.
        repair: set aside faulty samples, weight noisy passes, fill gaps and autofocus. The attribute `notes`
            says what was done.
        progress: called with (looks done, looks in all).
        on_look: called with each look's own image, which has an `azimuth` coordinate.
    """
    if combine not in ("max", "mean"):
        raise InputError(f"combine must be 'max' or 'mean', not {combine!r}")
    progress = progress_function(progress)
    clip = grid is None
    if grid is None:
        grid, center = whole_scene(Outline.of(ph), look_width), (0.0, 0.0, 0.0)
    else:
        ph = holding(ph, grid)
        grid, center = geometry.fit_grid(ph, grid, look_width), grid.center

    looks = geometry.split_looks(Outline.of(ph), look_width, overlap, center)
    faults = Faults()
    for done, (look, found) in enumerate(_look_images(ph, grid, looks, per_pass, window, clip, repair), 1):
        faults += found
        if done == 1:
            result = xr.zeros_like(look).drop_vars("azimuth")
            total, seen = result.values, np.zeros(look.shape, np.min_scalar_type(len(looks)))
        live = ~np.isnan(look.values)
        seen += live
        if combine == "max":
            np.fmax(total, look.values, out=total)
        else:
            np.hypot(total, look.values, out=total, where=live)
        if on_look:
            on_look(look)
        if progress:
            progress(done, len(looks))
    if not seen.any():
        raise InputError("every pulse is dead: all zero, or with a NaN or infinity")
    total[seen == 0] = np.nan
    if combine == "mean":
        total /= np.sqrt(seen, dtype=np.float32)
    return result.assign_attrs(
        long_name="backprojected magnitude",
        combine=combine,
        looks=len(looks),
        look_width_deg=looks[0].width,
        overlap=overlap,
        window=window or "none",
        notes="\n".join(faults.notes()),
    )
