"""Spotlighting: one look, re-referenced to a box and cut down to the samples that the box needs.

Everything here is in the look's own frame (u toward the antenna, v along its track, w normal to both),
with the origin at the box centre. A scatterer at r, of amplitude x, adds

    x · weight · exp(+j k (|antenna| − |antenna − r|)) ≈ x · weight · exp(+j k sight · q)

to a sample, where q is its apparent position: r less a known shift of a few millimetres that takes up the
wavefront's curvature. Squared weights sum to one in each channel. A noisy pass has its samples and weights
scaled down together, so that the noise is the same in all.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import xarray as xr

from sarsparse.coverage import holding
from sarsparse.errors import InputError
from sarsparse.geometry import Aperture, unit
from sarsparse.grid import Grid
from sarsparse.phase_history import POLARIZATIONS, Outline, Track, tracks
from sarsparse.spotlight import _kernels
from sarsparse.spotlight.aiming import GUARD_CELLS, Aim, aim
from sarsparse.spotlight.quadrature import Quadrature, across_gaps, node_count


@dataclass(frozen=True)
class Stack:
    """Passes whose azimuth nodes line up, in the channels that share their geometry."""

    channels: np.ndarray  # (channel,) positions in Spotlight.polarizations
    pass_ids: np.ndarray  # (pass,)
    samples: np.ndarray  # (channel, frequency, pass, node) complex64
    wavenumber: np.ndarray  # (frequency, pass) rad/m
    antenna: np.ndarray  # (pass, node, 3) m
    range_weights: np.ndarray  # (frequency, pass)
    track_weights: np.ndarray  # (pass, node)
    range_shield: np.ndarray  # (pass, frequency, frequency) fades out the ranges past the box
    track_shield: np.ndarray  # (pass, node, node) likewise in cross-range

    @cached_property
    def weights(self) -> np.ndarray:
        """(frequency, pass, node) float32."""
        return (self.range_weights[..., None] * self.track_weights).astype(np.float32)

    @cached_property
    def sights(self) -> np.ndarray:
        """(pass, node, 3) unit vectors toward the antenna."""
        return unit(self.antenna)

    @property
    def rises(self) -> np.ndarray:
        """(pass,) mean w component of the sights, which is what tells heights apart."""
        return self.sights[..., 2].mean(axis=1)

    @property
    def wavevectors(self) -> np.ndarray:
        """(frequency, pass, node, 3) rad/m."""
        return self.wavenumber[..., None, None] * self.sights

    def shielded(self, samples: np.ndarray) -> np.ndarray:
        """(…, pass, frequency, node) both shields applied to (…, frequency, pass, node) `samples`."""
        return self.range_shield @ samples.swapaxes(-3, -2) @ self.track_shield


@dataclass(frozen=True)
class Spotlight:
    """The samples of one look that bear on one box."""

    center: np.ndarray  # (3,) m, in the data's frame
    view: Aperture
    standoff: float  # mean range to the antenna, m
    inner: np.ndarray  # (2,) half-widths of the box in u and v, m
    reach: np.ndarray  # (2,) half-widths in u and v that the samples hold, m
    polarizations: tuple[str, ...]
    scale: np.ndarray  # (channel,) amplitude on the data's scale of a scatterer with x = 1
    dead_pulses: int
    stacks: tuple[Stack, ...]
    # What autofocus took out, (pass, place) from one end of the look to the other, or a single zero.
    pulse_phase: np.ndarray = field(
        default_factory=lambda: np.zeros((1, 1))
    )  # rad, in the middle of the band
    pulse_shift: np.ndarray = field(default_factory=lambda: np.zeros((1, 1)))  # m in range

    @property
    def pass_ids(self) -> np.ndarray:
        """(pass,) ascending."""
        return np.unique(np.concatenate([stack.pass_ids for stack in self.stacks]))

    def rows_of(self, stack: Stack) -> np.ndarray:
        """(pass,) where the passes of `stack` lie in `pass_ids`."""
        return np.searchsorted(self.pass_ids, stack.pass_ids)

    def true_offsets(self, apparent: np.ndarray) -> np.ndarray:
        """(..., 3) offsets from the centre, in the look's frame, of apparent positions."""
        distance = self.standoff - apparent[..., :1]
        aside = apparent[..., 1:] * distance / self.standoff
        ahead = np.maximum(distance**2 - (aside**2).sum(axis=-1, keepdims=True), 0)  # 0 beside the antenna
        toward = self.standoff - np.sqrt(ahead)
        return np.concatenate([toward, aside], axis=-1)

    def to_world(self, apparent: np.ndarray) -> np.ndarray:
        """(..., 3) positions in the data's frame."""
        return self.center + self.true_offsets(apparent) @ self.view.frame

    def to_apparent(self, world: np.ndarray) -> np.ndarray:
        """The inverse of `to_world`."""
        offsets = (world - self.center) @ self.view.frame.T
        distance = np.linalg.norm(offsets - [self.standoff, 0, 0], axis=-1, keepdims=True)
        return np.concatenate(
            [self.standoff - distance, offsets[..., 1:] * self.standoff / distance], axis=-1
        )

    def with_samples(self, samples: Iterable[np.ndarray]) -> "Spotlight":
        """A copy that holds other samples, one array for each stack."""
        stacks = (replace(stack, samples=new) for stack, new in zip(self.stacks, samples, strict=True))
        return replace(self, stacks=tuple(stacks))

    def rescaled(self, levels: np.ndarray) -> "Spotlight":
        """A copy whose samples are divided by (channel,) `levels`."""
        samples = (
            (stack.samples / levels[stack.channels, None, None, None]).astype(np.complex64)
            for stack in self.stacks
        )
        return replace(self.with_samples(samples), scale=self.scale * levels)


