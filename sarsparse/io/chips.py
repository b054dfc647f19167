"""Complex image chips, turned back into the phase history of one far-field look.

A chip is a slant-plane image with the radar below it. Here z = 0 is the ground, and the radar lies toward −y
(azimuth 270°) at the chip's depression. Counting from 0, pixel (row, column) shows the ground at

    x = (column − columns // 2) · cross-range spacing
    y = (rows // 2 − row) · range spacing / cos(depression).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import finufft
import numpy as np
import xarray as xr

from sarsparse import phase_history
from sarsparse.errors import InputError
from sarsparse.geometry import direction
from sarsparse.io.arrays import FAR_FIELD_RANGE
from sarsparse.io.checks import check_band, signal_unit
from sarsparse.io.files import Stamp, reading
from sarsparse.io.selection import Selection

MAX_PIXELS = 4_000_000


@dataclass(frozen=True)
class Chip:
    """An image and how it was formed. Pairs are for range, then cross-range."""

    pixels: np.ndarray  # (row, column) complex
    center_frequency: float  # Hz
    bandwidth: float  # Hz
    depression: float  # degrees
    spacing: Sequence[float]  # m
    resolution: Sequence[float]  # m
    sidelobes: Sequence[float]  # dB below the peak, of the Taylor weighting
    polarization: str
    target_type: str  # empty if it is not given
    target_azimuth: float  # degrees clockwise from +y to the target's axis; NaN if it is not given


def read(
    paths: Sequence[str], selection: Selection, kind: str, read_chip: Callable[[str], Chip]
) -> tuple[xr.Dataset, list[Stamp]]:
    """The phase history of one chip, in memory. `kind` names it in errors, as in "an MSTAR chip"."""
    if len(paths) > 1:
        raise InputError(
            f"{paths[0]} and {paths[1]} are separate chips: load one at a time, or give their folder to "
            "`sarsparse reconstruct`, which solves each"
        )
    file = Stamp.of(paths[0])
    with reading(file.path, kind):
        ph = _phase_history(read_chip(file.path))
    return selection.apply(ph), [file]


def check_size(rows: int, columns: int) -> None:
    """Refuse an image that is past the limit."""
    if rows * columns > MAX_PIXELS:
        raise InputError(
            f"its {rows:,} × {columns:,} pixels would need {8e-9 * rows * columns:,.2f} GB and the limit is "
            f"{MAX_PIXELS:,} pixels: cut a chip from it"
        )


def _weight(offset: np.ndarray, sidelobes: float) -> np.ndarray:
    """The Taylor weighting, of mean 1, at offsets from the middle of the band in units of its width."""
    from scipy.signal.windows import taylor  # slow to import, and a refusal should not wait for it

    nodes = (np.arange(1024) + 0.5) / 1024 - 0.5
    return np.interp(offset, nodes, taylor(len(nodes), nbar=4, sll=sidelobes, norm=False))


def _filled_fraction(chip: np.ndarray, nominal: float, sidelobes: float) -> float:
    """How much of the cross-range spectrum the weighting spans. The header's figure is a few percent low."""
    power = (abs(np.fft.fft(chip)) ** 2).sum(axis=0)
    level, place = np.log(power + 1e-6 * power.max()), np.fft.fftfreq(len(power))

    def misfit(fraction: float) -> float:
        inside = abs(place) < fraction / 2
        flattened = level[inside] - 2 * np.log(_weight(place[inside] / fraction, sidelobes))
        return sum(len(part) * part.var() for part in (flattened, level[~inside]) if len(part))

    return min(np.minimum(nominal * np.linspace(0.9, 1.1, 81), 1), key=misfit)


def _phase_history(chip: Chip) -> xr.Dataset:
    """The chip's spectrum, without its weighting, along the rays that fit inside the filled rectangle."""
    if not (np.isfinite(chip.pixels).all() and chip.pixels.any()):
        raise InputError("its pixels must be finite and not all zero")
    unit = signal_unit(chip.pixels.real, chip.pixels.imag)
    pixels = np.ascontiguousarray(chip.pixels / unit, complex)
    center, bandwidth, depression = chip.center_frequency, chip.bandwidth, chip.depression
    spacing, resolution, sidelobes = np.array(chip.spacing), chip.resolution, chip.sidelobes
    filled = (
        phase_history.wavenumber(bandwidth)
        * np.array([1, resolution[0] / resolution[1]])
        * spacing
        / (2 * np.pi)
    )
    if filled.max() > 1 or (filled * pixels.shape).min() < 4 or depression >= 90:
        raise InputError("its bandwidth, resolution, pixel spacing and depression do not fit together")
    filled[1] = _filled_fraction(pixels, filled[1], sidelobes[1])
    band = 2 * np.pi * filled / spacing  # rad/m
    samples, pulses = np.ceil(filled * pixels.shape).astype(int)

    step = bandwidth / samples
    frequency = center + step * (np.arange(samples) - (samples - 1) / 2)
    check_band(frequency[0], step)
    wavenumber = phase_history.wavenumber(frequency)
    if band[1] > wavenumber[0]:
        raise InputError("its cross-range resolution is too fine for its centre frequency")
    sine = band[1] / wavenumber[-1] * (np.arange(pulses) - (pulses - 1) / 2) / pulses
    cosine = np.sqrt(1 - sine**2)
    offsets = np.stack([np.outer(cosine, wavenumber) - wavenumber.mean(), np.outer(sine, wavenumber)])
    down, across = (offsets * spacing[:, None, None]).reshape(2, -1)
    signal = finufft.nufft2d2(down, across, pixels, isign=1, eps=1e-8, nthreads=1).reshape(pulses, samples)
    for offset, width, level in zip(offsets, band, sidelobes, strict=True):
        signal /= _weight(offset / width, level)

    sights = np.outer(cosine, direction(270, depression)) + np.outer(sine, [1, 0, 0])
    return phase_history.build(
        (signal * filled.prod()).astype(np.complex64),  # so that a point's amplitude is its peak pixel
        antenna=FAR_FIELD_RANGE * sights,
        reference_range=FAR_FIELD_RANGE,
        start_frequency=frequency[0],
        frequency_step=step,
        sample_count=samples,
        pass_id=1,
        polarization=chip.polarization,
        attrs=_labels(chip) | ({} if unit == 1 else {"signal_unit": unit}),
    )


def _labels(chip: Chip) -> dict[str, Any]:
    """What the file says of its target."""
    labels: dict[str, Any] = {"target_type": chip.target_type} if chip.target_type else {}
    if np.isfinite(chip.target_azimuth):
        labels["target_azimuth"] = chip.target_azimuth
    return labels
