"""The matched-filter image of phase history, with exact geometry."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from math import ceil, prod
from typing import Any

import numba
import numpy as np
import scipy.fft
import xarray as xr

from sarsparse import geometry
from sarsparse._machine import one_blas_thread
from sarsparse.coverage import holding
from sarsparse.errors import InputError
from sarsparse.grid import Grid
from sarsparse.imaging._backprojection_kernel import OVERSAMPLING, TAPS
from sarsparse.imaging._subapertures import Pulses, form, plan
from sarsparse.phase_history import Outline, Track, tracks, wavenumber

# Coefficients of cos(2π·m·u) for |u| ≤ ½. Taylor's has −35 dB sidelobes and n̄ = 5.
WINDOWS = {
    "taylor": (1.0, 0.688700, -0.030390, 0.008557, -0.001469),
    "hamming": (0.54, 0.46),
    "hann": (0.5, 0.5),
}
MAX_SAMPLES = 400_000  # in a pulse; the kernel indexes with 32 bits
_TILE_EDGE, _TILE_VOXELS = 512, 1 << 21
_BATCH_SAMPLES = 1 << 22  # compressed at once


def _taper(window: str | None, offset: np.ndarray, span: float, count: float) -> np.ndarray:
    """Weights at `offset` along a `span` that holds `count` samples, each in the middle of its own cell."""
    if window is not None and window not in WINDOWS:
        raise InputError(f"window must be None or one of {', '.join(WINDOWS)}, not {window!r}")
    if window is None or span < 1e-6:
        return np.ones(len(offset))
    place = (offset / span - 0.5) * (1 - 1 / count)
    return np.polynomial.chebyshev.chebval(np.cos(2 * np.pi * place), WINDOWS[window])


def _azimuth_taper(outline: Outline, window: str | None, grid: Grid) -> np.ndarray:
    """(pulse,) weights across the span of azimuth. A closed circle has no ends to taper."""
    (whole,) = geometry.split_looks(outline, 360, center=grid.center)
    count = len(outline) / (len(outline.passes) * len(outline.polarizations))
    offset = (geometry.sweep(outline, grid.center) - whole.start) % 360
    return _taper(window, offset, whole.width % 360, max(count, 1))


def _compress(track: Track, pulses: np.ndarray, weights: np.ndarray, band_weights: np.ndarray) -> Pulses:
    """Range profiles of some of a track's pulses, demodulated to the middle of the band."""
    bins = np.rint((track.frequency - track.frequency.min()) / abs(track.frequency_step)).astype(int)
    if bins.max() >= MAX_SAMPLES:
        raise InputError(f"a pulse spans {bins.max() + 1} samples and the limit is {MAX_SAMPLES}")
    bins -= (bins.max() + 1) // 2
    period = scipy.fft.next_fast_len(ceil(OVERSAMPLING * (np.ptp(bins) + TAPS)))
    spacing = float(wavenumber(abs(track.frequency_step)))
    delay = np.exp(-2j * np.pi * bins * (TAPS // 2 - 1) / period)

    spectrum = np.zeros((len(pulses), period), np.complex64)
    spectrum[:, bins] = track.stored[pulses] * (band_weights * delay).astype(np.complex64)
    spectrum *= weights[pulses, None].astype(np.float32)
    profiles = scipy.fft.ifft(spectrum, norm="forward", overwrite_x=True)
    return Pulses(
        profiles=np.hstack([profiles, profiles[:, :TAPS]])[:, None],
        antenna=track.antenna[pulses],
        zero_range=track.reference_range[pulses],
        step=2 * np.pi / (spacing * period),
        carrier=float(track.wavenumber[0] - spacing * bins[0]),
        half_band=spacing * abs(bins).max(),
    )


def _tiles(shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    """Nearly equal blocks that cover a grid."""
    pieces = np.ceil(np.divide(shape, _TILE_EDGE)).astype(int)
    while prod(shape / pieces) > _TILE_VOXELS:
        pieces[np.argmax(shape / pieces)] += 1
    return product(
        *(
            [slice(size * index // count, size * (index + 1) // count) for index in range(count)]
            for size, count in zip(shape, pieces, strict=True)
        )
    )


def _add_pulses(image: np.ndarray, pulses: Pulses, grid: Grid, threads: int, spread: Callable) -> None:
    """Backproject onto `image`, (x, y, z). `spread` maps over threads, each with a share of the runs."""
    for tile in _tiles(grid.shape):
        axes = tuple(axis[part] for axis, part in zip(grid.axes, tile, strict=True))
        runs = list(plan(pulses, axes))
        shares = [runs[first::threads] for first in range(min(threads, len(runs)))]
        for sums in spread(partial(form, axes=axes), shares):
            for values in sums:
                image[tile] += values


def matched_filter(
    ph: xr.Dataset, grid: Grid, window: str | None, loaded: Iterable[Track] | None = None
) -> np.ndarray:
    """(polarization, x, y, z) image with no check of the box; NaN for a channel with no live pulse.

    `loaded` stands for the tracks of `ph`, if it is given.
    """
    outline = Outline.of(ph)
    channels, taper = outline.polarizations, _azimuth_taper(outline, window, grid)
    image, gain = np.zeros((len(channels), *grid.shape), np.complex64), np.zeros(len(channels))
    threads = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    with ThreadPoolExecutor(threads) as pool, one_blas_thread():
        for track in tracks(ph) if loaded is None else loaded:
            channel, offset = channels.index(track.polarization), track.frequency - track.frequency.min()
            band_weights = _taper(window, offset, offset.max(), len(offset))
            measured = np.flatnonzero(track.pulses >= 0)  # those that fill gaps lie between them
            weights = track.weight * np.interp(
                range(len(track.pulses)), measured, taper[track.pulses[measured]]
            )
            gain[channel] += weights.sum() * band_weights.sum()
            x, y, _ = (track.antenna - grid.center).T
            sight = x + 1j * y
            order = np.argsort(np.angle(sight * sight.sum().conj()), kind="stable")
            batches = ceil(len(order) * (offset.max() / abs(track.frequency_step) + 1) / _BATCH_SAMPLES)
            for batch in np.array_split(order, batches):
                pulses = _compress(track, batch, weights, band_weights)
                _add_pulses(image[channel], pulses, grid, threads, pool.map if threads > 1 else map)
    image *= (1 / np.where(gain > 0, gain, np.nan)).astype(np.float32)[:, None, None, None]
    return image


def labelled(values: np.ndarray, leading: Mapping[str, Any], grid: Grid) -> xr.DataArray:
    """(..., x, y, z) values with their coordinates; `leading` gives those of the first dimensions."""
    axes = {name: (name, axis, {"units": "m"}) for name, axis in zip("xyz", grid.axes, strict=True)}
    return xr.DataArray(values, {**leading, **axes}, (*leading, *axes), name="image")


def backproject(ph: xr.Dataset, grid: Grid, window: str | None = None) -> xr.DataArray:
    """Complex image, (polarization, x, y, z), of all the pulses of each channel, summed coherently.

    The value at ``r`` is ``Σ w · signal · exp(+j 4π f (|antenna − r| − reference_range) / c) / Σ w``, so a
    point of amplitude ``a`` reads ``a`` at its position. The rms error is under −60 dB of the image.
    Tracks are read one at a time. The environment variable NUMBA_NUM_THREADS limits the threads.

    Args:
        grid: a plane or volume inside the unambiguous scene. Pulses that are aimed elsewhere are left out.
        window: the weights ``w`` over frequency and azimuth: None, "taylor", "hamming" or "hann".
    """
    ph = holding(ph, grid)
    outline = Outline.of(ph)
    grid = geometry.fit_grid(ph, grid)
    values, channels = matched_filter(ph, grid, window), outline.polarizations
    for name, value in zip(channels, values[:, 0, 0, 0], strict=True):
        if np.isnan(value):
            raise InputError(f"every {name} pulse is dead: all zero, or with a NaN or infinity")
    return labelled(values, {"polarization": channels}, grid).assign_attrs(window=window or "none")
