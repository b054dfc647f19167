"""MSTAR chips: a text header, then the magnitudes and the phases of an image with the radar below it."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from sarsparse.errors import InputError
from sarsparse.io import chips
from sarsparse.io.files import Stamp
from sarsparse.io.selection import Selection, polarization_name

_AXES = ("Range", "CrossRange")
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
    return chips.read(paths, selection, "an MSTAR chip", _chip)


def _chip(path: str) -> chips.Chip:
    header = _header(Path(path))
    pixels = _pixels(Path(path), header)
    if header["RadarPosition"].lower() != "bottom":
        raise InputError(f"its RadarPosition is {header['RadarPosition']!r}; only 'bottom' is supported")
    azimuth = header.get("TargetAz", "")
    return chips.Chip(
        pixels,
        center_frequency=header.positive("CenterFrequency"),
        bandwidth=header.positive("Bandwidth"),
        depression=header.positive("MeasuredDepression"),
        spacing=[header.positive(f"{axis}PixelSpacing") for axis in _AXES],
        resolution=[header.positive(f"{axis}Resolution") for axis in _AXES],
        sidelobes=[header.sidelobes(f"{axis}Weighting") for axis in _AXES],
        polarization=polarization_name(header["Polarization"]),
        target_type=header.get("TargetType", ""),
        target_azimuth=float(azimuth) if re.fullmatch(r"-?\d+\.?\d*", azimuth) else np.nan,
    )


def _header(path: Path) -> _Header:
    with path.open("rb") as file:
        text, ended, _ = file.read(_LONGEST_HEADER).partition(_HEADER_END)
    if not ended:
        raise EOFError("its header has no end")
    pairs = (line.partition("=") for line in text.decode("latin-1").splitlines())
    return _Header({key.strip(): value.strip() for key, _, value in pairs})


def _pixels(path: Path, header: _Header) -> np.ndarray:
    """The (row, column) complex image."""
    rows, columns = (int(header.positive(key)) for key in ("NumberOfRows", "NumberOfColumns"))
    chips.check_size(rows, columns)
    offset = int(header["PhoenixHeaderLength"]) + int(header.get("native_header_length") or 0)
    if (size := path.stat().st_size) != offset + 8 * rows * columns:
        raise InputError(
            f"a {rows} × {columns} chip of 32-bit magnitudes and phases has {offset + 8 * rows * columns:,} "
            f"bytes, but this has {size:,}: it is truncated, or is a 16-bit scene"
        )
    magnitude, phase = np.fromfile(path, ">f4", offset=offset).reshape(2, rows, columns)
    with np.errstate(invalid="ignore"):  # a NaN or infinity is refused later
        return magnitude * np.exp(1j * phase.astype(float))
