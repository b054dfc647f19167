"""Samples that stay in their files until they are asked for, and are not kept afterwards."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from operator import attrgetter
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from sarsparse import phase_history
from sarsparse.errors import InputError
from sarsparse.io.checks import check_shape, signal_unit
from sarsparse.io.files import Stamp, reading
from sarsparse.io.frequencies import FrequencyGrid

BLOCK_SAMPLES = 1 << 21  # read at a time
_THREADS = 2  # that copy a large selection
_SHORT_BUFFER = 256  # elements; with one longer than a pulse, NumPy copies the gain out for every sample


@dataclass(frozen=True, slots=True)
class Samples:
    """The (pulse, sample) matrix of one file or channel."""

    file: Stamp
    shape: tuple[int, int]
    parts: Callable[[str, slice], Sequence[np.ndarray]]  # (path, run of pulses) -> real, imaginary; pickles
    gain: np.ndarray | None = None  # (pulse,) applied on reading
    doubles: bool = False  # whether the values may lie outside the range of float32
    unit: float = 1.0  # what doubles are divided by
    conjugate: bool = False  # whether the file has the opposite phase sign to sarsparse's

    @property
    def block(self) -> int:
        """The most pulses to read at a time."""
        return max(BLOCK_SAMPLES // self.shape[1], 1)

    def stored(self, rows: slice) -> Sequence[np.ndarray]:
        """Real and imaginary parts of a run of pulses, as the file has them."""
        try:
            with reading(self.file.path, "phase history"):
                return self.parts(self.file.path, rows)
        finally:
            self.file.check()  # afterwards, to catch a change made during the reading too

    def fill(self, out: np.ndarray, rows: np.ndarray) -> None:
        """Write the ascending pulses `rows` into the complex64 array `out`."""
        run = slice(int(rows[0]), int(rows[-1]) + 1)
        real, imaginary = self.stored(run)
        if len(real) != len(rows) or (rows[1:] == rows[:-1]).any():
            real, imaginary = real[rows - run.start], imaginary[rows - run.start]
        if self.doubles or self.unit != 1:
            real, imaginary = real / np.float64(self.unit), imaginary / np.float64(self.unit)
            if not 1e-36 < signal_unit(real, imaginary) < 1e37:
                raise InputError(
                    f"{self.file.path} has samples over 30 orders of magnitude from the rest of the data: "
                    "it is damaged, or on another scale"
                )
        out.real, out.imag = real, imaginary
        if self.gain is not None:
            out *= self.gain[rows, None]
        if self.conjugate:
            np.conjugate(out, out=out)


class _Stack(BackendArray):
    """Matrices one below the other, padded with zeros; keyed by their first pulse."""

    def __init__(self, pieces: dict[int, Samples], shape: tuple[int, ...]) -> None:
        self.pieces, self.shape, self.dtype = pieces, shape, np.dtype(np.complex64)
        self.starts = np.array(list(pieces), int)

    def owners(self, pulses: np.ndarray) -> np.ndarray:
        """The key of the piece that holds each pulse."""
        return self.starts[np.searchsorted(self.starts, pulses, "right") - 1]

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        key = type(key)(tuple(map(_rising_if_empty, key.tuple, self.shape)))
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, Any]) -> np.ndarray:
        """xarray hands over integers, rising slices and sorted arrays."""
        pulses, columns = (_positions(index, size) for index, size in zip(key, self.shape, strict=True))
        out = np.empty((len(pulses), len(columns)), np.complex64)
        if out.size:
            owners = self.owners(pulses)
            edges = [0, *(np.flatnonzero(np.diff(owners)) + 1).tolist(), len(pulses)]
            copies = [
                partial(
                    _copy, self.pieces[owners[low]], pulses[low:high] - owners[low], columns, out[low:high]
                )
                for low, high in pairwise(edges)
            ]
            _share_out(copies, min(out.size // BLOCK_SAMPLES, len(copies)))
        return out[tuple(0 if isinstance(index, int | np.integer) else slice(None) for index in key)]


def _share_out(copies: Sequence[Callable[[], None]], batches: int) -> None:
    """Make all the copies. Threads take on several `batches`, since little of that needs the interpreter."""

    def make(batch: Sequence[Callable[[], None]]) -> None:
        with np.errstate(all="ignore"):  # a NaN or infinity marks a dead pulse
            np.setbufsize(_SHORT_BUFFER)  # until the block ends
            for copy in batch:
                copy()

    if batches < 2:
        make(copies)
    else:
        edges = np.linspace(0, len(copies), batches + 1).astype(int)
        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(make, (copies[low:high] for low, high in pairwise(edges))))


def _rising_if_empty(index: Any, size: int) -> Any:
    """xarray cannot reverse a falling slice that holds nothing."""
    return slice(0, 0) if isinstance(index, slice) and not range(size)[index] else index


def _positions(index: Any, size: int) -> np.ndarray:
    return np.arange(*index.indices(size)) if isinstance(index, slice) else np.atleast_1d(index) % size


def _copy(piece: Samples, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """Read ascending `rows` and `columns` of a piece, a bounded block at a time."""
    width = piece.shape[1]
    columns = columns[: columns.searchsorted(width)]
    whole = len(columns) == width and (columns[1:] > columns[:-1]).all()
    out[:, len(columns) :] = 0
    low = 0
    while low < len(rows):
        high = rows.searchsorted(rows[low] + piece.block)
        if whole:
            piece.fill(out[low:high, :width], rows[low:high])
        else:
            block = np.empty((high - low, width), np.complex64)
            piece.fill(block, rows[low:high])
            out[low:high, : len(columns)] = block[:, columns]
        low = high


class _Selection(indexing.LazilyIndexedArray):
    """A lazy selection that pickles with only the pieces that it needs."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        stack = self.array
        needed = np.unique(stack.owners(_positions(self.key.tuple[0], stack.shape[0]))).tolist()
        return _Selection, (_Stack({start: stack.pieces[start] for start in needed}, stack.shape), self.key)


