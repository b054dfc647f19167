"""AFRL Gotcha MAT files: one to a pass, degree and polarization (2006), or one to an orbit (2008)."""

import filecmp
import os
import re
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from sarsparse.errors import InputError
from sarsparse.io.checks import check_shape, mend_geometry
from sarsparse.io.files import Stamp, reading
from sarsparse.io.frequencies import FrequencyGrid, frequency_grid
from sarsparse.io.lazy import Samples, Segment, assemble
from sarsparse.io.matfile import Fields, Matrix, Reader
from sarsparse.io.selection import Selection
from sarsparse.phase_history import POLARIZATIONS

_DEGREE_FILE = re.compile(r"pass[_ -]?(\d{1,6})[_ -]az[_ -]?(\d{1,3})[_ -]([HV]{2})(?![a-z]).*\.mat$", re.I)
_ORBIT_FILE = re.compile(r"PH_(.+)_(\d{4})(?!\d).*\.mat$", re.I)
SIGNALS = ("fp", "fq")
_VECTORS = frozenset(("freq", "x", "y", "z", "r0", "r_correct", "ph_correct"))


class Label(NamedTuple):
    """What a file's name says of it."""

    pass_id: int
    polarization: str
    start: int  # degrees
    width: int  # degrees
    target: str = ""


def label(path: str) -> Label | None:
    """The label of a file that is named as Gotcha files are."""
    name = path.rpartition(os.sep)[2]
    if match := _DEGREE_FILE.search(name):
        return Label(int(match[1]), match[3].upper(), (int(match[2]) - 1) % 360, 1)
    if match := _ORBIT_FILE.match(name):
        return Label(int(match[2]), "HH", 0, 360, match[1].lower())
    return None


def read(
    paths: Sequence[str], selection: Selection, autofocus: bool, phase_sign: int = -1
) -> tuple[xr.Dataset, list[Stamp]]:
    """Open those of `paths` that their names put in the selection. A lone file may have any name."""
    labels = [label(path) or Label(1, "HH", 0, 360) for path in paths]
    passes, channels, starts, widths, targets = (np.array(column) for column in zip(*labels, strict=True))
    if len(set(targets)) > 1:
        other = next(path for path, name in zip(paths, labels, strict=True) if name.target != targets[0])
        raise InputError(f"{paths[0]} and {other} are of different scenes: load one at a time")
    narrowed, attrs = selection.channels(set(channels.tolist()))
    keep = np.flatnonzero(narrowed.keeps(passes, channels, starts, widths)).tolist()
    chosen = _without_copies([(labels[index], paths[index]) for index in keep])
    reader = Reader(_VECTORS, SIGNALS)
    with np.errstate(all="ignore"):  # a NaN or infinity marks a dead pulse
        opened = [_open(reader, Stamp.of(path), name, autofocus, phase_sign) for name, path in chosen]

    segments = [segment for segment, _ in opened]
    if unfocused := {segment.polarization for segment, focused in opened if not focused}:
        attrs["without_autofocus"] = " ".join(sorted(unfocused))
    return selection.apply(assemble(segments, attrs)), [segment.samples.file for segment in segments]


def _without_copies(files: list[tuple[Label, str]]) -> list[tuple[Label, str]]:
    """One file to a label, by pass, polarization and azimuth. Files that share a label must be the same."""
    unique: dict[Label, str] = {}
    for name, path in files:
        first = unique.setdefault(name, path)
        if first != path:
            with reading(path, "a file"):
                same = filecmp.cmp(first, path, shallow=False)
            if not same:
                raise InputError(
                    f"{first} and {path} differ, yet both are pass {name.pass_id}, {name.polarization}, "
                    f"azimuth {name.start}–{name.start + name.width}°: remove one"
                )
    order = sorted(
        unique, key=lambda name: (name.pass_id, POLARIZATIONS.index(name.polarization), name.start)
    )
    return [(name, unique[name]) for name in order]


def _open(reader: Reader, file: Stamp, name: Label, autofocus: bool, phase_sign: int) -> tuple[Segment, bool]:
    """Everything of one file but its samples, and whether autofocus was applied."""
    with reading(file.path, "a Gotcha MAT file"):
        matrix, fields = _struct(reader.read(file.path))
        shape = (len(fields["x"]), len(fields["freq"]))
        if matrix.shape not in (shape, shape[::-1]) or len(matrix.dtypes) != 2:
            raise InputError(
                f"its signal must be complex, with {shape[1]} frequencies by {shape[0]} pulses, but is "
                f"{'complex' if len(matrix.dtypes) == 2 else 'real'} with shape {matrix.shape[::-1]}"
            )
        check_shape(*shape)
        focused = autofocus and ("af.r_correct" in fields or "af.ph_correct" in fields)
        antenna, reference_range, gain = _geometry(fields, focused)
        band = _frequency_grid(fields["freq"].tobytes(), fields["freq"].dtype.str)
    parts = partial(matrix.read, transposed=matrix.shape != shape)
    doubles = any("f8" in dtype for dtype in matrix.dtypes)
    samples = Samples(file, shape, parts, gain, doubles, conjugate=phase_sign > 0)
    return Segment(samples, antenna, reference_range, band, name.pass_id, name.polarization), focused


def _struct(found: Fields) -> tuple[Matrix, dict[str, np.ndarray]]:
    """The signal matrix, and the vectors that lie beside it."""
    if len(found.matrices) != 1:
        raise InputError(f"a Gotcha file has one field fp or fq, but this holds {found.listing()}")
    ((name, matrix),) = found.matrices.items()
    fields = {key: value for key, value in found.beside(name).vectors.items() if len(value)}
    _require(fields, ("freq", "x"))
    return matrix, fields


def _require(fields: dict[str, np.ndarray], names: Sequence[str]) -> None:
    if missing := [name for name in names if name not in fields]:
        raise InputError(f"it lacks the Gotcha field {', '.join(missing)}")


@lru_cache(maxsize=32)  # all the files of a pass share one grid
def _frequency_grid(stored: bytes, dtype: str) -> FrequencyGrid:
    return frequency_grid(np.frombuffer(stored, dtype).astype(float))


def _geometry(
    fields: dict[str, np.ndarray], focused: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """(pulse, 3) antenna positions, (pulse,) reference ranges and (pulse,) gains, if there are any."""
    names = ("x", "y", "z", "r0", "af.r_correct", "af.ph_correct")[: 6 if focused else 4]
    _require(fields, names)
    if uneven := [name for name in names if len(fields[name]) != len(fields["x"])]:
        raise InputError(
            f"it has {len(fields['x'])} pulses, but {len(fields[uneven[0]])} values of {uneven[0]}"
        )
    table, live = mend_geometry(np.array([fields[name] for name in names], float))
    if not focused:
        return table[:3].T, table[3], None if live.all() else live
    return table[:3].T, table[3] + table[4], np.exp(1j * table[5]).astype(np.complex64) * live