def spotlight(ph: xr.Dataset, grid: Grid, guard: float = GUARD_CELLS) -> Spotlight:
    """Spotlight `ph`, taken as one look, to the box of `grid` and `guard` resolution cells round it."""
    ph = holding(ph, grid)
    return spotlight_tracks(aim(Outline.of(ph), grid, guard), list(tracks(ph)))


def spotlight_tracks(aimed: Aim, loaded: Sequence[Track]) -> Spotlight:
    """The spotlight of the tracks of the look that was `aimed`."""
    center, view = aimed.center, aimed.view
    pieces = [_decimate(track, center, view, *aimed.spans) for track in loaded]
    if not pieces:
        raise InputError(f"every pulse of the look at azimuth {view.azimuth:.0f}° is zero or not a number")
    names = tuple(name for name in POLARIZATIONS if any(piece.polarization == name for piece in pieces))
    counts = np.array([sum(piece.count for piece in pieces if piece.polarization == name) for name in names])
    peaks = np.array([max(abs(p.samples).max() for p in pieces if p.polarization == name) for name in names])
    dead = aimed.pulses - sum(track.measured_pulses for track in loaded)
    stacks = _stacks(pieces, names, counts)
    spot = Spotlight(
        center, view, aimed.standoff, aimed.inner, aimed.reach, names, counts**-0.5, dead, stacks
    )
    return spot.rescaled(peaks)


def antenna_at(nodes: np.ndarray, along: np.ndarray, antenna: np.ndarray) -> np.ndarray:
    """(node, 3) positions on the track through (pulse, 3) `antenna`, whose pulses lie at `along`."""
    order = np.argsort(along)
    return np.column_stack([np.interp(nodes, along[order], axis[order]) for axis in antenna.T])


