"""Chips of AFRL's SAMPLE data set: MAT files that hold a complex image, with the radar at its right.

The image is the transpose of the MSTAR chip that it was made from, so chips of both kinds share one frame.
"""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from sarsparse.errors import InputError
from sarsparse.io import chips
from sarsparse.io.files import Stamp
from sarsparse.io.matfile import Fields, Reader
from sarsparse.io.selection import Selection

_IMAGE = "complex_img"
_SPACINGS = ("range_pixel_spacing", "xrange_pixel_spacing")
_RESOLUTIONS = ("range_resolution", "xrange_resolution")
_POSITIVE = ("center_freq", "bandwidth", "elevation", *_SPACINGS, *_RESOLUTIONS)
_SIDELOBES = (20, 60)  # dB; the Taylor weightings that can be undone


def read(paths: Sequence[str], selection: Selection, autofocus: bool) -> tuple[xr.Dataset, list[Stamp]]:
    """The phase history of one chip, in memory."""
    return chips.read(paths, selection, "a SAMPLE MAT file", _chip)


def _chip(path: str) -> chips.Chip:
    found = Reader((*_POSITIVE, "taylor_weights", "azimuth", "target_name"), (_IMAGE,)).read(path)
    if len(found.matrices) != 1:
        raise InputError(f"a SAMPLE file has one field {_IMAGE}, but this holds {found.listing()}")
    ((name, image),) = found.matrices.items()
    if len(image.shape) != 2 or len(image.dtypes) != 2 or 0 in image.shape:
        raise InputError(f"its {_IMAGE} must be a complex matrix")
    chips.check_size(*image.shape[::-1])

    fields = found.beside(name)
    numbers = {key: _number(fields, key) for key in _POSITIVE}
    if wrong := [key for key, number in numbers.items() if not 0 < number < np.inf]:
        raise InputError(f"its {wrong[0]} must be a positive number, not {numbers[wrong[0]]:g}")
    sidelobes = abs(_number(fields, "taylor_weights"))
    if not _SIDELOBES[0] <= sidelobes <= _SIDELOBES[1]:
        raise InputError(f"its taylor_weights must be from -{_SIDELOBES[0]} to -{_SIDELOBES[1]} dB")

    real, imaginary = image.read(path, slice(0, image.shape[0]), transposed=False)  # MATLAB's columns as rows
    with np.errstate(invalid="ignore"):  # a NaN or infinity is refused later
        pixels = real + 1j * imaginary
    return chips.Chip(
        pixels,
        center_frequency=numbers["center_freq"],
        bandwidth=numbers["bandwidth"],
        depression=numbers["elevation"],
        spacing=[numbers[key] for key in _SPACINGS],
        resolution=[numbers[key] for key in _RESOLUTIONS],
        sidelobes=[sidelobes] * 2,
        polarization="HH",  # as MSTAR is; the file does not say
        target_type=fields.text("target_name").strip("\0 "),
        target_azimuth=_number(fields, "azimuth") if "azimuth" in fields.vectors else np.nan,
    )


def _number(fields: Fields, name: str) -> float:
    if name not in fields.vectors:
        raise InputError(f"it lacks the SAMPLE field {name}")
    if len(values := fields.vectors[name]) != 1:
        raise InputError(f"its {name} must be one number, but has {len(values)}")
    return float(values[0])
