"""What a collection's geometry can resolve, and how it divides into looks. Reads no samples."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from sarsparse.errors import InputError
from sarsparse.grid import Grid
from sarsparse.phase_history import Outline, wavenumber

LOOK_WIDTH = 5.0  # degrees over which a return is taken to be coherent
_COARSEST_HEIGHT_CELL = 20  # in slant-plane cells; coarser than this, the data holds no height


def direction(azimuth: ArrayLike, elevation: ArrayLike) -> np.ndarray:
    """(..., 3) unit vectors from the scene toward the antenna; angles in degrees."""
    az, el = np.broadcast_arrays(np.radians(azimuth), np.radians(elevation))
    return np.stack([np.cos(el) * np.cos(az), np.cos(el) * np.sin(az), np.sin(el)], -1)


def unit(vectors: np.ndarray) -> np.ndarray:
    """(..., 3) vectors scaled to length one."""
    return vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]


def wrap_degrees(angle: ArrayLike, period: float = 360.0) -> np.ndarray:
    """Angles folded into ±period/2."""
    return (np.asarray(angle) + period / 2) % period - period / 2


@dataclass(frozen=True)
class Aperture:
    """One look as seen from a point. Triples run over range, cross-range and the slant-plane normal."""

    frame: np.ndarray  # (3, 3) rows: unit vectors toward the antenna, along its track, and normal to both
    resolution: np.ndarray  # (3,) m: 2π over the width of a flat band of equal variance; may be inf
    extent: np.ndarray  # (3,) m: full unambiguous width; along the normal, for the mean gap between passes
    wavenumber: float  # mean of 4πf/c, rad/m

    @property
    def azimuth(self) -> float:
        """Degrees."""
        return float(np.degrees(np.arctan2(self.frame[0, 1], self.frame[0, 0])) % 360)

    @property
    def elevation(self) -> float:
        """Degrees."""
        return float(np.degrees(np.arcsin(self.frame[0, 2])))

    @property
    def height_resolution(self) -> float:
        """Rise in metres of one resolution cell along the normal."""
        return float(self.resolution[2] * abs(self.frame[2, 2]))

    def place_in_band(self, wavenumber: np.ndarray) -> np.ndarray:
        """Wavenumbers, rad/m, on a scale that runs from −1 to 1 across the band."""
        return (wavenumber - self.wavenumber) * self.resolution[0] / np.pi

    def wavenumber_at(self, place: np.ndarray) -> np.ndarray:
        """The inverse of `place_in_band`."""
        return self.wavenumber + np.pi / self.resolution[0] * place

    def place_in_look(self, sights: np.ndarray) -> np.ndarray:
        """The time t, from −1 to 1 across the look, of (..., 3) unit vectors in the look's frame."""
        return sights[..., 1] * self.wavenumber * self.resolution[1] / np.pi

    @property
    def measures_height(self) -> bool:
        """Whether the passes spread enough in elevation to tell heights apart."""
        return bool(self.resolution[2] < _COARSEST_HEIGHT_CELL * self.resolution[:2].max() < np.inf)


