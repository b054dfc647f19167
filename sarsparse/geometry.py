"""What a collection's geometry can resolve, and how it divides into looks. Reads no samples."""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from sarsparse.errors import InputError
from sarsparse.grid import AXES, Grid
from sarsparse.phase_history import Outline, wavenumber

LOOK_WIDTH = 5.0  # degrees over which a return is taken to be coherent
MAX_LOOK_WIDTH = 45.0  # degrees; past it a spotlight no longer holds a point as one
_FAR = 10  # times as far from the origin as the scene is, an antenna sees both at much the same angle
_OVERHEAD = np.radians(70)  # of elevation; above it, azimuth says little of where a straight track has got to
_STEEP = 0.35  # w's vertical part, below which the levels of the scene lie too aslant to the look to serve
_EDGE_ON = 0.05  # w's part along a plane's normal, below which the look cannot place anything on that plane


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
        return float(np.degrees(np.arcsin(np.clip(self.frame[0, 2], -1, 1))))

    @property
    def height_resolution(self) -> float:
        """Rise in metres, along the `level_axis`, of one resolution cell along the normal."""
        return float(self.resolution[2] * abs(self.up[2]))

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
    def level_axis(self) -> int:
        """The axis whose levels the look cuts across: z, or x or y if it is upright or overhead."""
        normal = abs(self.frame[2])
        return 2 if normal[2] > _STEEP else int(normal.argmax())

    @property
    def up(self) -> np.ndarray:
        """(3,) the `level_axis` in the look's frame."""
        return self.frame[:, self.level_axis]

    @property
    def sees_the_ground(self) -> bool:
        """Whether one track like this can place scatterers on a level plane."""
        return bool(abs(self.frame[2, 2]) > 2 * _EDGE_ON and abs(self.frame[1, 2]) < np.sqrt(0.5))

    def plane_axis(self, grid: Grid) -> int:
        """The axis square to the plane on which the box is solved, if the look resolves nothing along w."""
        if self.sees_the_ground:
            return 2
        normal, flat = abs(self.frame[2]), np.array(grid.size) == 0
        axis = int((normal + 2 * flat).argmax())  # the box has the first say
        if normal[axis] < _EDGE_ON:
            raise InputError(
                f"the box is a plane of fixed {AXES[axis]}, which this track sees edge-on: give it a size "
                f"in {AXES[axis]}, and it is solved on a plane of fixed {AXES[normal.argmax()]}"
            )
        return axis


