"""The phase-history Dataset that every reader returns and everything else consumes.

Frame: right-handed metres with z up. Azimuth runs from +x toward +y, and elevation from the xy plane.
A scatterer of amplitude ``a`` at ``r`` adds ``a · exp(−j 4π f (|antenna − r| − reference_range) / c)``.

All passes and polarizations lie along one ``pulse`` dimension, so they need share nothing. Sample ``s``
of a pulse is at ``start_frequency + s · frequency_step``; samples from ``sample_count`` on are padding.
Any selection along ``pulse`` or ``sample`` is again a valid Dataset.

A source that knows where its pulses were aimed adds ``reference_point``, ``swath_start`` and ``swath_end``;
see `sarsparse.coverage`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from sarsparse.errors import InputError

SPEED_OF_LIGHT = 299_792_458.0  # m/s
POLARIZATIONS = ("HH", "VV", "HV", "VH")


def build(
    signal: Any,
    *,
    antenna: ArrayLike,
    reference_range: ArrayLike,
    start_frequency: ArrayLike,
    frequency_step: ArrayLike,
    sample_count: ArrayLike,
    pass_id: ArrayLike,
    polarization: ArrayLike,
    sample: np.ndarray | None = None,
    attrs: dict[str, Any] | None = None,
) -> xr.Dataset:
    """Assemble the Dataset.

    Args:
        signal: (pulse, sample) complex64, in memory or lazily indexed.
        antenna: (pulse, 3) phase-centre positions, m.
        reference_range: range of zero phase, m. This and the next five are scalars or (pulse,).
        sample: (sample,) places on the frequency grid, where it has notches.
    """
    position = np.asarray(antenna, float)
    x, y, z = position.T

    def per_pulse(values: ArrayLike, dtype: Any, **about: str) -> tuple[str, np.ndarray, dict[str, str]]:
        return "pulse", np.broadcast_to(np.asarray(values, dtype), len(position)).copy(), about

    return xr.Dataset(
        {
            "signal": (("pulse", "sample"), signal, {"long_name": "phase history", "units": "1"}),
            "antenna": (("pulse", "axis"), position, {"long_name": "antenna position", "units": "m"}),
            "reference_range": per_pulse(reference_range, float, long_name="range of zero phase", units="m"),
            "start_frequency": per_pulse(start_frequency, float, units="Hz"),
            "frequency_step": per_pulse(frequency_step, float, units="Hz"),
            "sample_count": per_pulse(sample_count, np.int32),
        },
        coords={
            "pass_id": per_pulse(pass_id, np.int32),
            "polarization": per_pulse(polarization, "U2"),
            "azimuth": per_pulse(np.degrees(np.arctan2(y, x)) % 360, float, units="degree"),
            "elevation": per_pulse(np.degrees(np.arctan2(z, np.hypot(x, y))), float, units="degree"),
            "sample": np.arange(signal.shape[1]) if sample is None else sample,
            "axis": ["x", "y", "z"],
        },
        attrs=attrs or {},
    )


@dataclass(frozen=True)
class Track:
    """The live pulses of one pass and polarization that share a frequency grid, in memory.

    `imaging.repair` may fill a track's gaps with predicted samples, whose positions in the Dataset are −1.
    """

    pass_id: int
    polarization: str
    pulses: np.ndarray  # (pulse,) positions in the Dataset
    samples: np.ndarray  # (sample,) positions in the Dataset
    stored: np.ndarray  # (pulse, sample) complex64; may be a view of padded rows, so never write to it
    frequency: np.ndarray  # (sample,) Hz; a uniform grid, with holes if samples were selected
    frequency_step: float  # Hz
    antenna: np.ndarray  # (pulse, 3) m
    reference_range: np.ndarray  # (pulse,) m
    swath_middle: float = 0.0  # m beyond the reference range
    weight: float = 1.0  # the noise power of the channel's quietest tracks over that of this one
    bright: np.ndarray | None = None  # (pulse, sample) the echo of the bright scatterers, if it filled gaps

    def take(self, pulses: np.ndarray | slice, samples: np.ndarray | slice = slice(None)) -> "Track":
        """Some of its pulses and samples."""
        return replace(
            self,
            pulses=self.pulses[pulses],
            samples=self.samples[samples],
            stored=self.stored[pulses][:, samples],
            frequency=self.frequency[samples],
            antenna=self.antenna[pulses],
            reference_range=self.reference_range[pulses],
        )

    @property
    def measured_pulses(self) -> int:
        """How many of its pulses are not predictions."""
        return int(np.count_nonzero(self.pulses >= 0))

    @property
    def signal(self) -> np.ndarray:
        """`stored` in C order. Any copy is made only now, so that it is in the cache when it is used."""
        return np.ascontiguousarray(self.stored)

    @property
    def wavenumber(self) -> np.ndarray:
        """(sample,) two-way wavenumber 4πf/c, rad/m."""
        return wavenumber(self.frequency)


def wavenumber(frequency: ArrayLike) -> np.ndarray:
    """Two-way wavenumber 4πf/c in rad/m of frequencies in Hz."""
    return 4 * np.pi * np.asarray(frequency) / SPEED_OF_LIGHT


@dataclass(frozen=True)
class Outline:
    """All of the Dataset but its signal, as plain arrays of the same names, which are quick to work with."""

    sample: np.ndarray  # (sample,); the rest run over pulses
    antenna: np.ndarray
    reference_range: np.ndarray
    azimuth: np.ndarray
    start_frequency: np.ndarray
    frequency_step: np.ndarray
    sample_count: np.ndarray
    pass_id: np.ndarray
    polarization: np.ndarray
    reference_point: np.ndarray | None = None
    swath_start: np.ndarray | None = None
    swath_end: np.ndarray | None = None

    @classmethod
    def of(cls, ph: xr.Dataset) -> "Outline":
        """Refuses anything but phase history."""
        names = [field.name for field in fields(cls) if field.default is not None]
        if not (isinstance(ph, xr.Dataset) and {"signal", *names} <= ph.variables.keys()):
            raise InputError("expected phase history from sarsparse.load, from_arrays or simulate")
        if ph.variables["signal"].dims != ("pulse", "sample") or 0 in ph.variables["signal"].shape:
            raise InputError("the selection holds no phase history: it needs pulses and samples")
        return cls(
            **{field.name: ph.variables[field.name].values for field in fields(cls) if field.name in ph}
        )

    def __len__(self) -> int:
        return len(self.antenna)

    def take(self, pulses: np.ndarray) -> "Outline":
        """The outline of ascending `pulses`."""
        if len(pulses) == len(self):
            return self
        columns = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        return replace(
            self, **{name: column[pulses] for name, column in columns.items() if column is not None}
        )

    @cached_property
    def track_pulses(self) -> list[np.ndarray]:
        """Pulse positions of each track, by pass and then polarization."""
        keys = (self.pass_id, self.polarization, self.start_frequency, self.frequency_step, self.sample_count)
        changes = np.flatnonzero(np.any([key[1:] != key[:-1] for key in keys], axis=0)) + 1
        firsts = np.append(0, changes)  # of the runs of like pulses, which are few, so only they are sorted
        kinds = list(zip(*(key[firsts].tolist() for key in keys), strict=True))
        numbers = {kind: number for number, kind in enumerate(sorted(set(kinds)))}
        track = np.repeat([numbers[kind] for kind in kinds], np.diff(firsts, append=len(self)))
        return np.split(np.argsort(track, kind="stable"), np.bincount(track).cumsum()[:-1])

    @property
    def longest_track(self) -> np.ndarray:
        """Its pulse positions."""
        return max(self.track_pulses, key=len)

    @property
    def passes(self) -> list[int]:
        """The pass numbers present, ascending."""
        return sorted({int(self.pass_id[pulses[0]]) for pulses in self.track_pulses})

    @property
    def polarizations(self) -> list[str]:
        """The channels present, in the order HH, VV, HV, VH."""
        present = {self.polarization[pulses[0]] for pulses in self.track_pulses}
        return [name for name in POLARIZATIONS if name in present]

    def samples_of(self, pulse: int) -> np.ndarray:
        """Positions of the samples of a pulse that are not padding."""
        return np.flatnonzero(self.sample < self.sample_count[pulse])

    def frequency(self, pulse: int) -> np.ndarray:
        """Hz, at `samples_of` a pulse."""
        return self.start_frequency[pulse] + self.frequency_step[pulse] * self.sample[self.samples_of(pulse)]

    def swath_middle(self, pulse: int) -> float:
        """How far the middle of a pulse's range window lies beyond its reference range, m."""
        if self.swath_start is None or self.swath_end is None:
            return 0.0
        return float(self.swath_start[pulse] + self.swath_end[pulse]) / 2

    @property
    def highest_frequency(self) -> float:
        """Hz."""
        return float(max(self.frequency(pulses[0]).max(initial=0) for pulses in self.track_pulses))