@dataclass(frozen=True)
class _Piece:
    """One track after decimation."""

    pass_id: int
    polarization: str
    samples: np.ndarray  # (frequency, node)
    antenna: np.ndarray  # (node, 3)
    band: Quadrature
    track: Quadrature

    @property
    def count(self) -> float:
        """The samples that it is worth."""
        return self.band.count * self.track.count

    def lines_up_with(self, other: "_Piece") -> bool:
        nodes = self.track.nodes
        if self.samples.shape != other.samples.shape:
            return False
        return bool(abs(nodes - other.track.nodes).max() <= 0.3 * np.ptp(nodes) / len(nodes))


def _decimate(
    track: Track, center: np.ndarray, view: Aperture, limits: np.ndarray, inner: np.ndarray
) -> _Piece:
    antenna = (track.antenna - center) @ view.frame.T
    distance = np.linalg.norm(antenna, axis=1)
    along = antenna[:, 1] / np.sqrt(distance**2 - (antenna @ view.up) ** 2)
    # Spans of the whole look, so that like passes get the same number of nodes.
    spans = 2 * np.pi / view.resolution[:2] / [1, view.wavenumber * np.hypot(*view.up[1:])]
    spans = np.maximum(spans, 0.98 * np.array([np.ptp(track.wavenumber), np.ptp(along)]))
    counts = [node_count(span, limit) for span, limit in zip(spans, limits, strict=True)]
    band, tight_band = across_gaps(track.wavenumber, track.samples >= 0, limits[0], counts[0], inner[0])
    nodes, tight_nodes = across_gaps(along, track.pulses >= 0, limits[1], counts[1], inner[1])

    def project(signal: np.ndarray, over_band: np.ndarray, over_track: np.ndarray) -> np.ndarray:
        parts = np.ascontiguousarray(signal).view(np.float32)
        centred = np.empty_like(parts)
        _kernels.rereference(parts, track.wavenumber / (2 * np.pi), distance - track.reference_range, centred)
        narrowed = np.ascontiguousarray((over_track @ centred).view(np.complex64).T)
        return (over_band @ narrowed.view(np.float32)).view(np.complex64)

    if track.bright is None:
        samples = project(track.stored, band.basis, nodes.basis)
    else:
        samples = project(track.stored - track.bright, band.basis, nodes.basis)
        samples += project(track.bright, tight_band, tight_nodes)
    samples *= track.weight**0.5
    band = replace(band, weights=band.weights * track.weight**0.5, count=band.count * track.weight)
    node_antenna = antenna_at(nodes.nodes, along, antenna)
    return _Piece(track.pass_id, track.polarization, samples, node_antenna, band, nodes)


def _stacks(pieces: list[_Piece], names: tuple[str, ...], counts: np.ndarray) -> tuple[Stack, ...]:
    groups: list[list[_Piece]] = []
    for piece in pieces:
        fits = (g for g in groups if g[0].polarization == piece.polarization and piece.lines_up_with(g[0]))
        if home := next(fits, None):
            home.append(piece)
        else:
            groups.append([piece])

    merged: dict[bytes, Stack] = {}
    for group in groups:
        channel = names.index(group[0].polarization)
        stack = Stack(
            channels=np.array([channel]),
            pass_ids=np.array([piece.pass_id for piece in group]),
            samples=np.stack([piece.samples for piece in group], axis=1)[None],
            wavenumber=np.column_stack([piece.band.nodes for piece in group]),
            antenna=np.stack([piece.antenna for piece in group]),
            range_weights=np.column_stack([piece.band.weights for piece in group]) / np.sqrt(counts[channel]),
            track_weights=np.stack([piece.track.weights for piece in group]),
            range_shield=np.stack([piece.band.shield for piece in group]),
            track_shield=np.stack([piece.track.shield for piece in group]),
        )
        key = stack.antenna.tobytes() + stack.wavenumber.tobytes() + stack.range_weights.tobytes()
        if twin := merged.get(key):
            samples = np.concatenate([twin.samples, stack.samples])
            stack = replace(twin, channels=np.append(twin.channels, channel), samples=samples)
        merged[key] = stack
    return tuple(merged.values())
