"""AFRL's data domes, made by an electromagnetic solver: the Civilian Vehicle Data Domes and the Backhoe.

A MAT file holds far-field samples of each channel, as (frequency, azimuth) at one elevation or as
(frequency, elevation, azimuth). Each elevation becomes a pass. AFRL's scripts image these files with
exp(+j 4π f u·r / c), for u toward the radar, so their phase sign is +1: the opposite of Gotcha's.
"""

import filecmp
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod

import numpy as np
import xarray as xr

from sarsparse.errors import InputError
from sarsparse.geometry import direction
from sarsparse.io.arrays import FAR_FIELD_RANGE
from sarsparse.io.checks import check_shape, mend_geometry
from sarsparse.io.files import Stamp, reading
from sarsparse.io.frequencies import FrequencyGrid, frequency_grid
from sarsparse.io.lazy import Samples, Segment, assemble
from sarsparse.io.matfile import Fields, Matrix, Reader
from sarsparse.io.selection import Selection
from sarsparse.phase_history import POLARIZATIONS

_LOWER_CASE = {"hh": "HH", "vv": "VV", "hv": "HV", "vhhv": "HV", "vh": "VH"}
CHANNELS = _LOWER_CASE | {name.upper(): channel for name, channel in _LOWER_CASE.items()}  # by field

_NAME = re.compile(r"(.+?)_el(\d+(?:\.\d+)?).*\.mat$", re.I)
_VECTORS = ("FGHz", "azim", "AZ", "elev")
_SAME_ELEVATION = 1e-3  # degrees; the finest dome has steps of 0.0625°


@dataclass(frozen=True)
class _File:
    """All of a file but its samples. Pulses run through its elevations, and then through its azimuths."""

    stamp: Stamp
    channels: dict[str, Samples]
    band: FrequencyGrid
    antenna: np.ndarray  # (pulse, 3) m
    elevations: np.ndarray  # (elevation,) degrees


def _label(path: str) -> tuple[str, float | None]:
    """The target and the elevation in degrees that a name such as Camry_el30.0000.mat gives."""
    match = _NAME.match(path.rpartition(os.sep)[2])
    return (match[1], float(match[2])) if match else ("", None)


def is_named_so(path: str) -> bool:
    """Whether a file is named as Camry_el30.0000.mat and backhoe_el030_az000.mat are."""
    return bool(re.search(r"_el(\d\d\.\d{4}|\d{3}_az\d{3}(to\d{3})?)\.mat$", path, re.I))


def read(
    paths: Sequence[str], selection: Selection, autofocus: bool, phase_sign: int = 1
) -> tuple[xr.Dataset, list[Stamp]]:
    """Open the files of one target. Passes are numbered from 1, from the lowest elevation up."""
    target = _one_target(paths)
    reader = Reader(_VECTORS, CHANNELS)
    files = _without_copies([_open(reader, Stamp.of(path)) for path in paths])
    levels = np.sort(np.concatenate([file.elevations for file in files]))
    lowest = levels[np.diff(levels, prepend=-np.inf) > _SAME_ELEVATION]  # of each pass

    narrowed, attrs = selection.channels({name for file in files for name in file.channels})
    segments = []
    for file in files:
        passes = np.resize(np.searchsorted(lowest, file.elevations, "right"), len(file.antenna))
        ranges = np.full(len(passes), FAR_FIELD_RANGE)
        for name, samples in file.channels.items():
            signed = replace(samples, conjugate=phase_sign > 0)
            segments.append(Segment(signed, file.antenna, ranges, file.band, passes, name))
    if target:
        attrs["target_type"] = target
    return narrowed.apply(assemble(segments, attrs)), [file.stamp for file in files]


def _one_target(paths: Sequence[str]) -> str:
    """The target that the files are named for; empty if they are not."""
    examples = {_label(path)[0].lower(): path for path in paths}
    examples.pop("", None)
    if len(examples) > 1:
        first, second, *_ = examples.values()
        raise InputError(f"{first} and {second} are of different targets: load one at a time")
    return next((_label(path)[0] for path in examples.values()), "")


def _without_copies(files: list[_File]) -> list[_File]:
    """The files by elevation and azimuth, each once. Those that cover the same must be the same."""
    unique: dict[tuple, _File] = {}
    for file in files:
        x, y, _ = file.antenna[0]
        key = file.elevations.min(), np.arctan2(y, x) % (2 * np.pi), file.band.start, *file.channels
        first = unique.setdefault(key, file)
        if first is not file:
            with reading(file.stamp.path, "a file"):
                same = filecmp.cmp(first.stamp.path, file.stamp.path, shallow=False)
            if not same:
                raise InputError(
                    f"{first.stamp.path} and {file.stamp.path} differ, yet both hold elevation "
                    f"{key[0]:g}° from azimuth {np.degrees(key[1]):g}°: load one at a time"
                )
    return [unique[key] for key in sorted(unique)]


