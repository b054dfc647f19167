"""Gaps in a track: laying it on an even grid, and predicting the samples that the grid lacks.

The edges of a gap spread every bright scatterer across the scene, where its sidelobes pass for scatterers.
Filling the gap with the echoes of the bright ones stops that. The weak ones need no filling.
"""

from dataclasses import replace

import numpy as np
import scipy.fft

from sarsparse.geometry import unit
from sarsparse.phase_history import Track
from sarsparse.spotlight import _kernels

_JITTER = 0.3  # of a step, by which a pulse may miss its place on the grid
_SPARSEST = 4  # places on a grid for each that is held
_BRIGHT = 8.0  # power over the median at which a pixel is taken for a scatterer; noise passes 1 in 256
_MOMENTUM = 0.5  # share of the last change that is made again, which halves the rounds
_PADDING = 1.2  # so that the two ends of an aperture need not join


def on_even_grid(track: Track) -> Track | None:
    """`track` in order along its path and its band, with NaN for the pulses and frequencies that it lacks.

    The answer is None if its pulses are not evenly spaced along a path.
    """
    if min(track.stored.shape) < 2:
        return None
    sights = unit(track.antenna)
    chord = sights[(sights @ sights[0]).argmin()] - sights[0]
    along = sights @ chord
    if (np.diff(along) < 0).any():
        order = np.argsort(along)
        track, sights = track.take(order), sights[order]
    if (np.diff(track.frequency) < 0).any():
        track = track.take(slice(None), np.argsort(track.frequency))
    steps = np.diff(sights, axis=0)
    rows = _places(np.sqrt(np.einsum("pi,pi->p", steps, steps)))
    columns = _places(np.diff(track.frequency))
    if rows is None or columns is None:
        return None
    shape = rows[-1] + 1, columns[-1] + 1
    if shape == track.stored.shape:
        return track

    stored = np.full(shape, np.nan, np.complex64)
    stored[np.ix_(rows, columns)] = track.stored
    pulses, samples = np.full(shape[0], -1), np.full(shape[1], -1)
    pulses[rows], samples[columns] = track.pulses, track.samples
    every_row, every_column = np.arange(shape[0]), np.arange(shape[1])
    antenna = np.column_stack([np.interp(every_row, rows, axis) for axis in track.antenna.T])
    offset = np.interp(every_row, rows, track.reference_range - np.linalg.norm(track.antenna, axis=1))
    return replace(
        track,
        pulses=pulses,
        samples=samples,
        stored=stored,
        frequency=np.interp(every_column, columns, track.frequency),
        frequency_step=np.ptp(track.frequency) / columns[-1],
        antenna=antenna,
        reference_range=np.linalg.norm(antenna, axis=1) + offset,
    )


def _places(steps: np.ndarray) -> np.ndarray | None:
    """Where points that are `steps` apart lie on an even grid, or None if they lie on none."""
    rough = np.partition(steps, len(steps) // 4)[len(steps) // 4]
    if not rough > 0:
        return None
    ratio = steps / steps[abs(steps / rough - 1) < 0.5].mean()
    counts = np.rint(ratio)
    if (abs(ratio - counts) > _JITTER * counts).any() or counts.mean() > _SPARSEST:
        return None
    return np.append(0, counts.astype(int).cumsum())


def smooth_reference(track: Track) -> np.ndarray:
    """(pulse,) the reference ranges without their jitter, m. Against these, an echo's phase runs smoothly."""
    distance = np.sqrt(np.einsum("pi,pi->p", track.antenna, track.antenna))
    offset = track.reference_range - distance
    powers = np.vander(np.linspace(-1, 1, len(offset)), 3)
    return distance + powers @ np.linalg.lstsq(powers, offset)[0]


def shifted(track: Track, shifts: np.ndarray) -> np.ndarray:
    """The signal with each pulse's echoes brought nearer by its `shifts`, m."""
    out = np.empty(track.stored.shape, np.complex64)
    rates = track.wavenumber / (2 * np.pi)
    _kernels.rereference(track.signal.view(np.float32), rates, shifts, out.view(np.float32))
    return out


def filled(track: Track) -> Track:
    """`track` with each NaN replaced by the echo of the scene's bright pixels.

    Each round forms the range-Doppler image, keeps what stands above a threshold, and takes the echo of that
    for the missing samples. The threshold falls from the peak to just above the median, so that a scatterer
    has lost its sidelobes before these could be kept.
    """
    missing = np.isnan(track.stored)
    reference = smooth_reference(track)
    known = np.nan_to_num(shifted(track, reference - track.reference_range))
    scale = abs(known).max()
    known /= scale
    rows, columns = known.shape
    guess = np.zeros([scipy.fft.next_fast_len(int(_PADDING * size)) for size in known.shape], np.complex64)
    rounds, last = int(8 + 40 * missing.mean()), guess.copy()
    for left in range(rounds, 0, -1):
        np.copyto(guess[:rows, :columns], known, where=~missing)
        image = scipy.fft.fft2(guess, overwrite_x=True)
        power = image.real**2 + image.imag**2
        if left == rounds:
            threshold = power.max()
        lowest = _BRIGHT * np.median(power[::3, ::3])
        threshold *= (lowest / threshold) ** (1 / max(left - rounds // 4, 1))
        image *= 1 - threshold / np.maximum(power, threshold)
        bright = scipy.fft.ifft2(image, overwrite_x=True)
        guess, last = bright + _MOMENTUM * (bright - last), bright
    echo = shifted(replace(track, stored=scale * last[:rows, :columns]), track.reference_range - reference)
    return replace(track, stored=np.where(missing, echo, track.stored), bright=echo)
