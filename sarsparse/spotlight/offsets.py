"""What each pass of a look is off by: a phase, a range and a cross-range.

A pass with these offsets has its samples multiplied by

    exp(j · phase − j · (k − k₀) · range − j · k · sight_v · cross_range),

where k₀ is the look's mean wavenumber and sight_v the part of the line of sight that lies along the track.
An error in the track gives all three, the last by its slope. An oscillator gives the phase alone.
"""

from dataclasses import dataclass, replace

import numpy as np

from sarsparse._trig import phasor
from sarsparse.spotlight.pass_images import leverage
from sarsparse.spotlight.samples import Spotlight


@dataclass(frozen=True)
class Offsets:
    """Passes are in the order of `Spotlight.pass_ids`."""

    phase: np.ndarray  # (channel, pass) rad
    range: np.ndarray  # (pass,) m by which the scene seems further away
    cross_range: np.ndarray  # (pass,) m by which it seems further back along the track

    @classmethod
    def none(cls, spot: Spotlight) -> "Offsets":
        return cls.of_lags(spot, np.zeros((2, len(spot.pass_ids))))

    @classmethod
    def of_lags(cls, spot: Spotlight, lags: np.ndarray) -> "Offsets":
        """With (2, pass) ranges and cross-ranges, and no phases."""
        return cls(np.zeros((len(spot.polarizations), len(spot.pass_ids))), *lags)

    @classmethod
    def of_gains(cls, spot: Spotlight, band: np.ndarray, track: np.ndarray, places: np.ndarray) -> "Offsets":
        """From ln gains: (pass, place) across the band, and (channel, pass, place) along the track."""
        slopes = np.array([band.imag, track.imag.mean(axis=0)]) @ places / (places @ places)
        lags = -slopes * spot.view.resolution[:2, None] / np.pi
        return cls(track.imag.mean(axis=2) + band.imag.mean(axis=1), *lags)

    def as_gains(self, spot: Spotlight, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of `of_gains`. It takes k₀ for k in the cross-range's term."""
        slopes = -np.pi * np.array([self.range, self.cross_range]) / spot.view.resolution[:2, None]
        in_band, in_track = slopes[..., None] * places
        return 1j * in_band, 1j * (self.phase[..., None] + in_track)

    def __bool__(self) -> bool:
        return bool(self.phase.any() or self.range.any() or self.cross_range.any())

    def __add__(self, other: "Offsets") -> "Offsets":
        return Offsets(
            self.phase + other.phase, self.range + other.range, self.cross_range + other.cross_range
        )

    def turned(self, phase: np.ndarray) -> "Offsets":
        """With (channel,) phases added to every pass."""
        return replace(self, phase=self.phase + phase[:, None])

    def for_scene_raised(self, spot: Spotlight, rise: float) -> "Offsets":
        """The offsets that explain the same samples if the scene is `rise` metres higher."""
        nearer = leverage(spot) * rise
        return replace(self, phase=self.phase - spot.view.wavenumber * nearer, range=self.range + nearer)

    def removed_from(self, spot: Spotlight) -> Spotlight:
        """`spot` as an aligned radar would have seen it."""
        if not self:
            return spot
        samples = []
        for stack in spot.stacks:
            passes = spot.rows_of(stack)
            delay = (stack.wavenumber - spot.view.wavenumber) * self.range[passes]
            drift = stack.wavenumber[..., None] * stack.sights[..., 1] * self.cross_range[passes, None]
            phase = self.phase[np.ix_(stack.channels, passes)][:, None, :, None]
            samples.append(stack.samples * phasor(delay[..., None] + drift) * phasor(-phase))
        return spot.with_samples(samples)
