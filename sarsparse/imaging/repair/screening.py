"""Finding what interference has spoiled: single samples, frequencies, pulses and whole passes.

Power alone cannot tell, since a flash makes pulses loud and two scatterers beat across the band. But a
scene's echo is gathered in range, and interference is spread over all ranges. So a pulse is judged by its
*floor*, the median of its range profile, and a frequency by what its neighbours cannot predict of it.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.fft
from scipy.ndimage import median_filter

from sarsparse.imaging.repair import _kernels
from sarsparse.phase_history import Track

_LOUD = 3.0  # noise power over the usual. From here on, a weight of 0 loses less than a weight of 1.
_SPIKE = 25.0  # power over the usual that Gaussian noise reaches once in 10¹¹ samples
_ALONE = 50.0  # power over that of the pulses either side, which no flash inside the scene reaches
_FAINT = 0.01  # of a track's mean power. A floor below it may be the scene's own sidelobes.
_PROBES = 24  # pulses, spread over a track, on which its floor and its frequencies are judged
_ORDER = 8  # of the predictor across the band
_FEWEST = 4 * _ORDER  # pulses or samples; in fewer, nothing can be called unusual


@dataclass(frozen=True)
class Screened:
    """A track without its spoiled pulses and frequencies."""

    track: Track  # single samples that are spoiled are NaN
    floor: float  # power of its noise and clutter in a sample; NaN if it is too small to tell
    loud_pulses: int = 0
    frequencies: int = 0  # that were jammed or missing
    samples: int = 0  # that are NaN in `track`
    offset: bool = False  # whether a constant was taken from every sample


def screen(track: Track) -> Screened | None:
    """What can be used of `track`, which may hold NaN. None if that is nothing."""
    signal, lost = track.stored, None
    probes = np.linspace(0, len(signal) - 1, min(_PROBES, len(signal))).astype(int)
    sizes = abs(signal[probes, :: signal.shape[1] // 16 + 1])
    sizes = sizes[(sizes > 0) & (sizes < np.inf)]
    scale = np.float32(1 / _middle(sizes) if len(sizes) else 1)  # so that no square leaves float32
    by_pulse, by_sample, total = _margins(signal, scale)
    judged = min(signal.shape) >= _FEWEST
    if not np.isfinite(by_pulse).all() or (judged and _may_hold_spikes(by_pulse, by_sample)):
        lost = _lost_samples(signal, scale)
        signal = np.where(lost, 0, signal)
        by_pulse, by_sample, total = _margins(signal, scale)

    if judged and lost is None and (offset := _dc_offset(track, signal[probes] * scale, total) / scale):
        found = screen(replace(track, stored=signal - np.complex64(offset)))
        return found and replace(found, offset=True)

    bad_samples, loud, floor = by_sample == 0, np.zeros(len(signal), bool), np.nan
    if lost is not None:
        bad_samples |= lost.mean(axis=0) > 0.5
    if judged and not bad_samples.all():
        bad_samples |= _jammed(signal[probes] * scale, total)
        if bad_samples.any():
            signal = np.where(bad_samples, 0, signal)
            by_pulse, _, _ = _margins(signal, scale)
        floor = _middle(_floors(signal[probes] * scale))
        loud = _loud(signal, scale, by_pulse / signal.shape[1], floor)
        floor = (floor + _FAINT * _middle(by_pulse) / signal.shape[1]) / float(scale) ** 2
    if lost is None and not bad_samples.any() and not loud.any():
        return Screened(track, floor)

    lost = np.zeros(signal.shape, bool) if lost is None else lost
    lost[:, bad_samples] = False
    kept = ~loud & (2 * lost.sum(axis=1) < np.count_nonzero(~bad_samples))
    if not kept.any():
        return None
    track = replace(track, stored=np.where(lost, np.nan, signal)).take(kept, ~bad_samples)
    return Screened(track, floor, int(loud.sum()), int(bad_samples.sum()), int(lost[kept].sum()))


def pass_weights(screened: list[Screened]) -> np.ndarray:
    """(track,) the noise power of the quiet tracks of the same channel over each one's own, or 1 if like."""
    floors = np.array([item.floor for item in screened])
    channels = np.array([item.track.polarization for item in screened])
    weights = np.ones(len(screened))
    for name in set(channels):
        own = (channels == name) & (floors > 0)
        noisy = own & (floors > _LOUD * floors[own].min(initial=np.inf))
        if noisy.any():
            weights[noisy] = floors[own & ~noisy].mean() / floors[noisy]
    return weights


