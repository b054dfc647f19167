"""The brightest points of a scene, and the echo of each from pulse to pulse. Tracks are on an even grid."""

import numpy as np
import scipy.fft

from sarsparse._trig import phasor
from sarsparse.geometry import unit
from sarsparse.imaging.repair import _kernels
from sarsparse.imaging.repair.gaps import shifted, smooth_reference
from sarsparse.phase_history import Track

_CLEAR = 20.0  # power over the median of the image; noise passes once in a million pixels
_DEEPEST = 1e-4  # of the brightest; anything weaker may be its sidelobe
_LONGEST = 256  # pulses; over more, the edges of the scene migrate through many cells
_NEIGHBOURS = np.indices((3, 3)).reshape(2, -1, 1) - 1


def band_taper(count: int) -> np.ndarray:
    """Hamming's window, as float32."""
    return np.hamming(count).astype(np.float32)


def locate(track: Track, share: float, most: int) -> np.ndarray:
    """(point, 3) at `most` peaks on z = 0, each at a range of its own, brightest first.

    Only the middle `share` of the pulses is imaged. Over a short aperture, phase errors and migration
    through range blur the scene but little.
    """
    count = len(track.pulses)
    size = scipy.fft.prev_fast_len(min(max(int(share * count), 16), _LONGEST))
    middle = slice((count - size) // 2, (count + size) // 2)
    part = track.take(middle)
    reference = smooth_reference(part)
    signal = shifted(part, reference - part.reference_range)
    signal *= band_taper(signal.shape[1])
    signal *= band_taper(size)[:, None]
    image = abs(scipy.fft.ifft2(signal, (size, scipy.fft.next_fast_len(signal.shape[1])), overwrite_x=True))

    peaks = np.array([image.argmax(axis=0), np.arange(image.shape[1])])  # one at each range
    shape = np.array(image.shape)[:, None]
    around = image[*((peaks[:, None] + _NEIGHBOURS) % shape[..., None])]
    least = max(_CLEAR**0.5 * np.median(image[::2, ::4]), _DEEPEST**0.5 * around.max())
    tops = np.flatnonzero((around.argmax(axis=0) == 4) & (around[4] > least))
    tops = tops[np.argsort(-around[4, tops])[:most]]
    logs = np.log(np.maximum(around[:, tops] / around[4, tops], 1e-6))
    before, after = logs[[1, 3]], logs[[7, 5]]
    places = peaks[:, tops] + (before - after) / (2 * np.minimum(before + after, -1e-6))  # a parabola's top

    wavenumber = part.wavenumber
    per_pulse, per_sample = 2 * np.pi * ((places / shape + 0.5) % 1 - 0.5)
    walk = per_pulse / wavenumber.mean() * (size - 1)
    window = 2 * np.pi / (wavenumber[1] - wavenumber[0])
    nearest = max(track.swath_middle - window / 2, -reference.min())  # from the reference range
    beyond = nearest + (per_sample / (2 * np.pi) * window - nearest) % window
    ranges = reference[[0, -1]] + beyond[:, None]
    return _on_ground(part.antenna[[0, -1]], ranges + np.outer(walk, [-0.5, 0.5]))


def _on_ground(antenna: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """The (point, 3) places on z = 0 at (point, 2) `ranges` from two antenna positions, if any."""
    places = np.zeros((len(ranges), 3))
    inverse = np.linalg.pinv(unit(antenna)[:, :2])
    for _ in range(8):
        error = np.linalg.norm(antenna - places[:, None], axis=2) - ranges
        places[:, :2] += error @ inverse.T
    return places[abs(error).max(axis=1, initial=0) < 1e-3 * np.linalg.norm(antenna[1] - antenna[0])]


def histories(track: Track, points: np.ndarray) -> np.ndarray:
    """(point, pulse) what backprojection would sum at each point. It is constant for a point in focus."""
    squares = np.einsum("pi,pi->p", track.antenna, track.antenna)[:, None] + (points**2).sum(axis=1)
    turns = (np.sqrt(squares - 2 * track.antenna @ points.T) - track.reference_range[:, None]) / (2 * np.pi)
    wavenumber = track.wavenumber
    steps = (turns * (np.ptp(wavenumber) / (len(wavenumber) - 1))).astype(np.float32)
    sums = np.empty(turns.shape, np.complex64)
    _kernels.histories(track.signal.view(np.float32), band_taper(len(wavenumber)), steps, sums)
    turns *= wavenumber[0]
    return (sums * phasor(2 * np.pi * (turns - np.rint(turns)))).T