def _sampling_step(places: np.ndarray) -> float:
    """The step of the grid that `places` lie on, even if most of it is missing at random."""
    ordered = np.sort(places)
    gaps = ordered[1:] - ordered[:-1]
    return float(np.partition(gaps, len(gaps) // 4)[len(gaps) // 4]) if len(gaps) else 0.0


def aperture(look: Outline, center: ArrayLike = (0, 0, 0)) -> Aperture:
    """Frame, resolution and unambiguous extent of one coherent look at `center` (m)."""
    if not np.isfinite(look.antenna).all():
        raise InputError("an antenna position is not a number")
    groups = look.track_pulses
    counts = np.array([len(pulses) for pulses in groups])
    firsts = counts.cumsum() - counts
    sights = look.antenna.T.take(np.concatenate(groups), axis=1) - np.asarray(center, float)[:, None]
    sights /= np.sqrt(np.einsum("ip,ip->p", sights, sights))  # (3, pulse), track after track
    toward, middles = unit(sights.mean(axis=1)), np.add.reduceat(sights, firsts, axis=1) / counts
    within = sights - np.repeat(middles, counts, axis=1)
    within -= np.outer(toward, toward @ within)
    level = np.array([-toward[1], toward[0], 0])
    along = np.linalg.eigh(within @ within.T + 1e-18 * np.outer(level, level))[1][:, -1]
    along = along if along @ level >= 0 else -along
    frame = np.array([toward, along, np.cross(toward, along)])

    aside = frame[1:] @ sights
    bands = [wavenumber(look.frequency(pulses[0])) for pulses in groups]
    band = np.concatenate(bands)
    spread = np.array([band.std(), *(band.mean() * aside.std(axis=1))])
    track_gap = max(map(_sampling_step, np.split(aside[0], firsts[1:])))
    pass_gap = np.ptp(frame[2] @ middles) / max(len(look.passes) - 1, 1)
    sampling = np.array([max(map(_sampling_step, bands)), band.max() * track_gap, band.mean() * pass_gap])
    with np.errstate(divide="ignore"):
        return Aperture(frame, 2 * np.pi / (np.sqrt(12) * spread), 2 * np.pi / sampling, float(band.mean()))


@dataclass(frozen=True)
class Look:
    """A span of azimuth that is processed coherently."""

    index: int  # place in the sequence; looks without pulses leave holes in it
    start: float  # degrees
    width: float  # degrees
    pulses: np.ndarray  # positions in the Dataset

    @property
    def azimuth(self) -> float:
        """Middle of the span, degrees."""
        return (self.start + self.width / 2) % 360


def split_looks(outline: Outline, width: float = LOOK_WIDTH, overlap: float = 0.0) -> list[Look]:
    """Divide the azimuths evenly into looks of about `width` degrees, wrapping through 0°.

    Neighbours share the fraction `overlap` of their width. Looks that hold no pulses are left out.
    """
    if not 0 < width <= 360:
        raise InputError(f"the look width must be above 0 and at most 360 degrees, not {width}")
    if not 0 <= overlap <= 0.9:
        raise InputError(f"overlap is a fraction of the look width from 0 to 0.9, not {overlap}")
    azimuth = outline.azimuth
    ordered = np.sort(azimuth)
    gaps = np.diff(ordered, append=ordered[0] + 360)
    closed = gaps.max() < min(width, LOOK_WIDTH) / 2
    first = 0.0 if closed else ordered[(gaps.argmax() + 1) % len(ordered)]
    span = 360.0 if closed else 360 - gaps.max() + 1e-9
    if closed:
        count = max(round(span / (width * (1 - overlap))), 1)
        width = min(span / count / (1 - overlap), 360)
    else:
        count = max(round((span - width) / (width * (1 - overlap))), 0) + 1
        width = span / (1 + (count - 1) * (1 - overlap))

    turned = (azimuth - first) % 360
    turned[turned > 360 - 1e-6] = 0  # rounding at the seam
    order = np.argsort(turned, kind="stable")
    twice = np.concatenate([turned[order], turned[order] + 360])
    looks = []
    for index in range(count):
        start = index * width * (1 - overlap)
        low, high = np.searchsorted(twice, [start, start + width])
        if high > low:
            pulses = np.sort(order[np.arange(low, high) % len(order)])
            looks.append(Look(index, float(first + start) % 360, float(width), pulses))
    return looks


def fullest_look(outline: Outline, width: float = LOOK_WIDTH) -> Outline:
    """The look with the most pulses, which stands for the collection."""
    return outline.take(max((look.pulses for look in split_looks(outline, width)), key=len))


def fit_grid(ph: xr.Dataset, grid: Grid, width: float = LOOK_WIDTH) -> Grid:
    """`grid`, with a spacing that suits the fullest look of `ph` if it has none."""
    return grid if grid.spacing else spaced(grid, aperture(fullest_look(Outline.of(ph), width), grid.center))


def spaced(grid: Grid, view: Aperture) -> Grid:
    """`grid`, with a spacing of about 0.4 of the finest resolution if it has none."""
    finest = view.resolution.min()
    if not np.isfinite(finest):
        raise InputError("the data resolves nothing: it needs more than one frequency or pulse")
    return grid.with_default_spacing(float(f"{0.4 * finest:.1g}"))


def check_unambiguous(view: Aperture, grid: Grid, look: Outline) -> None:
    """Refuse a box that reaches past the scene that `look` holds without aliasing."""
    antenna, reference = look.antenna[len(look) // 2], look.reference_range[len(look) // 2]
    corners = grid.corners
    reach = (
        abs(np.linalg.norm(antenna - corners, axis=1) - reference).max(),
        abs(corners @ view.frame[1]).max(),
    )
    for name, distance, extent in zip(("range", "cross-range"), reach, view.extent, strict=False):
        if distance > extent / 2:
            raise InputError(
                f"the box reaches {distance:.1f} m from the scene centre in {name} at azimuth "
                f"{view.azimuth:.0f}°, outside the unambiguous scene (±{extent / 2:.1f} m): "
                "change its center or size"
            )
