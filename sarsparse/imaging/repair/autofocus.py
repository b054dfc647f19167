"""Autofocus: which passes of a look are blurred, and by what errors of phase and range."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.fft

from sarsparse._trig import phasor
from sarsparse.geometry import unit
from sarsparse.imaging.repair import phase_error
from sarsparse.imaging.repair.bright_points import histories, locate
from sarsparse.imaging.repair.gaps import shifted
from sarsparse.imaging.repair.phase_error import FINE, detrended, peaks, resampled
from sarsparse.imaging.repair.proof import GAIN, Trial, holds_out
from sarsparse.phase_history import Track

_FEWEST = 32  # pulses and samples that a track needs
_POINTS = 32  # that an estimate rests on, in each channel
_STEPS = 320  # along the track, at which it is made; a point may be blurred over as many cells
_DRIFT = 32  # cells in cross-range by which two passes may disagree


@dataclass(frozen=True)
class PulseErrors:
    """What blurred one pass: at wavenumber k, each pulse was multiplied by exp(j · phase − j k · shift).

    An oscillator's drift gives a phase alone, and a wandering path a shift in range alone.
    """

    antenna: np.ndarray  # (pulse, 3) m, in order along the path
    phase: np.ndarray  # (pulse,) rad, in the middle of the band, from either cause
    metres_per_radian: float = 0.0  # −1/k in the middle of the band if it comes from a shift

    def at(self, antenna: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Phase (rad) and shift (m) at positions on the same path."""
        chord = self.antenna[-1] - self.antenna[0]
        phase = np.interp(antenna @ chord, self.antenna @ chord, self.phase)
        return phase * (self.metres_per_radian == 0), phase * self.metres_per_radian

    def removed(self, track: Track) -> Track:
        """`track` without these errors."""
        phase, shift = self.at(track.antenna)
        return replace(track, stored=shifted(track, shift) * phasor(-phase)[:, None])


def errors_by_pass(tracks: list[Track], heights: tuple[float, float]) -> dict[int, PulseErrors]:
    """The errors of those passes of a look that are out of focus.

    Args:
        tracks: on even grids, with zeros in their gaps.
        heights: the least and greatest z at which scatterers are expected, m.
    """
    passes = _channels_by_pass(tracks)
    trials: dict[int, Trial] = {}
    for number in _doubted(passes):
        if trial := _trial(passes[number], heights):
            if not trials and np.median(trial.gains()) < GAIN:
                return {}  # even the worst pass is in focus
            trials[number] = trial
    if not trials or not _accepted(trials, len(passes)):
        return {}
    # With one pass at fault, the quick test is not to be trusted with the others.
    trials |= {n: trial for n in passes.keys() - trials if (trial := _trial(passes[n], heights))}
    phases = _accepted(trials, len(passes))
    errors = {number: _as_errors(passes[number][0], phase) for number, phase in phases.items()}
    errors = _of_likelier_kind(errors, passes)
    errors = {number: _polished(error, passes[number]) for number, error in errors.items()}
    return _registered(errors, passes) if errors and len(passes) > 1 else errors


def _channels_by_pass(tracks: list[Track]) -> dict[int, list[Track]]:
    """For each pass, its best track and another that spans the same pulses, if there is one."""
    passes: dict[int, list[Track]] = {}
    for track in sorted(tracks, key=lambda track: (track.polarization in ("HV", "VH"), -len(track.pulses))):
        if min(track.stored.shape) >= _FEWEST:
            channels = passes.setdefault(track.pass_id, [track])
            first = channels[0]
            twin = first.polarization != track.polarization and first.antenna.shape == track.antenna.shape
            if twin and len(channels) == 1:
                channels.append(track)
    return passes


