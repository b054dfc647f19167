"""What a geometry will confuse, before any solving. Reads no samples."""

from math import prod
from typing import Any

import finufft
import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from sarsparse.bayes.bounds import pairwise_error_bound
from sarsparse.errors import InputError
from sarsparse.geometry import LOOK_WIDTH, Aperture, aperture, fit_grid, fullest_look, unit
from sarsparse.grid import AXES, Grid
from sarsparse.imaging.peaks import is_peak
from sarsparse.phase_history import Outline, wavenumber
from sarsparse.spotlight.dictionary import MAX_COLUMNS, LatticeTransform

_STEPS_PER_CELL = 64  # of the height profile


def point_spread(ph: xr.Dataset, grid: Grid, look_width: float = LOOK_WIDTH) -> xr.Dataset:
    """The point-spread function of the fullest look of `ph`, at the centre of `grid`.

    psf(d) = |mean over samples of exp(j k · d)| is also the coherence of two scatterers d apart.

    Returns:
        A Dataset of ``spread`` (x, y, z), at every offset between two voxels; ``coherence``, the greatest
        between two columns of the dictionary; ``height_profile`` (rise), along the slant plane's normal, on
        which a scatterer keeps its range and cross-range; ``height_sidelobe_db`` and
        ``height_sidelobe_offset`` of its highest sidelobe within the box, or NaN; and ``resolution``.
    """
    grid, look = fit_grid(ph, grid, look_width), fullest_look(Outline.of(ph), look_width)
    shape = tuple(2 * count - 1 for count in grid.shape)
    if prod(shape) > MAX_COLUMNS:
        raise InputError(
            f"this point-spread function has {prod(shape):.3g} offsets and the limit is {MAX_COLUMNS:.3g}: "
            "use a larger spacing or a smaller size"
        )
    view, channels = aperture(look, grid.center), look.polarizations
    waves = _wavevectors(look.take(np.flatnonzero(look.polarization == channels[0])), grid.center)
    spread = _spread(waves * grid.steps, shape, 1e-4)
    rise, profile = _height_profile(waves, view, grid.size[view.level_axis])
    lobes = np.flatnonzero(is_peak(profile))
    level, offset = max(zip(profile[lobes], rise[lobes], strict=True), default=(np.nan, np.nan))
    metres = {"units": "m"}
    return xr.Dataset(
        {
            "spread": (AXES, spread),
            "coherence": spread.ravel()[: spread.size // 2].max(initial=0),  # the other half mirrors it
            "height_profile": ("rise", profile),
            "height_sidelobe_db": 20 * np.log10(level),
            "height_sidelobe_offset": ((), offset, metres),
            "resolution": ("direction", [*view.resolution[:2], view.height_resolution], metres),
        },
        {
            **{
                axis: (axis, step * (np.arange(count) - count // 2), metres)
                for axis, step, count in zip(AXES, grid.steps, shape, strict=True)
            },
            "rise": ("rise", rise, metres),
            "direction": ["range", "cross_range", "height"],
            "polarization": channels,
        },
    )


def _wavevectors(look: Outline, center: ArrayLike) -> np.ndarray:
    """(sample, 3) rad/m, about their mean, which changes no magnitude."""
    sights = unit(look.antenna - np.asarray(center))
    bands = wavenumber(look.start_frequency[:, None] + look.frequency_step[:, None] * look.sample)
    waves = (bands[..., None] * sights[:, None])[look.sample < look.sample_count[:, None]]
    return waves - waves.mean(axis=0)


def _spread(phases: np.ndarray, shape: tuple[int, ...], tolerance: float) -> np.ndarray:
    equal = np.full(len(phases), 1 / len(phases))
    return np.minimum(abs(LatticeTransform(phases, shape, tolerance).to_lattice(equal)), 1)


def response_along(phases: np.ndarray, weights: np.ndarray, steps: int) -> np.ndarray:
    """The inner product of two unit echoes that lie n steps apart on a line, for n from −steps to steps.

    That is Σ weight · exp(−j · phase · n) / Σ weight, with (sample,) `phases` in radians a step.
    """
    shares = (weights / weights.sum()).astype(complex)
    return finufft.nufft1d1(phases, shares, 2 * steps + 1, eps=1e-9, isign=-1, nthreads=1)


def _height_profile(waves: np.ndarray, view: Aperture, height: float) -> tuple[np.ndarray, np.ndarray]:
    """Rises from 0 to `height`, m, and the coherence at each."""
    steps = max(round(_STEPS_PER_CELL * height / min(view.height_resolution, height or 1)), 1)
    climb = view.frame[2] / view.up[2] * height / steps
    profile = np.minimum(abs(response_along(waves @ climb, np.ones(len(waves)), steps)), 1)
    return np.linspace(0, height, steps + 1), profile[steps:]


def check_point_spread(psf: Any) -> None:
    """Refuse anything but what `point_spread` returns."""
    if not (isinstance(psf, xr.Dataset) and "height_profile" in psf):
        raise InputError("expected what sarsparse.point_spread returns")


def height_confusion(psf: xr.Dataset, snr_db: ArrayLike, rise: ArrayLike | None = None) -> Any:
    """A bound, tight at high SNR, on the chance that noise favours a wrong height over the true one.

    With coherence μ between the two heights, SNR γ and C channels, P ≤ (2C − 1 choose C) / ((1 − μ²) γ)^C.
    The amplitudes are taken as complex Gaussian, and independent between the channels.

    Args:
        psf: from `point_spread`.
        snr_db: mean SNR of such scatterers in each channel of one look. It broadcasts against `rise`.
        rise: from the true height to the wrong one, m. None takes the highest sidelobe.
    """
    check_point_spread(psf)
    rises, channels = psf["rise"].values, psf.sizes["polarization"]
    if rise is None and np.isnan(rise := psf["height_sidelobe_offset"].item()):
        raise InputError("this geometry has no height sidelobe within the box: give a rise")
    distance = abs(np.asarray(rise, float))
    if not (distance <= rises[-1]).all():
        raise InputError(f"rise must be within the height of the box, {rises[-1]:g} m")
    # Unlike its square, the root of the separation is straight near a rise of zero.
    root = np.interp(distance, rises, np.sqrt(1 - psf["height_profile"].values ** 2))
    snr = 10 ** (np.asarray(snr_db, float) / 10)
    return pairwise_error_bound(root**2, snr, missed=channels, false=channels)
