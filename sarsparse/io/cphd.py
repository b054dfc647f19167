"""Monostatic, FX-domain CPHD 1.0.1 and 1.1.0, read through sarkit.

The frame is east, north and up from the reference point (SRP) of the earliest file. The antenna is midway
between its transmit and receive positions, and each pulse's phase is zero at that pulse's own SRP.
"""

import filecmp
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from sarsparse.errors import InputError
from sarsparse.io.checks import (
    UNEVENNESS,
    check_band,
    check_shape,
    check_unpacked,
    mend_geometry,
    signal_unit,
)
from sarsparse.io.files import Stamp, reading
from sarsparse.io.lazy import Samples, Segment, assemble
from sarsparse.io.selection import Selection
from sarsparse.phase_history import POLARIZATIONS

try:
    from sarkit import cphd as sarkit_cphd
    from sarkit import wgs84
except ImportError:
    raise InputError("reading CPHD needs sarkit: install sarsparse with the extra [cphd]") from None

_VERSIONS = ("1.0.1", "1.1.0")
_LONGEST_XML = 100_000_000  # bytes
_HALF_TAPS, _KAISER_BETA = 12, 6.0  # of the sinc that moves vectors onto one frequency grid


@dataclass(frozen=True)
class _Vectors:
    """Reads the vectors of one channel on its common frequency grid, in sarsparse's phase sign."""

    channel: str
    conjugate: bool
    count: int  # samples on the common grid
    first: np.ndarray | int  # where that grid starts, in each vector's own samples
    stride: np.ndarray | None  # its step in them; None where the vectors share a grid

    def __call__(self, path: str, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        with Path(path).open("rb") as file:
            block = sarkit_cphd.Reader(file).read_signal(
                self.channel, start_vector=rows.start, stop_vector=rows.stop
            )
        parts = (block["real"], block["imag"]) if block.dtype.names else (block.real, block.imag)
        if self.stride is None:
            real, imaginary = (part[:, self.first :][:, : self.count].astype(np.float32) for part in parts)
        else:
            places = np.asarray(self.first)[rows, None] + self.stride[rows, None] * np.arange(self.count)
            signal = _interpolate(parts[0] + np.complex64(1j) * parts[1], places)
            real, imaginary = signal.real, signal.imag
        return real, -imaginary if self.conjugate else imaginary


def _interpolate(signal: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Each row of a band-limited signal at its own fractional `places`, by a Kaiser-windowed sinc."""
    fractions, taps = np.linspace(0, 1, 4097), np.arange(1 - _HALF_TAPS, _HALF_TAPS + 1)
    distance = taps[:, None] - fractions
    kernel = np.sinc(distance) * np.i0(_KAISER_BETA * np.sqrt(1 - (distance / _HALF_TAPS) ** 2))
    kernel = (kernel / kernel.sum(axis=0)).astype(np.float32)
    below = np.floor(places).astype(int)
    column = np.rint((places - below) * (len(fractions) - 1)).astype(int)
    out = np.zeros(places.shape, np.complex64)
    for tap, weights in zip(taps, kernel, strict=True):
        out += weights[column] * np.take_along_axis(signal, np.clip(below + tap, 0, signal.shape[1] - 1), 1)
    return out


class _Channel(NamedTuple):
    time: int  # of the first pulse, s since 1970
    reference_point: np.ndarray  # (3,) Earth-centred, m
    segment: Segment  # with Earth-centred positions and no pass number yet


def read(paths: Sequence[str], selection: Selection, autofocus: bool) -> tuple[xr.Dataset, list[Stamp]]:
    """Open CPHD files. Passes are numbered from 1 in order of time."""
    files: list[Stamp] = []
    channels = []
    for file in map(Stamp.of, sorted(paths)):
        with reading(file.path, "a CPHD file"), np.errstate(all="ignore"):
            if not any(filecmp.cmp(file.path, other.path, shallow=False) for other in files):
                channels += _open(file)
                files.append(file)
    channels.sort(key=lambda channel: channel.time)
    origin = channels[0].reference_point
    place = wgs84.cartesian_to_geodetic(origin)
    axes = np.array([wgs84.east(place), wgs84.north(place), wgs84.up(place)])

    segments = [
        replace(channel.segment, antenna=(channel.segment.antenna - origin) @ axes.T, pass_id=number)
        for channel, number in zip(channels, _pass_numbers(channels), strict=True)
    ]
    attrs = dict(zip(("origin_latitude", "origin_longitude", "origin_height"), place.tolist(), strict=True))
    narrowed, notes = selection.channels({segment.polarization for segment in segments})
    ph = assemble(segments, attrs | notes)
    return narrowed.apply(ph), files


def _pass_numbers(channels: Sequence[_Channel]) -> list[int]:
    """Channels that start together share a pass, unless they also share a polarization."""
    repeats: Counter[tuple[int, str]] = Counter()
    numbers: dict[tuple[int, int], int] = {}
    passes = []
    for time, _, segment in channels:
        repeats[time, segment.polarization] += 1
        passes.append(numbers.setdefault((time, repeats[time, segment.polarization]), len(numbers) + 1))
    return passes


def _text(node: Any, path: str) -> str:
    text = node.findtext("/".join("{*}" + part for part in path.split("/")))
    if text is None:
        raise InputError(f"its XML lacks {path}")
    return text.strip()


def _open(file: Stamp) -> list[_Channel]:
    with Path(file.path).open("rb") as stream:
        blocks = _block_sizes(stream, file.size)
        reader = sarkit_cphd.Reader(stream)
        xml = reader.metadata.xmltree
        _check_kind(xml)
        began = datetime.fromisoformat(_text(xml, "Global/Timeline/CollectionStart")).timestamp()
        point = np.array([float(_text(xml, f"ReferenceGeometry/SRP/ECF/{axis}")) for axis in "XYZ"])
        if not np.isfinite(point).all():
            raise InputError("its reference point is not finite")
        channels = []
        for layout in xml.findall("{*}Data/{*}Channel"):
            _check_layout(xml, layout, blocks)
            pvp = reader.read_pvps(_text(layout, "Identifier"))
            time = round(began + np.nanmin(pvp["TxTime"]))
            channels.append(_Channel(time, point, _segment(file, xml, layout, pvp)))
    if not channels:
        raise InputError("it has no channels")
    return channels


def _block_sizes(stream: Any, file_size: int) -> dict[str, int]:
    """The declared sizes of the blocks, once the version and their fit in the file have been checked."""
    mark, _, version = stream.readline(32).decode("latin-1").strip().partition("/")
    if mark != "CPHD":
        raise ValueError("it has no CPHD header" if file_size else "it is empty")
    if version not in _VERSIONS:
        raise InputError(f"CPHD version {version!r} is not supported, only {' and '.join(_VERSIONS)}")
    stream.seek(0)
    _, header = sarkit_cphd.read_file_header(stream)
    stream.seek(0)
    sizes = {block: int(header[f"{block}_BLOCK_SIZE"]) for block in ("XML", "PVP", "SIGNAL")}
    for block, size in sizes.items():
        end = int(header[f"{block}_BLOCK_BYTE_OFFSET"]) + size
        if size < 0 or end > file_size:
            raise InputError(f"it is truncated: its {block} block ends at byte {end:,} of {file_size:,}")
    check_unpacked(sizes["XML"], _LONGEST_XML)
    check_unpacked(sizes["PVP"])
    return sizes


def _check_kind(xml: Any) -> None:
    for path, supported in (("CollectionID/CollectType", "MONOSTATIC"), ("Global/DomainType", "FX")):
        if (kind := _text(xml, path)) != supported:
            raise InputError(f"its {path.split('/')[1]} is {kind}, and only {supported} CPHD is supported")
    if xml.find("{*}Data/{*}SignalCompressionID") is not None:
        raise InputError("its signal is compressed, and only uncompressed CPHD is supported")
    if int(_text(xml, "Global/SGN")) not in (-1, 1):
        raise InputError("its phase sign, SGN, must be -1 or +1")


def _check_layout(xml: Any, layout: Any, blocks: dict[str, int]) -> None:
    vectors, samples = (int(_text(layout, name)) for name in ("NumVectors", "NumSamples"))
    check_shape(vectors, samples)
    sample_bytes = sarkit_cphd.binary_format_string_to_dtype(_text(xml, "Data/SignalArrayFormat")).itemsize
    for block, array, vector_bytes in (
        ("SIGNAL", "Signal", samples * sample_bytes),
        ("PVP", "PVP", int(_text(xml, "Data/NumBytesPVP"))),
    ):
        if not 0 <= int(_text(layout, f"{array}ArrayByteOffset")) <= blocks[block] - vectors * vector_bytes:
            raise InputError(f"channel {_text(layout, 'Identifier')} does not fit in its {block} block")


def _polarization(xml: Any, channel: str) -> str:
    (parameters,) = (
        node for node in xml.findall("{*}Channel/{*}Parameters") if _text(node, "Identifier") == channel
    )
    sent, received = (_text(parameters, f"Polarization/{end}Pol") for end in ("Tx", "Rcv"))
    if sent + received not in POLARIZATIONS:
        raise InputError(f"channel {channel} has polarization {sent}:{received}; only H and V are supported")
    return sent + received


def _segment(file: Stamp, xml: Any, layout: Any, pvp: np.ndarray) -> Segment:
    channel, names = _text(layout, "Identifier"), pvp.dtype.names or ()
    antenna = (pvp["TxPos"] + pvp["RcvPos"]) / 2
    distance = np.linalg.norm(antenna - pvp["SRPPos"], axis=1)
    gain = pvp["AmpSF"] if "AmpSF" in names else np.ones(len(pvp))
    if "SIGNAL" in names:
        gain = np.where(pvp["SIGNAL"] == 0, np.nan, gain)  # the vector holds no normal signal
    table, live = mend_geometry(
        np.vstack([antenna.T, distance, *(pvp[name] for name in ("SC0", "SCSS", "FX1", "FX2")), gain])
    )
    if signal_unit(table[8]) != 1:
        raise InputError(f"the AmpSF of channel {channel} is beyond the range of single precision")
    start, step, count, first, stride = _common_grid(table[4:8], int(_text(layout, "NumSamples")))
    vectors = _Vectors(channel, int(_text(xml, "Global/SGN")) > 0, count, first, stride)
    samples = Samples(file, (len(pvp), count), vectors, (table[8] * live).astype(np.float32))
    return Segment(samples, table[:3].T, table[3], start, step, 0, _polarization(xml, channel))


def _common_grid(bands: np.ndarray, samples: int) -> tuple[float, float, int, Any, Any]:
    """Start and step (Hz) of a grid inside every vector's band, then the last fields of `_Vectors`."""
    starts, steps, low, high = bands
    check_band(starts, steps)
    low, high = np.maximum(low, starts), np.minimum(high, starts + steps * (samples - 1))
    if not high.min() - low.max() >= max(np.median(high - low) / 2, steps.max()):
        raise InputError("its vectors share under half of their band; frequency-agile CPHD is not supported")
    start, step = float(starts[0]), float(steps[0])
    first = int(np.ceil((low.max() - start) / step - UNEVENNESS))
    count = int(np.floor((high.min() - start) / step + UNEVENNESS)) - first + 1
    check_shape(len(starts), count)
    lowest = start + first * step
    if (abs(starts - start) + samples * abs(steps - step)).max() <= UNEVENNESS * step:
        return lowest, step, count, first, None
    return lowest, step, count, (lowest - starts) / steps, step / steps