def lazy_signal(pieces: Sequence[Samples]) -> Any:
    """The pieces, one below the other, as an array that xarray indexes without reading."""
    starts = np.cumsum([0, *(piece.shape[0] for piece in pieces)]).tolist()
    shape = (starts[-1], max(piece.shape[1] for piece in pieces))
    check_shape(*shape)
    everything: Any = _Selection(_Stack(dict(zip(starts, pieces, strict=False)), shape))
    return indexing.CopyOnWriteArray(everything)


@dataclass(frozen=True, slots=True)
class Segment:
    """Pulses of one file and polarization, with what `phase_history.build` needs to know of them."""

    samples: Samples
    antenna: np.ndarray  # (pulse, 3) m
    reference_range: np.ndarray  # (pulse,) m
    band: FrequencyGrid
    pass_id: int | np.ndarray  # one, or (pulse,)
    polarization: str


def assemble(segments: Sequence[Segment], attrs: dict[str, Any]) -> xr.Dataset:
    """One lazy Dataset of the segments, in their order."""
    pieces = [segment.samples for segment in segments]
    if (unit := _common_unit(pieces)) != 1:
        pieces, attrs = [replace(piece, unit=unit) for piece in pieces], attrs | {"signal_unit": unit}
    counts = [piece.shape[0] for piece in pieces]

    def per_pulse(name: str) -> np.ndarray:
        values = list(map(attrgetter(name), segments))
        return np.concatenate(values) if np.ndim(values[0]) else np.repeat(values, counts)

    return phase_history.build(
        lazy_signal(pieces),
        sample=_common_index(segments),
        start_frequency=per_pulse("band.start"),
        frequency_step=per_pulse("band.step"),
        sample_count=np.repeat([segment.band.places[-1] + 1 for segment in segments], counts),
        attrs=attrs,
        **{name: per_pulse(name) for name in ("antenna", "reference_range", "pass_id", "polarization")},
    )


def _common_index(segments: Sequence[Segment]) -> np.ndarray:
    """The place of each sample on its frequency grid, which one Dataset can tell only for all its pulses."""
    longest = max(segments, key=lambda segment: len(segment.band.places))
    for segment in segments:
        index = segment.band.places
        if segment.band is not longest.band and (index != longest.band.places[: len(index)]).any():
            raise InputError(
                f"{segment.samples.file.path} and {longest.samples.file.path} leave out different "
                "frequencies: load one at a time, or fill their notches with zeros"
            )
    return longest.band.places


def _common_unit(pieces: Sequence[Samples]) -> float:
    """The unit that brings doubles within float32, judged by the first of them that hold any signal."""
    for piece in pieces:
        if piece.doubles:
            parts = piece.stored(slice(0, min(piece.block, piece.shape[0])))
            if any((np.isfinite(part) & (part != 0)).any() for part in parts):
                return signal_unit(*parts)
    return 1.0
