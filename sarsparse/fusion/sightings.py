"""The rows of a result as sightings of scatterers: what each says of position, and in which look."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from sarsparse.geometry import wrap_degrees
from sarsparse.grid import AXES
from sarsparse.inference import tuning
from sarsparse.results.shapes import POINT, half_spans
from sarsparse.results.tables import planes, settings

_UNSTATED = 1 / 3  # error of a row that states none, in match radii
_SHORTEST = 1.6  # match radii, or one cell; a scatterer with a shorter span is fused as a point
_ANY_HEIGHT = 2.0  # standard error of a height that a look does not measure, m


@dataclass(frozen=True)
class Sightings:
    """Rows in a fixed order. Each array runs over them, unless it says otherwise."""

    row: np.ndarray  # position along the result's scatterer dimension
    look: np.ndarray  # position along `azimuths`
    place: np.ndarray  # position along the result's look dimension
    position: np.ndarray  # (sighting, 3) m
    covariance: np.ndarray  # (sighting, 3, 3) m²
    probability: np.ndarray  # that the return is real, wherever it lies
    group: np.ndarray
    snr_db: np.ndarray
    interference: np.ndarray  # variance of the amplitude, over that from noise alone; 1 or more
    slope: np.ndarray  # of ln amplitude across the look
    kind: np.ndarray  # its name
    half_span: np.ndarray  # (sighting, 3) m from its middle to one end; zero unless it has two
    azimuths: np.ndarray  # (look,) rising, degrees
    frames: np.ndarray  # (look, 3, 3) unit vectors: to the antenna, along its track, normal
    width: float  # of a look, degrees
    overlap: float  # fraction of it that neighbours share
    wavenumber: float  # on the ground, rad/m
    radius: float  # match radius, m
    density: float  # real returns in one look, per m³ of the space that they fill

    def __len__(self) -> int:
        return len(self.row)

    @property
    def flashes(self) -> np.ndarray:
        """Whether each has a span, and so shows in full only when it is seen broadside."""
        return abs(self.half_span).sum(axis=1) > 0

    @property
    def step(self) -> float:
        """Degrees between neighbouring looks."""
        return self.width * (1 - self.overlap)

    @property
    def steps_apart(self) -> np.ndarray:
        """(look, look) 1 for neighbours, and more across a gap in the data."""
        steps = abs(wrap_degrees(self.azimuths[:, None] - self.azimuths)) / self.step
        return np.maximum(np.rint(steps), 1 - np.eye(len(steps))).astype(int)


def sightings_of(result: xr.Dataset) -> Sightings:
    """Every row of `result`, sorted by azimuth and position."""
    azimuths, numbers = result["look_azimuth"].values % 360, result["look"].values
    by_number = np.argsort(numbers)
    place = by_number[np.searchsorted(numbers, result["look_index"].values, sorter=by_number)]
    look = np.argsort(np.argsort(azimuths))[place]
    source = result["source"].values
    position = result["component_position"].values[source]  # rows are clipped to the box, and these are not
    row = np.lexsort([*position.T, look])

    radius = float(np.median(result["match_radius"].values))
    covariance = _covariances(result, place, radius)
    probability = np.fmax(result["probability"].values, result["component_inclusion"].values[source])
    on_ground = result["look_wavenumber"].values * np.cos(np.radians(result["look_elevation"].values))
    half_span = half_spans(result)
    is_short = half_span.any(axis=1) & (2 * np.linalg.norm(half_span, axis=1) <= _SHORTEST * radius)
    return Sightings(
        row,
        look[row],
        place[row],
        position[row],
        covariance[row],
        probability[row],
        group=result["group"].values[row],
        snr_db=result["snr_db"].values[row],
        interference=_interference(result)[source][row],
        slope=result["component_slope"].values[source][row],
        kind=np.where(is_short, POINT, result["kind"].values.astype(str))[row],
        half_span=(half_span * ~is_short[:, None])[row],
        frames=result["look_frame"].values[np.argsort(azimuths)],
        azimuths=np.sort(azimuths),
        width=settings(result)["look_width"],
        overlap=settings(result)["overlap"],
        wavenumber=float(np.median(on_ground)),
        radius=radius,
        density=_density(position[row], covariance[row], probability[row], radius) / len(azimuths),
    )


def _interference(result: xr.Dataset) -> np.ndarray:
    """(component,) the SNR over |amplitude|² / its variance, or 1 where no variance is stated."""
    ratio = abs(result["component_amplitude"].values) / result["component_amplitude_sigma"].values
    return np.fmax(10 ** (result["component_snr_db"].values / 10) / (ratio**2).mean(axis=1), 1)


def _covariances(result: xr.Dataset, place: np.ndarray, radius: float) -> np.ndarray:
    """(row, 3, 3) stated errors, with that of all the heights of a look, which slides it along its normal."""
    stated = result["covariance"].values
    known = np.isfinite(stated).all(axis=(1, 2), keepdims=True)
    own = np.where(known, tuning.FUSED_ALLOWANCE * stated, (_UNSTATED * radius) ** 2 * np.eye(len(AXES)))
    shared = np.nan_to_num(np.fmin(result["mode_sigma_z"].values, result["shared_sigma_z"].values))
    normal, square = result["look_frame"].values[:, 2], np.isfinite(planes(result))
    flat = square.any(axis=1)
    rise, rate = np.where(flat, _ANY_HEIGHT, shared), np.where(flat, np.vecdot(normal, square), normal[:, 2])
    slide = (normal * (rise / np.where(rise, rate, 1))[:, None])[place]
    return (
        own + slide[:, :, None] * slide[:, None] + (tuning.POSITION_FLOOR * radius) ** 2 * np.eye(len(AXES))
    )


def _density(position: np.ndarray, covariance: np.ndarray, weight: np.ndarray, radius: float) -> float:
    """Returns per m³ of the evenly filled box that has their spread."""
    if not len(weight):
        return 1.0
    spread = np.cov(position.T, aweights=weight, ddof=0) + np.average(covariance, 0, weight)
    return float(weight.sum() / np.sqrt(np.linalg.det(12 * (spread + radius**2 * np.eye(len(AXES))))))