def _doubted(passes: dict[int, list[Track]]) -> list[int]:
    """The passes that a quick test, on a few points and a part of the pulses, does not find in focus.

    The least sharp comes first.
    """
    quietest = sorted((channels[0] for channels in passes.values()), key=lambda track: -track.weight)
    points = next(filter(len, (locate(track, 1 / 4, 8) for track in quietest[:2])), None)
    if points is None:
        return []
    sharpness = {}
    for number, (track, *_) in passes.items():
        rows = histories(track.take(slice(None, None, len(track.pulses) // 96 or 1)), points)
        sharpness[number] = phase_error.shared_sharpness(rows / abs(rows).max())
    return sorted((number for number in passes if sharpness[number] < 1 / GAIN), key=sharpness.__getitem__)


def _as_errors(track: Track, phase: np.ndarray) -> PulseErrors:
    return PulseErrors(track.antenna, resampled(phase, len(track.pulses)))


def _bright_rows(channels: list[Track], sharp: list[Track] | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The (row, step) histories of the brightest points, of unit mean power, and the (row, 3) points.

    They are sought in `sharp`, the same channels in focus, if that is given.
    """
    points = [locate(track, 1 if sharp else 1 / 4, _POINTS) for track in sharp or channels]
    rows = np.vstack(list(map(histories, channels, points)))
    if rows.shape[1] > _STEPS:
        rows = scipy.fft.idct(scipy.fft.dct(rows)[:, :_STEPS])
    rows /= abs(rows).max(axis=1, keepdims=True)
    return rows / np.sqrt((abs(rows) ** 2).mean(axis=1, keepdims=True)), np.vstack(points)


def _trial(channels: list[Track], heights: tuple[float, float]) -> Trial | None:
    """The phase that best sharpens a pass, or None if it has no bright point."""
    rows, points = _bright_rows(channels)
    if not len(rows):
        return None
    phase = phase_error.estimate(rows)
    if np.median(peaks(rows * phasor(-phase))[0] / peaks(rows)[0]) > GAIN:
        if not holds_out(rows):
            return Trial(rows, np.zeros(len(rows)), 0 * phase, 0 * phase)
        errors = _as_errors(channels[0], phase)  # more points may show now
        rows, points = _bright_rows(channels, [errors.removed(track) for track in channels])
        if not len(rows):
            return None
        phase = phase_error.refined(rows, phase)
    waves = channels[0].wavenumber.mean() * unit(channels[0].antenna)
    # A curved path defocuses a raised point by what no shift on the ground can mimic.
    unmatched = waves[:, 2] - waves[:, :2] @ np.linalg.lstsq(waves[:, :2], waves[:, 2])[0]
    per_metre = detrended(resampled(unmatched, len(phase)))
    height = np.clip(phase @ per_metre / max(per_metre @ per_metre, 1e-12), *heights)
    return Trial(rows, points @ (waves[-1] - waves[0]) / (2 * np.pi), phase, height * per_metre)


def _accepted(trials: dict[int, Trial], passes: int) -> dict[int, np.ndarray]:
    """The phase errors to remove, given the `trials` of those of the `passes` that were in doubt."""
    tables = [resampled(trial.phase, _STEPS) for trial in trials.values()]
    shared = np.median([*tables, *np.zeros((passes - len(tables), _STEPS))], axis=0)
    of_scene = {number: resampled(shared, len(trial.phase)) for number, trial in trials.items()}
    unlike = {
        number
        for number, trial in trials.items()
        if trial.is_unlike(
            [of_scene[number], *(other.phase for other in trials.values() if other is not trial)]
        )
    }
    # One chirp that is the same in several passes is a curved panel, however well it focuses.
    proved = {number for number, trial in trials.items() if trial.is_proved(fewest=min(passes, 2))}
    if 2 * len(unlike | proved) >= passes:  # the radar is at fault, and what the passes share is no guide
        return {number: trial.phase for number, trial in trials.items() if np.median(trial.gains()) > GAIN}
    # Otherwise most passes are sound, and a faulty one is less sharp than they are.
    sharpness = {number: np.median(peaks(trial.rows)[2]) for number, trial in trials.items()}
    usual = np.median([*sharpness.values(), *np.ones(passes - len(trials))])
    return {
        number: trials[number].phase - of_scene[number] * (number not in proved)
        for number in sorted(unlike)
        if GAIN * sharpness[number] < usual
    }


def _of_likelier_kind(
    errors: dict[int, PulseErrors], passes: dict[int, list[Track]]
) -> dict[int, PulseErrors]:
    """`errors` as phases alone or as ranges, whose phase grows from one half of the band to the other."""
    growth = expected = 0.0
    for number, error in errors.items():
        sharp = [error.removed(track) for track in passes[number]]
        middle = min(len(track.samples) for track in sharp) // 2
        lower, upper = (
            _remainder([track.take(slice(None), half) for track in sharp], sharp)
            for half in (slice(middle), slice(middle, None))
        )
        band = sharp[0].wavenumber
        of_range = error.phase * (band[middle:].mean() - band[:middle].mean()) / band.mean()
        growth += (upper - lower) @ of_range
        expected += of_range @ of_range
    if growth < expected / 2:
        return errors
    return {
        n: replace(error, metres_per_radian=-1 / passes[n][0].wavenumber.mean())
        for n, error in errors.items()
    }


def _remainder(channels: list[Track], sharp: list[Track]) -> np.ndarray:
    """(pulse,) the small phase error that is left in `channels`, at the bright points of `sharp`."""
    rows, _ = _bright_rows(channels, sharp)
    rest = phase_error.refined(rows, np.zeros(rows.shape[1])) if len(rows) else np.zeros(2)
    return resampled(rest, len(channels[0].pulses))


def _polished(errors: PulseErrors, channels: list[Track]) -> PulseErrors:
    """`errors` and what is left without them, which shows better now that the points keep to their ranges."""
    sharp = [errors.removed(track) for track in channels]
    return replace(errors, phase=errors.phase + _remainder(sharp, sharp))


def _registered(errors: dict[int, PulseErrors], passes: dict[int, list[Track]]) -> dict[int, PulseErrors]:
    """`errors` with the slopes that bring the passes to one place in cross-range.

    Focus cannot tell a slope, which moves a pass's image. The passes that were in focus stay where they are;
    if there are none, the mean of all stays.
    """
    focused = {number: channels[0] for number, channels in passes.items()}
    focused |= {number: error.removed(focused[number]) for number, error in errors.items()}
    anchor = max(focused, key=lambda number: (number not in errors, focused[number].weight))
    points, sights = locate(focused[anchor], 1, _POINTS), unit(focused[anchor].antenna)
    if not len(points):
        return errors
    chord = sights[-1] - sights[0]
    cells = np.arange(-2 * _DRIFT * FINE, 2 * _DRIFT * FINE) / FINE
    times, pictures = {}, {}
    for number in {anchor, *errors}:
        times[number] = (unit(focused[number].antenna) - sights.mean(axis=0)) @ chord / (chord @ chord)
        rows = histories(focused[number], points)
        lines = rows / abs(rows).max() @ phasor(-2 * np.pi * np.outer(times[number], cells))
        power = abs(lines) ** 2 * (abs(cells) < rows.shape[1] / 2)
        pictures[number] = scipy.fft.rfft(power / power.sum(axis=1, keepdims=True))
    lags = scipy.fft.fftfreq(16 * len(cells), FINE / len(cells))
    slopes = {}
    for number in errors:
        match = scipy.fft.irfft(np.vecdot(pictures[anchor].T, pictures[number].T), len(lags))
        slopes[number] = 2 * np.pi * lags[match.argmax()]
    common = np.mean(list(slopes.values())) if anchor in errors else 0.0
    return {
        number: replace(error, phase=error.phase + (slopes[number] - common) * times[number])
        for number, error in errors.items()
    }
