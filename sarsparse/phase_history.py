"""The phase-history Dataset that every reader returns and everything else consumes.

Frame: right-handed metres with z up. Azimuth runs from +x toward +y, and elevation from the xy plane.
A scatterer of amplitude ``a`` at ``r`` adds ``a · exp(−j 4π f (|antenna − r| − reference_range) / c)``.

All passes and polarizations lie along one ``pulse`` dimension, so they need share nothing. Sample ``s``
of a pulse is at ``start_frequency + s · frequency_step``; samples from ``sample_count`` on are padding.
Any selection along ``pulse`` or ``sample`` is again a valid Dataset.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from sarsparse.errors import InputError

SPEED_OF_LIGHT = 299_792_458.0  # m/s
_BAND = ["sample", "sample_count", "start_frequency", "frequency_step"]
_ABOUT_PULSES = [*_BAND, "pass_id", "polarization", "antenna", "reference_range"]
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
    attrs: dict[str, Any] | None = None,
) -> xr.Dataset:
    """Assemble the Dataset.

    Args:
        signal: (pulse, sample) complex64, in memory or lazily indexed.
        antenna: (pulse, 3) phase-centre positions, m.
        reference_range: range of zero phase, m. This and the rest are scalars or (pulse,).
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
            "sample": np.arange(signal.shape[1]),
            "axis": ["x", "y", "z"],
        },
        attrs=attrs or {},
    )


@dataclass(frozen=True)
class Track:
    """The live pulses of one pass and polarization that share a frequency grid, in memory."""

    pass_id: int
    polarization: str
    pulses: np.ndarray  # (pulse,) positions in the Dataset
    samples: np.ndarray  # (sample,) positions in the Dataset
    signal: np.ndarray  # (pulse, sample) complex64, C order; may be a view, so never write to it
    frequency: np.ndarray  # (sample,) Hz; a uniform grid, with holes if samples were selected
    frequency_step: float  # Hz
    antenna: np.ndarray  # (pulse, 3) m
    reference_range: np.ndarray  # (pulse,) m

    @property
    def wavenumber(self) -> np.ndarray:
        """(sample,) two-way wavenumber 4πf/c, rad/m."""
        return wavenumber(self.frequency)


def wavenumber(frequency: ArrayLike) -> np.ndarray:
    """Two-way wavenumber 4πf/c in rad/m of frequencies in Hz."""
    return 4 * np.pi * np.asarray(frequency) / SPEED_OF_LIGHT


def highest_frequency(ph: xr.Dataset) -> float:
    """Hz."""
    last = np.minimum(ph["sample_count"].values - 1, ph["sample"].values.max())
    return float((ph["start_frequency"].values + last * ph["frequency_step"].values).max())


def polarizations(ph: xr.Dataset) -> list[str]:
    """The channels present, in the order HH, VV, HV, VH."""
    present = ph["polarization"].values
    return [name for name in POLARIZATIONS if (present == name).any()]


def track_pulses(ph: xr.Dataset) -> list[np.ndarray]:
    """Pulse positions of each track, by pass and then polarization. Reads no samples."""
    if not isinstance(ph, xr.Dataset) or "signal" not in ph or "antenna" not in ph:
        raise InputError("expected phase history from sarsparse.load, from_arrays or simulate")
    if ph.variables["signal"].dims != ("pulse", "sample") or 0 in ph.variables["signal"].shape:
        raise InputError("the selection holds no phase history: it needs pulses and samples")
    names = ("sample_count", "frequency_step", "start_frequency", "polarization", "pass_id")
    keys = [ph.variables[name].values for name in names]
    order = np.lexsort(keys)
    changed = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
    return np.split(order, np.flatnonzero(changed) + 1)


def _as_slice(index: np.ndarray) -> slice | np.ndarray:
    """A slice where the index is a run, so that in-memory samples are viewed and not copied."""
    return slice(index[0], index[-1] + 1) if (np.diff(index) == 1).all() else index


def tracks(ph: xr.Dataset) -> Iterator[Track]:
    """Read the tracks one at a time. Dead pulses (all zero, or with a NaN or infinity) are left out."""
    groups = track_pulses(ph)
    about = {name: variable.values for name, variable in ph.variables.items() if name in _ABOUT_PULSES}
    for pulses in groups:
        first = pulses[0]
        samples = np.flatnonzero(about["sample"] < about["sample_count"][first])
        if not len(samples):
            continue
        block = ph.variables["signal"][_as_slice(pulses), _as_slice(samples)]
        signal = np.ascontiguousarray(block.values, np.complex64)
        parts = signal.view(np.float32)
        peak = np.maximum(parts.max(axis=1), -parts.min(axis=1))
        live = np.isfinite(peak) & (peak > 0)
        if not live.any():
            continue
        if not live.all():
            pulses, signal = pulses[live], signal[live]
        step = float(about["frequency_step"][first])
        yield Track(
            pass_id=int(about["pass_id"][first]),
            polarization=str(about["polarization"][first]),
            pulses=pulses,
            samples=samples,
            signal=signal,
            frequency=about["start_frequency"][first] + step * about["sample"][samples],
            frequency_step=step,
            antenna=about["antenna"][pulses],
            reference_range=about["reference_range"][pulses],
        )