def _open(reader: Reader, stamp: Stamp) -> _File:
    with reading(stamp.path, "a CVDomes or Backhoe MAT file"), np.errstate(all="ignore"):
        fields = _struct(reader.read(stamp.path))
        band = frequency_grid(1e9 * _gigahertz(fields.vectors["FGHz"].astype(float)))
        stored = _common_shape(fields)
        # A square matrix is (frequency, azimuth), as AFRL's are.
        transposed = len(stored) == 2 and stored[0] != len(band.places)
        shape = stored[::-1] if transposed else stored
        if len(shape) not in (2, 3) or shape[0] != len(band.places):
            raise InputError(
                f"its channels must be frequency × azimuth or frequency × elevation × azimuth, with "
                f"{len(band.places)} frequencies, but have shape {stored}"
            )
        size = prod(shape[1:]), shape[0]
        check_shape(*size)
        antenna, live, elevations = _geometry(fields, (prod(shape[1:-1]), shape[-1]), stamp.path)

    channels = {}
    for name in sorted(fields.matrices, key=lambda name: POLARIZATIONS.index(CHANNELS[name])):
        matrix = fields.matrices[name]
        parts = partial(matrix.read, transposed=transposed)
        doubles = any("f8" in dtype for dtype in matrix.dtypes)
        channels[CHANNELS[name]] = Samples(stamp, size, parts, None if live.all() else live, doubles)
    return _File(stamp, channels, band, antenna, elevations)


def _struct(found: Fields) -> Fields:
    """The frequencies, and the angles and the channels that lie beside them."""
    bands = [name for name in found.vectors if name.rpartition(".")[2] == "FGHz"]
    if len(bands) == 1:
        fields = found.beside(bands[0])
        channels = {name: matrix for name, matrix in fields.matrices.items() if name in CHANNELS}
        filled = {name: matrix for name, matrix in channels.items() if _holds_samples(name, matrix)}
        if filled:
            return fields._replace(matrices=filled)
    raise InputError(
        f"a CVDomes or Backhoe file has one field FGHz, with hh, vv or hv beside it, but this holds "
        f"{found.listing()}. sarsparse.from_arrays takes phase history in any other form"
    )


def _holds_samples(name: str, matrix: Matrix) -> bool:
    """MATLAB saves the cross-polar channel of a symmetric target, which is all zeros, as real."""
    return prod(matrix.shape) > 0 and (len(matrix.dtypes) == 2 or CHANNELS[name] in ("HH", "VV"))


def _gigahertz(frequency: np.ndarray) -> np.ndarray:
    if len(frequency) and not 1e-3 <= frequency.min() <= frequency.max() <= 1e4:
        raise InputError(f"its FGHz must be in GHz, but runs from {frequency.min():g} to {frequency.max():g}")
    return frequency


def _common_shape(fields: Fields) -> tuple[int, ...]:
    """Of the channels, in MATLAB's order."""
    shapes = {name: fields.shapes[name] for name in fields.matrices}
    if len(set(shapes.values())) > 1:
        raise InputError(f"its channels differ in shape: {shapes}")
    for name, matrix in fields.matrices.items():
        if len(matrix.dtypes) != 2:
            raise InputError(f"its {name} must be complex")
    return next(iter(shapes.values()))


def _geometry(fields: Fields, shape: tuple[int, int], path: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(pulse, 3) positions, (pulse,) whether each is finite, and (elevation,) degrees.

    `shape` is how many elevations and azimuths the channels hold.
    """
    azimuth = _angles(fields, "AZ" if "AZ" in fields.vectors else "azim", shape, axis=1)
    if "elev" not in fields.vectors and shape[0] == 1 and (named := _label(path)[1]) is not None:
        elevation = np.full(shape, named)
    else:
        elevation = _angles(fields, "elev", shape, axis=0)
    if (abs(elevation) > 90).any():
        raise InputError("its elevations must be in degrees from the xy plane, within ±90")
    position = FAR_FIELD_RANGE * direction(azimuth.T.ravel(), elevation.T.ravel())
    table, live = mend_geometry(np.vstack([position.T, np.linalg.norm(position, axis=1)]))
    known = np.isfinite(elevation)
    means = np.where(known, elevation, 0).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    return table[:3].T, live, means


def _angles(fields: Fields, name: str, shape: tuple[int, int], axis: int) -> np.ndarray:
    """(elevation, azimuth) degrees, from a field that holds them all, or only those along `axis`."""
    if name not in fields.vectors:
        hint = ", and its name gives no elevation as backhoe_el000_az350to100.mat does" * (name == "elev")
        raise InputError(f"it lacks the field {name}{hint}")
    values, stored = fields.vectors[name].astype(float), fields.shapes[name]
    if stored == shape or (shape[0] == 1 and len(values) == shape[1]):
        return values.reshape(shape, order="F")
    if len(values) == shape[axis] == max(stored, default=1):
        return np.broadcast_to(np.expand_dims(values, 1 - axis), shape)
    raise InputError(
        f"its channels hold {shape[0]} elevations of {shape[1]} azimuths, but {name} has shape {stored}"
    )
