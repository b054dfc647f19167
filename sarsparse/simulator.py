"""Exact spherical-wave phase history of a known scene, seen from circular passes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import finufft
import numpy as np
import pandas as pd
import xarray as xr
from scipy.spatial.distance import cdist
from scipy.special import roots_legendre

from sarsparse.errors import InputError
from sarsparse.geometry import LOOK_WIDTH, direction, unit, wrap_degrees
from sarsparse.phase_history import POLARIZATIONS, build, wavenumber

_BLOCK = 64  # pulses whose delays are held at once
_INVISIBLE = 1e-5  # azimuth pattern below which a scatterer is left out
_CLUTTER_PER_CELL = 3  # enough for nearly Gaussian speckle
_DEFAULTS = {"length": 0.0, "heading_deg": 0.0, "radius": 0.0, "facing_deg": 0.0, "beamwidth_deg": np.inf}


@dataclass(frozen=True)
class Radar:
    """A radar that circles the origin once at each elevation. The defaults are like Gotcha's."""

    band: tuple[float, float] = (9.288e9, 9.910e9)  # first and last frequency, Hz
    samples: int = 424
    pulses_per_degree: float = 118.0
    range: float = 10_158.0  # from the origin, m
    elevations: tuple[float, ...] = (45.7, 44.3, 43.9, 44.2, 44.1, 43.5, 43.0, 43.1)  # degrees
    polarizations: tuple[str, ...] = ("HH", "VV")

    def __post_init__(self) -> None:
        if not (0 < self.band[0] < self.band[1] and self.samples >= 2):
            raise InputError("a radar needs a rising band of frequencies in Hz, and two samples or more")
        if not (self.pulses_per_degree > 0 and self.range > 0 and len(self.elevations)):
            raise InputError("a radar needs a positive range and pulses_per_degree, and an elevation")
        if not (self.polarizations and set(self.polarizations) <= set(POLARIZATIONS)):
            raise InputError(f"polarizations must be among {POLARIZATIONS}, not {self.polarizations!r}")

    @property
    def frequency(self) -> np.ndarray:
        """(sample,) Hz."""
        return np.linspace(*self.band, self.samples)


@dataclass(frozen=True)
class Clutter:
    """A level square of rough ground, with independent speckle in each channel."""

    db: float = 0.0  # over the noise, in the image of one look of one pass
    center: tuple[float, float, float] = (0.0, 0.0, 0.0)  # m
    size: float = 16.0  # edge, m