def as_slice(index: np.ndarray) -> slice | np.ndarray:
    """A slice where the index is a run, so that in-memory samples are viewed and not copied."""
    return slice(index[0], index[-1] + 1) if (np.diff(index) == 1).all() else index


def tracks(ph: xr.Dataset, damaged: bool = False) -> Iterator[Track]:
    """Read the tracks one at a time. Dead pulses (all zero, or with a NaN or infinity) are left out.

    So are notches: samples that are zero or not a number in every pulse of a track. With `damaged`, a pulse
    is kept as it is, NaN included, if any of its samples is finite and not zero.
    """
    outline = Outline.of(ph)
    for pulses in outline.track_pulses:
        first = pulses[0]
        samples = outline.samples_of(first)
        if not len(samples):
            continue
        signal = np.asarray(ph.variables["signal"][as_slice(pulses), as_slice(samples)].values, np.complex64)
        if len(notched := _notched(signal)):
            samples, signal = np.delete(samples, notched), np.delete(signal, notched, axis=1)
        if signal.strides[1] != signal.itemsize:
            signal = signal.copy()
        live = _live(signal.view(np.float32), damaged)
        if not live.any():
            continue
        if not live.all():
            pulses, signal = pulses[live], signal[live]
        yield Track(
            pass_id=int(outline.pass_id[first]),
            polarization=str(outline.polarization[first]),
            pulses=pulses,
            samples=samples,
            stored=signal,
            frequency=outline.start_frequency[first]
            + outline.frequency_step[first] * outline.sample[samples],
            frequency_step=float(outline.frequency_step[first]),
            antenna=outline.antenna[pulses],
            reference_range=outline.reference_range[pulses],
            swath_middle=outline.swath_middle(first),
        )


def _notched(signal: np.ndarray) -> np.ndarray:
    """The columns that hold nothing in any row, unless all do. One row settles that for nearly all."""

    def blank(values: np.ndarray) -> np.ndarray:
        return (values == 0) | ~np.isfinite(values)

    doubted = np.flatnonzero(blank(signal[len(signal) // 2]))
    notched = doubted[blank(signal[:, doubted]).all(axis=0)]
    return notched if len(notched) < signal.shape[1] - 1 else notched[:0]


def _live(parts: np.ndarray, damaged: bool) -> np.ndarray:
    """(pulse,) whether each row is finite and not all zero. Its sum settles that for nearly all."""
    total = np.einsum("ps->p", parts)
    live = np.isfinite(total) & (total != 0)
    doubted = parts[~live]
    finite = np.isfinite(doubted)
    live[~live] = (finite & (doubted != 0)).any(axis=1) & (damaged | finite.all(axis=1))
    return live
