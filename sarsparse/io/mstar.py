"""MSTAR chips, turned back into the phase history of one far-field look.

A chip is a slant-plane image with the radar below it. Here z = 0 is the ground, and the radar lies toward −y
(azimuth 270°) at the chip's depression. Counting from 0, pixel (row, column) shows the ground at

    x = (column − columns // 2) · cross-range spacing
    y = (rows // 2 − row) · range spacing / cos(depression).
"""

import re
from collections.abc import Sequence
from pathlib import Path

import finufft
import numpy as np
import xarray as xr

from sarsparse import phase_history
from sarsparse.errors import InputError
from sarsparse.geometry import direction
from sarsparse.io.arrays import FAR_FIELD_RANGE
from sarsparse.io.checks import check_band
from sarsparse.io.files import Stamp, reading
from sarsparse.io.selection import Selection, polarization_name

MAX_PIXELS = 4_000_000

_HEADER_END = b"[EndofPhoenixHeader]"
_LONGEST_HEADER = 65_536  # bytes
_SCALES = {"": 1.0, "ghz": 1e9, "mhz": 1e6, "hz": 1.0}


class _Header(dict[str, str]):
    def __missing__(self, key: str) -> str:
        raise InputError(f"its MSTAR header lacks {key}")

    def positive(self, key: str) -> float:
        """A number, in Hz if it is a frequency."""
        match = re.fullmatch(r"(\d+\.?\d*)\s*([gm]?hz|)", self[key].lower())
        if not match or not float(match[1]):
            raise InputError(f"its MSTAR header gives {key} as {self[key]!r}, not as a positive number")
        return float(match[1]) * _SCALES[match[2]]

    def sidelobes(self, key: str) -> int:
        """The sidelobe level in dB of a Taylor weighting."""
        if not (match := re.fullmatch(r"-([2-5]\d)dB_Taylor", self[key])):
            raise InputError(f"its {key} is {self[key]!r}; only Taylor weighting can be undone")
        return int(match[1])


def read(paths: Sequence[str], selection: Selection, autofocus: bool) -> tuple[xr.Dataset, list[Stamp]]:
    """The phase history of one chip, in memory."""
    if len(paths) > 1:
        raise InputError(f"{paths[0]} and {paths[1]} are separate MSTAR chips: load one at a time")
    file = Stamp.of(paths[0])
    with reading(file.path, "an MSTAR chip"):
        ph = _phase_history(*read_chip(Path(file.path)))
    return selection.apply(ph), [file]


def read_chip(path: Path) -> tuple[np.ndarray, _Header]:
    """The (row, column) complex image and the header."""
    with path.open("rb") as file:
        text, ended, _ = file.read(_LONGEST_HEADER).partition(_HEADER_END)
    if not ended:
        raise EOFError("its header has no end")
    pairs = (line.partition("=") for line in text.decode("latin-1").splitlines())
    header = _Header({key.strip(): value.strip() for key, _, value in pairs})
    rows, columns = (int(header.positive(key)) for key in ("NumberOfRows", "NumberOfColumns"))
    if rows * columns > MAX_PIXELS:
        raise InputError(
            f"its {rows:,} × {columns:,} pixels would need {8e-9 * rows * columns:,.2f} GB and the limit is "
            f"{MAX_PIXELS:,} pixels: cut a chip from it"
        )
    offset = int(header["PhoenixHeaderLength"]) + int(header.get("native_header_length") or 0)
    if (size := path.stat().st_size) != offset + 8 * rows * columns:
        raise InputError(
            f"a {rows} × {columns} chip of 32-bit magnitudes and phases has {offset + 8 * rows * columns:,} "
            f"bytes, but this has {size:,}: it is truncated, or is a 16-bit scene"
        )
    pixels = np.fromfile(path, ">f4", offset=offset).reshape(2, rows, columns)
    if not (np.isfinite(pixels).all() and pixels[0].any()):
        raise InputError("its pixels must be finite and not all zero")
    return pixels[0] * np.exp(1j * pixels[1].astype(float)), header


def _weight(offset: np.ndarray, sidelobes: int) -> np.ndarray:
    """The Taylor weighting, of mean 1, at offsets from the middle of the band in units of its width."""
    from scipy.signal.windows import taylor  # slow to import, and a refusal should not wait for it

    nodes = (np.arange(1024) + 0.5) / 1024 - 0.5
    return np.interp(offset, nodes, taylor(len(nodes), nbar=4, sll=sidelobes, norm=False))


def _filled_fraction(chip: np.ndarray, nominal: float, sidelobes: int) -> float:
    """How much of the cross-range spectrum the weighting spans. The header's figure is a few percent low."""
    power = (abs(np.fft.fft(chip)) ** 2).sum(axis=0)
    level, place = np.log(power + 1e-6 * power.max()), np.fft.fftfreq(len(power))

    def misfit(fraction: float) -> float:
        inside = abs(place) < fraction / 2
        flattened = level[inside] - 2 * np.log(_weight(place[inside] / fraction, sidelobes))
        return sum(len(part) * part.var() for part in (flattened, level[~inside]) if len(part))

    return min(np.minimum(nominal * np.linspace(0.9, 1.1, 81), 1), key=misfit)


def _phase_history(chip: np.ndarray, header: _Header) -> xr.Dataset:
    """The chip's spectrum, without its weighting, along the rays that fit inside the filled rectangle."""
    if header["RadarPosition"].lower() != "bottom":
        raise InputError(f"its RadarPosition is {header['RadarPosition']!r}; only 'bottom' is supported")
    center, bandwidth, depression = map(
        header.positive, ("CenterFrequency", "Bandwidth", "MeasuredDepression")
    )
    spacing = np.array([header.positive(f"{axis}PixelSpacing") for axis in ("Range", "CrossRange")])
    sidelobes = [header.sidelobes(f"{axis}Weighting") for axis in ("Range", "CrossRange")]
    resolution = [header.positive(f"{axis}Resolution") for axis in ("Range", "CrossRange")]
    filled = (
        phase_history.wavenumber(bandwidth)
        * np.array([1, resolution[0] / resolution[1]])
        * spacing
        / (2 * np.pi)
    )
    if filled.max() > 1 or (filled * chip.shape).min() < 4 or depression >= 90:
        raise InputError("its bandwidth, resolution, pixel spacing and depression do not fit together")
    filled[1] = _filled_fraction(chip, filled[1], sidelobes[1])
    band = 2 * np.pi * filled / spacing  # rad/m
    samples, pulses = np.ceil(filled * chip.shape).astype(int)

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
    signal = finufft.nufft2d2(down, across, chip, isign=1, eps=1e-8, nthreads=1).reshape(pulses, samples)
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
        polarization=polarization_name(header["Polarization"]),
        attrs={"target_type": header["TargetType"]} if "TargetType" in header else {},
    )