def _middle(values: np.ndarray, share: float = 0.5) -> float:
    """The value that `share` of `values` lie below. Far quicker than `np.quantile` on small arrays."""
    rank = int(share * len(values))
    return float(np.partition(values, rank)[rank])


def _margins(signal: np.ndarray, scale: np.float32) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Power of each pulse and of each frequency, and the sum of the pulses."""
    by_pulse, by_sample, total = _kernels.margins(np.ascontiguousarray(signal).view(np.float32), scale)
    return by_pulse, by_sample, total.view(np.complex64)


def _may_hold_spikes(by_pulse: np.ndarray, by_sample: np.ndarray) -> bool:
    """Whether the power jumps from one frequency to the next, as it does where spikes fall."""
    chance = 4 * np.sqrt(2 / len(by_pulse))
    return bool((abs(np.diff(np.log(by_sample + 1e-30))) > 1.5 * chance).any())


def _lost_samples(signal: np.ndarray, scale: np.float32) -> np.ndarray:
    """(pulse, sample) whether it is not a number, or far louder than both its pulse and its frequency."""
    with np.errstate(over="ignore", invalid="ignore"):
        power = abs(signal * scale) ** 2
    lost = ~(power < np.finfo(np.float32).max / (_SPIKE * power.size))
    power[lost] = 0
    if min(signal.shape) >= _FEWEST:
        by_pulse, by_sample = (np.quantile(power, 0.9, axis=axis, keepdims=True) for axis in (1, 0))
        usual = np.maximum(by_pulse, by_sample) / np.log(10)
        lost |= (power > _SPIKE * usual) & (usual > 0)
    return lost


def _dc_offset(track: Track, rows: np.ndarray, total: np.ndarray) -> complex:
    """The constant in all samples, from some of the pulses and the sum of all, or 0 if it may be an echo.

    A point at the scene centre gives a constant too, unless the reference range jitters from pulse to pulse.
    """
    mean = complex(total.mean()) / len(track.pulses)
    chance = rows.mean(axis=1).var() / len(track.pulses) + 1e-8  # the scaled samples are about 1
    if abs(mean) ** 2 < _SPIKE * chance or abs(total).max() > abs(total.sum()) / 2:  # or it is a tone's
        return 0
    offsets = track.reference_range - np.linalg.norm(track.antenna, axis=1)
    jitter = np.exp(1j * track.wavenumber.mean() * np.diff(offsets, 2))
    return mean if abs(jitter.mean()) < 0.3 else 0


def _jammed(rows: np.ndarray, total: np.ndarray) -> np.ndarray:
    """(sample,) whether it holds interference, from some of the pulses and from the sum of them all.

    The sum shows a steady tone that is too weak to see in one pulse, and would still focus to a streak.
    """
    jammed = np.zeros(len(total), bool)
    for values, limit in ((rows, _LOUD), (total[None], _SPIKE)):
        norms = np.sqrt(np.vecdot(values, values).real)
        values = (values / np.maximum(norms, 1e-15)[:, None]).T
        errors = _kernels.prediction_errors(values.real.copy(), values.imag.copy(), _ORDER)
        jammed |= errors > limit * (_middle(errors, 2 / 3) + _FAINT * values.shape[1] / len(values))
    return jammed


def _floors(rows: np.ndarray) -> np.ndarray:
    """(row,) the power in a sample of white noise whose range profile has the same median."""
    taper = np.hanning(rows.shape[1] + 2)[1:-1].astype(np.float32)
    profiles = abs(scipy.fft.fft(rows * taper, scipy.fft.next_fast_len(len(taper))))
    middle = profiles.shape[1] // 2
    return np.partition(profiles, middle)[:, middle] ** 2 / (np.log(2) * (taper @ taper))


def _loud(signal: np.ndarray, scale: np.float32, power: np.ndarray, floor: float) -> np.ndarray:
    """(pulse,) whether it is drowned or amplified, given the mean `power` of each and the usual `floor`."""
    usual = _middle(power, 2 / 3)
    suspects = np.flatnonzero(power > usual + max(floor, usual / 4))
    loud = np.zeros(len(signal), bool)
    if len(suspects):
        own = _floors(signal[suspects] * scale)
        spread = _LOUD * own / power[suspects] > floor / usual  # a flash is more gathered than the scene
        alone = (power > _ALONE * median_filter(power, 5, mode="mirror"))[suspects]
        loud[suspects] = alone | (spread & (own > _LOUD * (floor + _FAINT * usual)))
    return loud
