"""The channels of one CPHD file: monostatic, in the FX domain, version 1.0.1 or 1.1.0; read by sarkit.

The antenna is midway between its transmit and receive positions, and each pulse's phase is zero at that
pulse's own reference point (SRP). By the standard, the signal follows the sign SGN, and the troposphere's
delay to the SRP (TDTropoSRP) has been taken out of it. Two makers' files are reported to depart from that;
docs/data.md has the evidence.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sarsparse.errors import InputError
from sarsparse.io.checks import (
    UNEVENNESS,
    check_band,
    check_shape,
    check_unpacked,
    mend_geometry,
    signal_unit,
)
from sarsparse.io.files import Stamp
from sarsparse.io.frequencies import FrequencyGrid
from sarsparse.io.lazy import Samples, Segment
from sarsparse.phase_history import SPEED_OF_LIGHT

try:
    from sarkit import cphd as sarkit_cphd
except ImportError:
    raise InputError("reading CPHD needs sarkit: install sarsparse with the extra [cphd]") from None

_VERSIONS = ("1.0.1", "1.1.0")
_LONGEST_XML = 100_000_000  # bytes
_SIGN_IS_MINUS = ("capella",)  # collectors whose signal follows −1, whatever SGN says
_DELAY_IS_LEFT_IN = ("capella", "umbra")  # collectors whose signal still holds TDTropoSRP


@dataclass(frozen=True)
class _Vectors:
    """Reads the vectors of one channel on its common frequency grid."""

    channel: str
    count: int  # samples on the common grid
    first: np.ndarray | int  # where that grid starts, in each vector's own samples
    stride: np.ndarray | None  # its step in them; None where the vectors share a grid
    turns: np.ndarray  # (vector,) cycles a sample of an echo from the middle of the swath

    def __call__(self, path: str, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        with Path(path).open("rb") as file:
            block = sarkit_cphd.Reader(file).read_signal(
                self.channel, start_vector=rows.start, stop_vector=rows.stop
            )
        real, imaginary = (block["real"], block["imag"]) if block.dtype.names else (block.real, block.imag)
        if self.stride is None:
            return real[:, self.first :][:, : self.count], imaginary[:, self.first :][:, : self.count]
        from sarsparse.io.resampling import resample  # it imports numba, which most files do not need

        first = np.asarray(self.first)[rows]
        return resample(real, imaginary, first, self.stride[rows], self.turns[rows], self.count)


class _Conventions(NamedTuple):
    """What the signal of a file follows."""

    sign: int
    holds_delay: bool  # of the troposphere
    remarks: list[str]  # on where these differ from what the file declares


class Channel(NamedTuple):
    """A channel that can be used."""

    times: tuple[float, float]  # of the first and the last pulse, s since 1970
    scene_point: np.ndarray  # (3,) the file's SRP; this and the other positions are Earth-centred, m
    reference_points: np.ndarray  # (pulse, 3)
    swath: np.ndarray  # (2, pulse) its start and its end, m beyond the reference range
    segment: Segment  # with no pass number yet
    specified: bool  # whether the file gives the polarization
    remarks: list[str]


class Unusable(NamedTuple):
    """A sound channel that sarsparse has no use for."""

    path: str
    cause: str


def _text(node: Any, path: str) -> str:
    text = node.findtext("/".join("{*}" + part for part in path.split("/")))
    if text is None:
        raise InputError(f"its XML lacks {path}")
    return text.strip()


def open_channels(file: Stamp, phase_sign: int | None) -> list[Channel | Unusable]:
    """All of a file but its samples. `phase_sign`, if it is given, takes the place of the file's own."""
    channels: list[Channel | Unusable] = []
    with Path(file.path).open("rb") as stream:
        blocks = _block_sizes(stream, file.size)
        reader = sarkit_cphd.Reader(stream)
        xml = reader.metadata.xmltree
        _check_kind(xml)
        conventions = _conventions(xml, phase_sign)
        point = np.array([float(_text(xml, f"ReferenceGeometry/SRP/ECF/{axis}")) for axis in "XYZ"])
        if not np.isfinite(point).all():
            raise InputError("its reference point is not finite")
        for layout in xml.findall("{*}Data/{*}Channel"):
            _check_layout(xml, layout, blocks)
            pvp = reader.read_pvps(_text(layout, "Identifier"))
            try:
                channels.append(_channel(file, xml, layout, pvp, conventions, point))
            except InputError as error:
                channels.append(Unusable(file.path, f"channel {_text(layout, 'Identifier')!r} {error}"))
    if not channels:
        raise InputError("it has no channels")
    if any(isinstance(channel, Channel) and channel.specified for channel in channels):
        cause = "a channel has no stated polarization, while others of its file have"
        return [
            Unusable(file.path, cause) if isinstance(channel, Channel) and not channel.specified else channel
            for channel in channels
        ]
    return channels


def _conventions(xml: Any, phase_sign: int | None) -> _Conventions:
    collector = (xml.findtext("{*}CollectionID/{*}CollectorName") or "").strip().lower()
    sign, remarks = phase_sign or int(_text(xml, "Global/SGN")), []
    if phase_sign is None and sign > 0 and collector.startswith(_SIGN_IS_MINUS):
        sign = -1
        remarks.append(
            "The phase sign was taken as -1, which Capella's files follow though they declare +1. "
            "If the scene comes out mirrored, state the sign."
        )
    return _Conventions(sign, collector.startswith(_DELAY_IS_LEFT_IN), remarks)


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


