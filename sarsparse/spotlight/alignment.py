"""Aligning the passes of a look from no prior guess, so that the solver has only to fit what is left.

The images are first brought into register. Phases then come from the bright peaks, each of which
is mostly one scatterer at some height, or else from the ground. Nothing here can tell the part of the
offsets that grows with elevation from the height of the whole scene.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter

from sarsparse._trig import phasor
from sarsparse.spotlight.offsets import Offsets
from sarsparse.spotlight.pass_images import PassImages, leverage
from sarsparse.spotlight.registration import FINE, LAG_ERROR, image_lags
from sarsparse.spotlight.samples import Spotlight
from sarsparse.spotlight.sheet import Sheet

_MOST_PEAKS = 40
_LEAST_BRIGHTNESS = 2.5  # of a peak, over a typical pixel
_SIDELOBES = 0.01  # power of a peak's sidelobes along its row and column, with a margin
_HEIGHTS_A_CELL = 8
_TIE_BREAK = 0.03  # of heights that evenly spaced passes cannot tell apart, for the one nearest the plane
_PURITIES = np.array([8.0, 40.0, 300.0])  # power of a peak's main scatterer over the rest, each as likely
_PHASE_COST = 2.5  # nats: ln of the turn over the 0.2 rad · √(2π) to which a fitted phase is pinned
_DOUBT = 5.0  # ln prior odds that a radar is aligned
_STARTS = 6  # the brightest peaks, each of which is tried as the reference
_STEPS = 4


@dataclass(frozen=True)
class Alignment:
    """Offsets as measured, and what the aligned passes show. Its heights share one unknown shift."""

    offsets: Offsets  # all zero if the passes show no sign of any
    range_error: float  # standard error of their ranges, m
    ranges_differ: bool  # by more than height explains, and than the solver finds by itself
    heights: np.ndarray  # (peak,) z of the bright peaks, m
    is_blind: bool  # neither the peaks nor the ground vouch for the offsets
    channel_phase: float  # of VV over HH, rad, up to half a turn; 0 without those channels
    images: PassImages  # in register, but with their phases as they were

    @property
    def sheet(self) -> Sheet:
        return Sheet.of(self.images).without(self.offsets.phase)


def align(spot: Spotlight, level: float, span: float) -> Alignment:
    """The offsets of the passes of `spot`, which has two or more.

    Args:
        level: z of the plane to image, m, which is best the ground's.
        span: how far above and below it scatterers are sought, m. Zero if the passes hold no height.
    """
    lever, cell = leverage(spot), spot.view.resolution[:2]
    images = PassImages.of(spot, level)
    peaks, lags = _Peaks.of(images, span), image_lags(images)
    ranges_differ = _unexplained_by_height(lags[0], lever, span) > FINE * cell[0]
    lags[1] *= abs(lags[1]).max() > 2 * FINE * cell[1]  # flashes and speckle blur this more than range
    if ranges_differ or lags[1].any():
        moved = PassImages.of(Offsets.of_lags(spot, lags).removed_from(spot), level)
        moved_peaks = _Peaks.of(moved, span)
        # Where height alone can move a scatterer by cells from pass to pass, a match may be by chance.
        if np.ptp(lever) * span < 2 * cell[0] or moved_peaks.evenness > peaks.evenness + _DOUBT:
            images, peaks = moved, moved_peaks
        else:
            ranges_differ, lags = False, 0 * lags

    between = peaks.phases_between_channels()
    peaks = peaks.without(between)
    common = peaks.pass_phases()
    turn = peaks.channel_phase() if spot.polarizations[:2] == ("HH", "VV") else 0.0
    blind = not (peaks if common is None else peaks.without(common)).are_sharp
    if blind and (linked := _from_ground(Sheet.of(images).without(between), peaks)) is not None:
        common, blind = linked, False
    if common is None and not (ranges_differ or lags[1].any() or between.any()):
        return Alignment(Offsets.none(spot), cell[0], False, level + peaks.heights, blind, turn, images)

    common = np.zeros(len(lever)) if common is None else common
    heights, error = peaks.without(common).heights, cell[0] * (LAG_ERROR if lags[0].any() else 1)
    if lags[0].any() and len(heights):
        # The magnitudes were made to match where the scatterers are, which is not on the plane.
        lags[0] += lever * np.average(heights, weights=np.log(peaks.power) ** 2)
    return Alignment(
        Offsets(between + common, *lags), error, ranges_differ, level + heights, blind, turn, images
    )


def _unexplained_by_height(lags: np.ndarray, lever: np.ndarray, span: float) -> float:
    """The greatest of the `lags`, m, less those that scatterers off the plane would show.

    With few passes, any error looks like a height, so only heights up to `span` are allowed for.
    """
    span = np.inf if span and len(lags) > 3 else span
    lever, lags = lever - lever.mean(), lags - lags.mean()
    height = np.clip(lever @ lags / max(lever @ lever, 1e-30), -span, span)
    return float(abs(lags - height * lever).max())


def _from_ground(sheet: Sheet, peaks: "_Peaks") -> np.ndarray | None:
    """(pass,) phases, if they make a far better sheet than any height does and blur no peak."""
    linked = sheet.linked_phases()
    before = sheet.log_evidence(sheet.height + peaks.trials).max()
    after = sheet.without(np.tile(linked, (len(sheet.coherence), 1))).log_evidence(np.array([sheet.height]))
    gain = after.item() - max(before, 0) + min(peaks.without(linked).evidence - peaks.evidence, 0)
    return linked if gain > _DOUBT + _PHASE_COST * len(linked) else None


def _log_ratio(coherence: np.ndarray, passes: int) -> np.ndarray:
    """ln likelihood ratio, for "one scatterer" against "anything", of squared coherences with its echo.

    The density is that of the direction of a complex Gaussian vector, so strength plays no part.
    """
    purity = _PURITIES.reshape(-1, *[1] * coherence.ndim)
    ratios = -np.log1p(purity) - passes * np.log1p(-coherence * purity / (1 + purity))
    return np.logaddexp.reduce(ratios) - np.log(len(_PURITIES))


@dataclass(frozen=True)
class _Peaks:
    """The brightest pixels of the images, brightest first."""

    values: np.ndarray  # (peak, channel, pass), scaled so that a lone scatterer sums coherently to 1
    power: np.ndarray  # (peak,) brightness
    trials: np.ndarray  # (height,) m above the plane
    steering: np.ndarray  # (pass, height) undoes the phases of a scatterer there

    @classmethod
    def of(cls, images: PassImages, span: float) -> "_Peaks":
        bright, view = images.brightness, images.spot.view
        sidelobes = _SIDELOBES * np.maximum(bright.max(axis=0), bright.max(axis=1, keepdims=True))
        is_peak = (bright == maximum_filter(bright, 3)) & (bright > np.maximum(sidelobes, _LEAST_BRIGHTNESS))
        chosen = np.flatnonzero(is_peak)
        chosen = chosen[np.argsort(-bright.flat[chosen])[:_MOST_PEAKS]]
        values = images.values.reshape(*images.response.shape, -1)[..., chosen].transpose(2, 0, 1)
        shares = images.response / np.linalg.norm(images.response, axis=1, keepdims=True)
        values = values * shares / np.linalg.norm(values, axis=(1, 2), keepdims=True)
        trials = np.zeros(1)
        if span:
            count = int(np.ceil(_HEIGHTS_A_CELL * span / view.height_resolution))
            trials = np.linspace(-span, span, 2 * count + 1)
        steering = phasor(-view.wavenumber * np.outer(leverage(images.spot), trials))
        return cls(values.astype(np.complex64), bright.flat[chosen], trials, steering)

    def without(self, phase: np.ndarray) -> "_Peaks":
        """The same with (pass,) or (channel, pass) phases taken out."""
        if not phase.any():
            return self
        return _Peaks(self.values * phasor(-phase), self.power, self.trials, self.steering)

    @property
    def passes(self) -> int:
        return self.values.shape[2]

    @cached_property
    def _focus(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each peak: its best trial height, and its (channel,) amplitudes and squared coherence there."""
        sums = (self.values.reshape(-1, self.passes) @ self.steering).reshape(
            *self.values.shape[:2], len(self.trials)
        )
        profiles = (sums.real**2 + sums.imag**2).sum(axis=1)
        nearness = 1 - _TIE_BREAK * np.linspace(-1, 1, len(self.trials), dtype=np.float32) ** 2
        best, each = (profiles * nearness).argmax(axis=1), np.arange(len(sums))
        return best, sums[each, :, best], np.minimum(profiles[each, best], 1)

    @property
    def heights(self) -> np.ndarray:
        """(peak,) m above the plane."""
        return self.trials[self._focus[0]]

    @cached_property
    def _log_odds(self) -> np.ndarray:
        """(peak,) that each is one scatterer, whose height is one of many."""
        return _log_ratio(self._focus[2], self.passes) - np.log(1 + len(self.trials) / _HEIGHTS_A_CELL)

    @property
    def evidence(self) -> float:
        """ln likelihood ratio of the peaks, if half of all peaks are one scatterer, against no structure."""
        return _half_true(self._log_odds)

    @property
    def evenness(self) -> float:
        """Like `evidence`, but with every phase as it suits each peak: it asks only for equal magnitudes."""
        coherence = (abs(self.values).sum(axis=2) ** 2).sum(axis=1)
        return _half_true(
            _log_ratio(np.minimum(coherence, 1), self.passes) - _PHASE_COST * (self.passes - 1) / 2
        )

    @property
    def are_sharp(self) -> bool:
        """Whether the peaks vouch for the phases as they are."""
        return self.evidence > _DOUBT + _PHASE_COST * self.passes

    def channel_phase(self) -> float:
        """Of the second channel over the first. Doubling it lines odd bounces up with even ones."""
        return float(np.angle((np.vecdot(self.values[:, 0], self.values[:, 1]) ** 2).sum()) / 2)

    def phases_between_channels(self) -> np.ndarray:
        """(channel, pass) phases by which each channel's passes differ from the first's, where that is clear.

        Channels see a scatterer at one height, so their ratio needs none. Its mean over the passes is kept.
        """
        phases = np.zeros(self.values.shape[1:])
        for channel in range(1, len(phases)):
            ratios = self.values[:, channel] * self.values[:, 0].conj()
            ratios /= np.linalg.norm(ratios, axis=1, keepdims=True) * np.sqrt(self.passes) + 1e-30
            main = np.linalg.eigh(ratios.T @ ratios.conj())[1][:, -1]
            found = np.angle(main * main.sum().conj())
            before, after = (
                _half_true(_log_ratio(np.minimum(abs(ratios @ phasor(-phase)) ** 2, 1), self.passes))
                for phase in (0 * found, found)
            )
            if after - max(before, 0) > _DOUBT + _PHASE_COST * self.passes:
                phases[channel] = found
        return phases

    def pass_phases(self) -> np.ndarray | None:
        """(pass,) phases under which the peaks are sharpest in height; None if they are no clear gain."""
        if self.passes < 3 or not len(self.values):
            return None
        hurdle = self.evidence + _DOUBT + _PHASE_COST * (self.passes - 2)
        tried = [self._climbed(np.zeros(self.passes))]
        if self.are_sharp and tried[0][0] < hurdle:
            return None
        for peak in self.values[:_STARTS]:
            main = np.linalg.eigh(peak.T @ peak.conj())[1][:, -1]
            tried.append(self._climbed(np.angle(main)))
        evidence, phase = max(tried, key=lambda option: option[0])
        if evidence <= hurdle:
            return None
        # With the brightest peak on the plane, the others are well within the heights that are tried.
        return phase - np.angle(self.steering[:, self.without(phase)._focus[0][0]])

    def _climbed(self, phase: np.ndarray) -> tuple[float, np.ndarray]:
        """The evidence and the phases after fitting heights and phases by turns, starting from `phase`."""
        for _ in range(_STEPS):
            turned = self.without(phase)
            best, amplitude, coherence = turned._focus
            weight = np.exp(-np.logaddexp(0, -turned._log_odds)) / (1 - coherence + 1 / _PURITIES[1])
            leftover = np.einsum("icp,ic->ip", self.values, amplitude.conj()) * self.steering[:, best].T
            phase = np.angle(weight @ leftover)
        return self.without(phase).evidence, phase


def _half_true(log_ratios: np.ndarray) -> float:
    """The summed ln likelihood ratio of claims that each hold with probability one half."""
    return float((np.logaddexp(0, log_ratios) - np.log(2)).sum())