def sampling_step(places: np.ndarray) -> float:
    """The step of the grid that `places` lie on, even if most of it is missing at random."""
    ordered = np.sort(places)
    gaps = ordered[1:] - ordered[:-1]
    gaps = gaps[gaps > 1e-3 * gaps.sum() / len(places)]  # a place may be visited twice
    return float(np.partition(gaps, len(gaps) // 4)[len(gaps) // 4]) if len(gaps) else 0.0


def aperture(look: Outline, center: ArrayLike = (0, 0, 0)) -> Aperture:
    """Frame, resolution and unambiguous extent of one coherent look at `center` (m)."""
    if not np.isfinite(look.antenna).all():
        raise InputError("an antenna position is not a number")
    groups = look.track_pulses
    counts = np.array([len(pulses) for pulses in groups])
    firsts = counts.cumsum() - counts
    sights = look.antenna.T.take(np.concatenate(groups), axis=1) - np.asarray(center, float)[:, None]
    sights /= np.sqrt(np.einsum("ip,ip->p", sights, sights) + 1e-300)  # (3, pulse), track after track
    if not np.linalg.norm(mean := sights.mean(axis=1)) > 1e-6:
        raise InputError(
            "a look has no direction, since its pulses lie evenly all round: use a smaller width"
        )
    toward, middles = unit(mean), np.add.reduceat(sights, firsts, axis=1) / counts
    within = sights - np.repeat(middles, counts, axis=1)
    within -= np.outer(toward, toward @ within)
    level = np.array([-toward[1], toward[0], 0]) if abs(toward[2]) < 1 - 1e-12 else np.array([1.0, 0, 0])
    along = np.linalg.eigh(within @ within.T + 1e-18 * np.outer(level, level))[1][:, -1]
    along = along if along @ level >= 0 else -along
    frame = np.array([toward, along, np.cross(toward, along)])

    aside = frame[1:] @ sights
    bands = [wavenumber(look.frequency(pulses[0])) for pulses in groups]
    band = np.concatenate(bands)
    spread = np.array([band.std(), *(band.mean() * aside.std(axis=1))])
    track_gap = max(map(sampling_step, np.split(aside[0], firsts[1:])))
    pass_gap = np.ptp(frame[2] @ middles) / max(len(look.passes) - 1, 1)
    sampling = np.array([max(map(sampling_step, bands)), band.max() * track_gap, band.mean() * pass_gap])
    with np.errstate(divide="ignore"):
        return Aperture(frame, 2 * np.pi / (np.sqrt(12) * spread), 2 * np.pi / sampling, float(band.mean()))


@dataclass(frozen=True)
class Look:
    """A span of azimuth, or of the angle that stands for it (see `sweep`), that is processed coherently."""

    index: int  # place in the sequence; looks without pulses leave holes in it
    start: float  # degrees
    width: float  # degrees
    pulses: np.ndarray  # positions in the Dataset
    angle: str = "azimuth"  # what the span is of

    @property
    def azimuth(self) -> float:
        """Middle of the span, degrees."""
        return (self.start + self.width / 2) % 360


def viewpoint(outline: Outline, center: ArrayLike) -> tuple[float, ...]:
    """From where angles are measured: the origin, unless it sees the antenna quite unlike `center` does."""
    center = np.asarray(center, float)
    nearest = np.einsum("pi,pi->p", outline.antenna, outline.antenna).min()
    if not np.isfinite(outline.antenna).all():
        raise InputError("an antenna position is not a finite number")
    return tuple(center.tolist()) if _FAR**2 * center @ center > nearest else (0.0, 0.0, 0.0)


def sweep(outline: Outline, center: ArrayLike = (0, 0, 0)) -> np.ndarray:
    """(pulse,) degrees, from 0 to 360, by which looks are cut and a track is put in order.

    It is the azimuth, unless tracks climb steeply or pass overhead. Then it is the angle in their own plane.
    """
    return _sweep(outline, center)[0]


def sweeps_azimuth(outline: Outline) -> bool:
    """Whether `sweep` is the azimuth that the Dataset states."""
    return _sweep(outline, (0, 0, 0))[1]


def _sweep(outline: Outline, center: ArrayLike) -> tuple[np.ndarray, bool]:
    """`sweep`, and whether it is the azimuth."""
    place = viewpoint(outline, center)
    samples = [pulses[:: len(pulses) // 64 + 1] for pulses in outline.track_pulses]
    tracks = [unit(outline.antenna[pulses] - place + 1e-150) for pulses in samples]
    if _follow_azimuth(tracks):
        return (_azimuth(outline.antenna - place) if any(place) else outline.azimuth), True

    middle = np.vstack(tracks).mean(axis=0)
    within = np.vstack([track - track.mean(axis=0) for track in tracks])
    _, along, toward = np.linalg.eigh(np.outer(middle, middle) + within.T @ within / len(within))[1].T
    toward = toward * np.copysign(1, toward @ middle)
    along = along * np.sign(along[abs(along).argmax()])
    return (180 + _azimuth((outline.antenna - place) @ np.column_stack([toward, along]))) % 360, False


def _azimuth(positions: np.ndarray) -> np.ndarray:
    return np.degrees(np.arctan2(positions[:, 1], positions[:, 0])) % 360


def _follow_azimuth(tracks: list[np.ndarray]) -> bool:
    """Whether tracks, each given by its (pulse, 3) sights, go round the vertical rather than toward it."""
    rise = allowed = 0.0
    for sights in tracks:
        elevation, azimuth = np.arcsin(np.clip(sights[:, 2], -1, 1)), _azimuth(sights)
        first, last = azimuth[in_order(azimuth)[[0, -1]]]
        span = np.radians((last - first) % 360)
        run = span * np.cos(elevation).mean()
        rise += np.ptp(elevation)
        # A straight track rises by run · span / 8 between its ends and its middle, and a circle not at all.
        allowed += run * (span / 16 if abs(elevation).max() > _OVERHEAD else 1)
    return rise <= allowed + 1e-12


def in_order(angles: np.ndarray) -> np.ndarray:
    """The positions that sort degrees from 0 to 360, starting after the widest gap between them."""
    order = np.argsort(angles, kind="stable")
    gaps = np.diff(angles[order], append=angles[order[0]] + 360)
    return np.roll(order, -1 - gaps.argmax())


def split_looks(
    outline: Outline, width: float = LOOK_WIDTH, overlap: float = 0.0, center: ArrayLike = (0, 0, 0)
) -> list[Look]:
    """Divide the `sweep` evenly into looks of about `width` degrees, wrapping through 0°.

    Neighbours share the fraction `overlap` of their width. Looks that hold no pulses are left out. None is
    wider than `MAX_LOOK_WIDTH` unless `width` is.
    """
    if not 0 < width <= 360:
        raise InputError(f"the look width must be above 0 and at most 360 degrees, not {width}")
    if not 0 <= overlap <= 0.9:
        raise InputError(f"overlap is a fraction of the look width from 0 to 0.9, not {overlap}")
    angles, is_azimuth = _sweep(outline, center)
    if is_azimuth:
        return _split(angles, width, overlap)

    # Upright tracks may stand all round the scene, and those of one look must not.
    sights = unit(outline.antenna - viewpoint(outline, center) + 1e-150)
    upright = abs(sights[:, 2]).max() < np.sin(_OVERHEAD) and width <= MAX_LOOK_WIDTH
    sectors = _split(_azimuth(sights), MAX_LOOK_WIDTH, 0) if upright else _split(0 * angles, 360, 0)
    looks: list[Look] = []
    for sector in sectors:
        first = looks[-1].index + 1 if looks else 0
        for look in _split(sweep(outline.take(sector.pulses), center), width, overlap):
            pulses = sector.pulses[look.pulses]
            looks.append(replace(look, index=first + look.index, pulses=pulses, angle="scan angle"))
    return looks


def _split(azimuth: np.ndarray, width: float, overlap: float) -> list[Look]:
    ordered = np.sort(azimuth)
    gaps = np.diff(ordered, append=ordered[0] + 360)
    closed = gaps.max() < min(width, LOOK_WIDTH) / 2
    first = 0.0 if closed else ordered[(gaps.argmax() + 1) % len(ordered)]
    span = 360.0 if closed else 360 - gaps.max() + 1e-9
    widest = MAX_LOOK_WIDTH + 1e-6 if width <= MAX_LOOK_WIDTH else np.inf
    if closed:
        count = max(round(span / (width * (1 - overlap))), 1)
        count += int(span / count / (1 - overlap) > widest)
        width = min(span / count / (1 - overlap), 360)
    else:
        count = max(round((span - width) / (width * (1 - overlap))), 0) + 1
        count += int(span / (1 + (count - 1) * (1 - overlap)) > widest)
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


def fullest_look(outline: Outline, width: float = LOOK_WIDTH, center: ArrayLike = (0, 0, 0)) -> Outline:
    """The look with the most pulses, which stands for the collection."""
    return outline.take(max((look.pulses for look in split_looks(outline, width, 0, center)), key=len))


def fit_grid(ph: xr.Dataset, grid: Grid, width: float = LOOK_WIDTH) -> Grid:
    """`grid`, with a spacing that suits the fullest look of `ph` if it has none."""
    if grid.spacing:
        return grid
    return spaced(grid, aperture(fullest_look(Outline.of(ph), width, grid.center), grid.center))


def spaced(grid: Grid, view: Aperture, least: float = 0.0) -> Grid:
    """`grid`, with a spacing of about 0.4 of the finest resolution, or else `least`, if it has none."""
    finest = view.resolution.min()
    if not np.isfinite(finest):
        raise InputError("the data resolves nothing: it needs more than one frequency or pulse")
    return grid.with_default_spacing(max(float(f"{0.4 * finest:.1g}"), least))