@dataclass(frozen=True)
class SystemErrors:
    """Gains that an uncalibrated radar puts on its echoes. The defaults are like Gotcha's.

    They are drawn from their own `seed`, so that different scenes can share one faulty radar.
    """

    ripple_db: float = 0.8  # rms over the band
    ripple_phase: float = 0.2  # rms over the band, rad
    pulse_phase: float = 0.1  # rms, rad, with periods of 0.5° to 5°; each pass has its own
    pass_phase: float | tuple[float, ...] = 0.4  # rad for each pass, or their rms to draw them with no trend
    channel_phase: float = 0.5  # of VV over HH, rad
    channel_drift: float = 0.3  # amplitude of the swing in channel_phase, once round the circle, rad
    seed: int = 0
    track_error: float | tuple[float, ...] = 0.0  # m of range for each pass, or the rms of ones that drift

    def passband(self, radar: Radar) -> np.ndarray:
        """(sample,) complex gain. Its logarithm has no mean or slope, which would only move the scene."""
        rng = np.random.default_rng([self.seed, 0])
        place = np.linspace(0, 1, radar.samples)
        level, phase = (_detrended(_waves(rng, np.arange(1, 12, 0.5), place), place) for _ in range(2))
        return 10 ** (self.ripple_db * level / 20) * np.exp(1j * self.ripple_phase * phase)

    def pass_phases(self, radar: Radar) -> np.ndarray:
        """(pass,) rad. Drawn phases have no part linear in elevation, which would only change heights."""
        count = len(radar.elevations)
        if np.ndim(self.pass_phase):
            if np.shape(self.pass_phase) != (count,):
                raise InputError(f"pass_phase needs one number, or one for each of the {count} passes")
            return np.array(self.pass_phase, float)
        drawn = np.random.default_rng([self.seed, 1]).normal(size=count)
        return _detrended(drawn, np.array(radar.elevations, float)) * self.pass_phase

    def range_offsets(self, radar: Radar, azimuth: np.ndarray) -> np.ndarray:
        """(pass, pulse) m by which the antenna is further away than recorded, at `azimuth` (degrees).

        A drawn offset has half its power in a steady part, and half in a swing once round the circle.
        """
        count = len(radar.elevations)
        if np.ndim(self.track_error):
            if np.shape(self.track_error) != (count,):
                raise InputError(f"track_error needs one number, or one for each of the {count} passes")
            return np.outer(self.track_error, np.ones(len(azimuth)))
        drawn, turn = np.random.default_rng([self.seed, 3]).normal(size=(count, 3)), np.radians(azimuth)
        return drawn @ [np.ones(len(turn)), np.cos(turn), np.sin(turn)] * self.track_error / np.sqrt(2)

    def pulse_phases(self, radar: Radar, azimuth: np.ndarray) -> np.ndarray:
        """(pass, polarization, pulse) whole phase error in rad of pulses at `azimuth` (degrees)."""
        rng = np.random.default_rng([self.seed, 2])
        swing = np.sin(np.radians(azimuth) + rng.uniform(0, 2 * np.pi))
        slow = np.array([_waves(rng, rng.integers(72, 720, 16), azimuth / 360) for _ in radar.elevations])
        shared = self.pass_phases(radar)[:, None] + self.pulse_phase * slow
        is_vv = np.array(radar.polarizations)[:, None] == "VV"
        return shared[:, None] + is_vv * (self.channel_phase + self.channel_drift * swing)


def _waves(rng: np.random.Generator, cycles: np.ndarray, place: np.ndarray) -> np.ndarray:
    """A sum of sinusoids of unit power and random phase, the slower ones stronger."""
    phase = np.outer(place, cycles) + rng.random(len(cycles))
    return np.sqrt(2) * np.cos(2 * np.pi * phase) @ unit(1 / cycles)


def _detrended(values: np.ndarray, place: np.ndarray) -> np.ndarray:
    """`values` less their straight line, at unit rms; zeros where a line leaves nothing."""
    line = np.vander(place, 2)
    rest = values - line @ np.linalg.lstsq(line, values)[0]
    return rest / rest.std() if rest.std() > 1e-9 else 0 * rest


def _read_scene(scene: Mapping[str, Any] | pd.DataFrame) -> pd.DataFrame:
    """The scene as a table with every optional column filled in."""
    try:
        columns = np.broadcast_arrays(*(np.atleast_1d(scene[name]) for name in scene))
        table = pd.DataFrame(dict(zip(scene, columns, strict=True)))
        numbers = table.reindex(columns=["x", "y", "z", *_DEFAULTS]).astype(float).fillna(_DEFAULTS)
    except (TypeError, ValueError) as error:
        raise InputError(f"the scene must be a table of equally long, numeric columns: {error}") from error
    if not np.isfinite(numbers.drop(columns="beamwidth_deg")).all(axis=None):
        raise InputError("every scatterer of the scene needs finite x, y and z in metres")
    if (numbers[["length", "radius"]] < 0).any(axis=None) or (numbers["beamwidth_deg"] <= 0).any():
        raise InputError("length and radius must not be negative, and beamwidth_deg must be positive")
    return table.assign(**numbers)


