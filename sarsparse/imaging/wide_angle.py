"""Images of any span of azimuth: coherent within a look, and combined without phase across looks."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
import xarray as xr

from sarsparse import geometry
from sarsparse._progress import Progress, progress_function
from sarsparse.errors import InputError
from sarsparse.grid import Grid
from sarsparse.imaging.backprojection import check_box, labelled, look_outlines, matched_filter
from sarsparse.phase_history import Outline

_PIXELS_PER_CELL = 1.25  # in the whole-scene image


def _ground_limits(look: Outline) -> tuple[np.ndarray, np.ndarray]:
    """(2, 2) map from (x, y) on z = 0 to range and cross-range, and (2,) their unambiguous half widths, m."""
    view = geometry.aperture(look)
    return view.frame[:2, :2], view.extent[:2] / 2


def whole_scene(outline: Outline, look_width: float = geometry.LOOK_WIDTH) -> Grid:
    """The plane on z = 0 that holds all that any look sees without aliasing."""
    signs = np.array(list(product((-1, 1), repeat=2)))
    corners = [
        np.linalg.lstsq(frame, (signs * limits).T)[0]
        for frame, limits in map(_ground_limits, look_outlines(outline, look_width))
        if np.isfinite(limits).all()
    ]
    if not corners:
        raise InputError("the data has no scene to show: it needs more than one frequency and pulse")
    finest = geometry.aperture(geometry.fullest_look(outline, look_width)).resolution[:2].min()
    spacing = float(f"{finest / _PIXELS_PER_CELL:.1e}")
    half = np.floor(abs(np.hstack(corners)).max(axis=1) / spacing)
    return Grid((0, 0, 0), (*(2 * half * spacing), 0), spacing)


def _aliased(look: Outline, grid: Grid) -> np.ndarray:
    """(x, y) whether a pixel of the ground lies outside the unambiguous scene of `look`."""
    x, y, _ = grid.axes
    outside = (
        abs(np.add.outer(a * x, b * y)) > limit for (a, b), limit in zip(*_ground_limits(look), strict=True)
    )
    return np.logical_or(*outside)


def _magnitudes(look: xr.Dataset, grid: Grid, window: str | None, channels: list[str]) -> np.ndarray:
    """(channel, x, y, z) float32; NaN for a channel that `look` lacks."""
    values = np.full((len(channels), *grid.shape), np.nan, np.float32)
    for index, name in enumerate(channels):
        if (chosen := look["polarization"].values == name).any():
            np.abs(matched_filter(look.isel(pulse=chosen), grid, window)[0], out=values[index])
    return values


def _look_images(
    ph: xr.Dataset, grid: Grid, looks: list[geometry.Look], per_pass: bool, window: str | None, clip: bool
) -> Iterator[xr.DataArray]:
    """The magnitude image of each look in turn. `clip` blanks the pixels that the look sees aliased."""
    channels, passes = Outline.of(ph).polarizations, np.unique(ph["pass_id"].values)
    for look in looks:
        part = ph.isel(pulse=look.pulses)
        if per_pass:
            groups = (part.isel(pulse=part["pass_id"].values == number) for number in passes)
            values = np.stack([_magnitudes(group, grid, window, channels) for group in groups], axis=1)
        else:
            values = _magnitudes(part, grid, window, channels)
        if clip:
            values[..., _aliased(Outline.of(part), grid), :] = np.nan
        coords = {"polarization": channels} | ({"pass_id": passes} if per_pass else {})
        yield labelled(values, coords, grid).assign_coords(azimuth=look.azimuth)


def image(
    ph: xr.Dataset,
    grid: Grid | None = None,
    *,
    combine: str = "max",
    per_pass: bool = False,
    look_width: float = geometry.LOOK_WIDTH,
    overlap: float = 0.0,
    window: str | None = "taylor",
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
        progress: called with (looks done, looks in all).
        on_look: called with each look's own image, which has an `azimuth` coordinate.
    """
    if combine not in ("max", "mean"):
        raise InputError(f"combine must be 'max' or 'mean', not {combine!r}")
    progress = progress_function(progress)
    outline, clip = Outline.of(ph), grid is None
    if grid is None:
        grid = whole_scene(outline, look_width)
    else:
        check_box(outline, grid, look_width)
        grid = geometry.fit_grid(ph, grid, look_width)

    looks = geometry.split_looks(outline, look_width, overlap)
    for done, look in enumerate(_look_images(ph, grid, looks, per_pass, window, clip), 1):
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
    )