def _polarization(xml: Any, channel: str) -> tuple[str, bool]:
    """HH, VV, HV or VH, and whether the file gives it. An unspecified end is taken as the other."""
    (parameters,) = (
        node for node in xml.findall("{*}Channel/{*}Parameters") if _text(node, "Identifier") == channel
    )
    ends = [
        parameters.findtext(f"{{*}}Polarization/{{*}}{end}Pol", "UNSPECIFIED").strip()
        for end in ("Tx", "Rcv")
    ]
    stated = [end for end in ends if end != "UNSPECIFIED"]
    if not set(stated) <= {"H", "V"}:
        raise InputError(f"has polarization {':'.join(ends)}, and only H and V are supported")
    return (stated[0] + stated[-1] if stated else "HH"), len(stated) == 2


def _channel(
    file: Stamp, xml: Any, layout: Any, pvp: np.ndarray, conventions: _Conventions, scene_point: np.ndarray
) -> Channel:
    """One channel. The message of an `InputError` follows its name, and says why it cannot be used."""
    identifier, remarks = _text(layout, "Identifier"), list(conventions.remarks)
    polarization, specified = _polarization(xml, identifier)
    if not specified:
        remarks.append(f"The polarization is not specified, and was taken as {polarization}.")

    antenna = (pvp["TxPos"] + pvp["RcvPos"]) / 2
    reference_range = np.linalg.norm(antenna - pvp["SRPPos"], axis=1)
    if conventions.holds_delay and np.nan_to_num(pvp["TDTropoSRP"]).any():
        reference_range -= SPEED_OF_LIGHT / 2 * pvp["TDTropoSRP"]  # echoes come that much late
        remarks.append(
            "The troposphere's delay (TDTropoSRP) was taken out, since this collector leaves it in."
        )
    bands = [pvp[name] for name in ("SC0", "SCSS", "FX1", "FX2")]
    rows = [antenna.T, reference_range, _gains(pvp), pvp["SRPPos"].T, *bands, *_swath(pvp)]
    try:
        table, live = mend_geometry(np.vstack(rows))
    except InputError:
        raise InputError("has no vector with a signal and finite parameters") from None
    antenna, (reference_range, gain), points, band, delays = np.split(table, [3, 5, 8, 12])
    if signal_unit(gain) != 1:
        raise InputError("has an AmpSF beyond the range of single precision")

    start, step, count, first, stride = _common_grid(band, int(_text(layout, "NumSamples")))
    turns = conventions.sign * delays.mean(axis=0) * band[1]
    vectors = _Vectors(identifier, count, first, stride, turns)
    gain = (gain * live).astype(np.float32)
    samples = Samples(file, (len(pvp), count), vectors, gain, conjugate=conventions.sign > 0)
    grid = FrequencyGrid(start, step, np.arange(count))
    segment = Segment(samples, antenna.T, reference_range, grid, 0, polarization)
    swath = SPEED_OF_LIGHT / 2 * delays
    return Channel(_times(xml, pvp), scene_point, points.T, swath, segment, specified, remarks)


def _times(xml: Any, pvp: np.ndarray) -> tuple[float, float]:
    """Of the first and the last vector, s since 1970."""
    began = datetime.fromisoformat(_text(xml, "Global/Timeline/CollectionStart"))
    seconds = began.replace(tzinfo=began.tzinfo or UTC).timestamp()
    sent = pvp["TxTime"][np.isfinite(pvp["TxTime"])]
    return seconds + sent.min(), seconds + sent.max()


def _gains(pvp: np.ndarray) -> np.ndarray:
    """(vector,) AmpSF, or NaN for a vector that holds no normal signal."""
    names = pvp.dtype.names or ()
    gain = pvp["AmpSF"] if "AmpSF" in names else np.ones(len(pvp))
    return np.where(pvp["SIGNAL"] == 0, np.nan, gain) if "SIGNAL" in names else gain


def _swath(pvp: np.ndarray) -> np.ndarray:
    """(2, vector) TOA1 and TOA2, s. Where the samples could not hold that swath, all that they do hold."""
    period = 1 / pvp["SCSS"]
    width = pvp["TOA2"] - pvp["TOA1"]
    possible = (width > 0) & (width <= period * (1 + UNEVENNESS))
    return np.where(possible, [pvp["TOA1"], pvp["TOA2"]], [-period / 2, period / 2])


def _common_grid(bands: np.ndarray, samples: int) -> tuple[float, float, int, Any, Any]:
    """Start and step (Hz) of a grid inside every vector's band, then `_Vectors`' count, first, stride."""
    starts, steps, low, high = bands
    try:
        check_band(starts, steps)
    except InputError as error:
        raise InputError(f"has no usable band: {error}") from None
    low, high = np.maximum(low, starts), np.minimum(high, starts + steps * (samples - 1))
    if not high.min() - low.max() >= max(np.median(high - low) / 2, steps.max()):
        raise InputError(
            "is frequency-agile, which is not supported: its vectors share under half of their band"
        )
    start, step = float(starts[0]), float(steps[0])
    first = int(np.ceil((low.max() - start) / step - UNEVENNESS))
    count = int(np.floor((high.min() - start) / step + UNEVENNESS)) - first + 1
    if not 0 < count <= 2 * samples:
        raise InputError("has sample spacings (SCSS) that differ too much from vector to vector")
    lowest = start + first * step
    if (abs(starts - start) + samples * abs(steps - step)).max() <= UNEVENNESS * step:
        return lowest, step, count, first, None
    return lowest, step, count, (lowest - starts) / steps, step / steps