def _amplitudes(table: pd.DataFrame, radar: Radar, floor: float, rng: np.random.Generator) -> np.ndarray:
    """(scatterer, polarization) complex amplitudes; `floor` is that of 0 dB."""
    channels = list(radar.polarizations)
    if table.empty or set(channels) <= set(table):
        amplitudes = table.reindex(columns=channels).to_numpy(complex)
    elif "snr_db" in table:
        bounce = table.get("bounce", pd.Series(np.where(table["radius"] > 0, "even", "odd")))
        if not bounce.isin(["odd", "even"]).all():
            raise InputError("bounce must be 'odd' or 'even' for every scatterer")
        hh = (
            floor * 10 ** (table["snr_db"].to_numpy(float) / 20) * np.exp(2j * np.pi * rng.random(len(table)))
        )
        ratio = {"HH": 1, "VV": np.where(bounce == "odd", 1, -1), "HV": 0, "VH": 0}
        amplitudes = np.column_stack([hh * ratio[name] for name in channels])
    else:
        raise InputError(f"the scene needs a column snr_db, or complex amplitudes in columns {channels}")
    if not np.isfinite(amplitudes).all():
        raise InputError("every scatterer of the scene needs a finite strength")
    return amplitudes


def _spread_lines(
    table: pd.DataFrame, amplitudes: np.ndarray, radar: Radar
) -> tuple[pd.DataFrame, np.ndarray]:
    """Replace each line by the nodes of a Gauss–Legendre rule that integrates it at every aspect."""
    length = table["length"].to_numpy()
    counts = np.where(length > 0, 0.27 * wavenumber(radar.band[1]) * length + 12, 1).astype(int)
    node, weight = np.hstack([np.empty((2, 0)), *(roots_legendre(count) for count in counts)])
    points = table.loc[table.index.repeat(counts)].copy()
    points[["x", "y", "z"]] += (node * points["length"].to_numpy() / 2)[:, None] * direction(
        points["heading_deg"], 0
    )
    return points, np.repeat(amplitudes, counts, axis=0) * weight[:, None] / 2


def _ground(
    clutter: Clutter, radar: Radar, width: float, floor: float, rng: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray]:
    """Points and amplitudes of a clutter patch, for looks of `width` degrees."""
    band = wavenumber(radar.band)
    spectrum = np.ptp(band) * band.mean() * np.radians(width) * np.cos(np.radians(radar.elevations[0])) ** 2
    cells = spectrum * (clutter.size / (2 * np.pi)) ** 2
    count = int(_CLUTTER_PER_CELL * cells) + 1
    x, y, z = (clutter.center + rng.uniform(-0.5, 0.5, (count, 3)) * [clutter.size, clutter.size, 0]).T
    power = 10 ** (clutter.db / 10) * floor**2 * len(radar.elevations) * cells / count
    speckle = rng.normal(scale=np.sqrt(power / 2), size=(count, len(radar.polarizations), 2)) @ [1, 1j]
    return _read_scene({"x": x, "y": y, "z": z}), speckle


def _echoes(points: pd.DataFrame, amplitudes: np.ndarray, radar: Radar, azimuth: np.ndarray) -> np.ndarray:
    """(pass, polarization, pulse, sample) noiseless echoes. Each pulse is one NUFFT over delay."""
    band = wavenumber(radar.frequency)
    step, carrier = np.ptp(band) / (radar.samples - 1), band[radar.samples // 2]
    shape = (len(radar.elevations), len(radar.polarizations), len(azimuth), radar.samples)
    signal = np.zeros(shape, np.complex64)
    plan = finufft.Plan(1, (radar.samples,), shape[1], eps=1e-8, isign=-1, nthreads=1)
    positions = points[["x", "y", "z"]].to_numpy()
    radius, facing, beamwidth = points[["radius", "facing_deg", "beamwidth_deg"]].to_numpy().T
    for first in range(0, len(azimuth), _BLOCK):
        angles = azimuth[first : first + _BLOCK]
        pattern = 0.25 ** ((wrap_degrees(angles[:, None] - facing) / beamwidth) ** 2)
        seen = pattern.max(axis=0) > _INVISIBLE
        if not seen.any():
            continue
        strength = pattern[:, None, seen] * amplitudes[seen].T
        for index, elevation in enumerate(radar.elevations):
            antenna = radar.range * direction(angles, elevation)
            level = cdist(antenna[:, :2], positions[seen, :2]) - radius[seen]
            delay = np.sqrt(level**2 + (antenna[:, 2:] - positions[seen, 2]) ** 2) - radar.range
            sources = np.ascontiguousarray(strength * np.exp(-1j * carrier * delay)[:, None])
            for pulse, (phases, values) in enumerate(zip(step * delay, sources, strict=True), first):
                plan.setpts(phases)
                signal[index, :, pulse] = plan.execute(values)
    return signal


def simulate(
    scene: Mapping[str, Any] | pd.DataFrame,
    radar: Radar = Radar(),  # noqa: B008 (frozen)
    azimuth: tuple[float, float] = (0, 5),
    *,
    noise: float = 1.0,
    clutter: Clutter | None = None,
    errors: SystemErrors | None = None,
    seed: int = 0,
) -> xr.Dataset:
    """Phase history of `scene`, with pulses ordered by pass (from 1), polarization and azimuth.

    Args:
        scene: a row per scatterer, as a DataFrame or a dict of arrays and scalars, with columns

            - ``x, y, z``: position, m.
            - ``HH, VV, ...``: complex amplitude in each channel of the radar. Or else ``snr_db``: SNR in
              each co-polar channel over one look (5°, or the span if less) of all passes, given a random
              phase, and ``bounce``: "odd" (VV = HH, the default) or "even" (VV = −HH).
            - ``length, heading_deg``: a level line reflector, whose amplitude is that at broadside.
            - ``radius``: a top hat, which returns from the nearest point of its rim; even by default.
            - ``facing_deg, beamwidth_deg``: a Gaussian pattern in azimuth, and its half-power full width.

            Blanks in the last three groups mean an isotropic point.
        azimuth: start and end, degrees; (355, 5) passes through 0°.
        noise: rms of the complex noise in a sample. With 0, dB levels refer to an rms of 1.
        seed: of the scatterers' phases, the clutter and the noise, which do not disturb each other.
    """
    span = azimuth[1] - azimuth[0] + 360 * (azimuth[1] < azimuth[0])
    if not (0 < span <= 360 and 0 <= noise < np.inf):
        raise InputError(f"azimuth must span 0 to 360 degrees and noise be 0 or more, not {azimuth}, {noise}")
    count = max(round(span * radar.pulses_per_degree), 1)
    angles = azimuth[0] + span * (np.arange(count) + 0.5) / count
    width = min(span, LOOK_WIDTH)
    floor = (noise or 1.0) / np.sqrt(len(radar.elevations) * count * width / span * radar.samples)
    phase_rng, clutter_rng, noise_rng = np.random.default_rng(seed).spawn(3)

    table = _read_scene(scene)
    points, amplitudes = _spread_lines(table, _amplitudes(table, radar, floor, phase_rng), radar)
    signal = _echoes(points, amplitudes, radar, angles)
    if clutter:
        signal += _echoes(*_ground(clutter, radar, width, floor, clutter_rng), radar, angles)
    if errors:
        signal *= errors.passband(radar)
        signal *= np.exp(1j * errors.pulse_phases(radar, angles))[..., None]
        if np.any(errors.track_error):
            for echoes, ranges in zip(signal, errors.range_offsets(radar, angles), strict=True):
                echoes *= np.exp(-1j * np.outer(ranges, wavenumber(radar.frequency)))
    if noise:
        for parts in signal.view(np.float32):
            parts += noise / np.sqrt(2) * noise_rng.standard_normal(parts.shape, np.float32)

    passes, channel, pulse = np.indices(signal.shape[:3]).reshape(3, -1)
    return build(
        signal.reshape(-1, radar.samples),
        antenna=radar.range * direction(angles[pulse], np.array(radar.elevations)[passes]),
        reference_range=radar.range,
        start_frequency=radar.band[0],
        frequency_step=np.ptp(radar.band) / (radar.samples - 1),
        sample_count=radar.samples,
        pass_id=passes + 1,
        polarization=np.array(radar.polarizations)[channel],
        attrs={"source": "simulated"},
    )
