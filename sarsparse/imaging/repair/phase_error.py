"""The phase error that rows of pulse histories share, and how sharp the rows are.

A row is a sum of tones, one for each scatterer at its range. Its spectrum is a line of the image in
cross-range, with one cell to a cycle. Phase gradient autofocus makes a first estimate of the error, and
maximum likelihood for a scene of few bright cells refines it.
"""

import numpy as np
import scipy.fft
from numpy.polynomial.legendre import legvander

from sarsparse._trig import phasor

FINE = 4  # points to a cell, where peaks are measured
_NEAR = 8  # cells either side of a peak, over which its sharpness is measured
_BACKGROUND = 3.0  # times a row's mean power; cells below it are no guide to focus
_GAP = 0.1  # of the median power, below which a step holds no pulse
_RUN_UP = 8  # steps either side of a gap, through which a cubic is laid
_OVERSHOOT = 1.6  # of each refining step, which falls short


def power_spectra(rows: np.ndarray, fine: int = FINE) -> np.ndarray:
    """(..., fine · step) of (..., step) rows."""
    spectra = scipy.fft.fft(rows, fine * rows.shape[-1])
    return spectra.real**2 + spectra.imag**2


def peaks(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(row,) the power of its highest peak, its place in cells, and its share of the energy round it."""
    power = power_spectra(rows)
    tops, reach = power.argmax(axis=1), _NEAR * FINE
    near = np.take_along_axis(power, (tops[:, None] + np.arange(-reach, reach + 1)) % power.shape[1], axis=1)
    cells = scipy.fft.fftfreq(power.shape[1], 1 / rows.shape[1])[tops]
    return near[:, reach], cells, FINE * near[:, reach] / near.sum(axis=1)


def shared_sharpness(rows: np.ndarray) -> float:
    """The sharpness of the rows' peaks, laid on each other in phase: 1 in focus, and about exp(−variance).

    A peak's neighbours average out, and a blur that all the peaks share does not. Further out, where noise
    would outweigh it, only the products of unlike rows count.
    """
    spectra = scipy.fft.fft(rows, FINE * rows.shape[1])
    tops, reach = abs(spectra).argmax(axis=1), rows.shape[1] // 2 * FINE
    offsets = np.arange(-reach, reach)
    centred = np.take_along_axis(spectra, (tops[:, None] + offsets) % spectra.shape[1], axis=1)
    centred *= centred[:, reach, None].conj() / (abs(centred) ** 2).sum(axis=1, keepdims=True)
    energy, far = abs(centred.sum(axis=0)) ** 2, abs(offsets) > _NEAR * FINE
    echoes = energy[far].sum() - (abs(centred[:, far]) ** 2).sum()
    return float(FINE * energy[reach] / (energy[~far].sum() + max(echoes, 0)))


def detrended(phase: np.ndarray) -> np.ndarray:
    """Without its mean and slope, which only turn and move the scene."""
    time = np.arange(len(phase)) - (len(phase) - 1) / 2
    return phase - phase.mean() - time * (time @ phase) / (time @ time)


def resampled(phase: np.ndarray, count: int) -> np.ndarray:
    """`phase` at the middles of `count` equal parts of the track."""
    own = (np.arange(-1, len(phase) + 1) + 0.5) / len(phase)
    extended = np.concatenate([[2 * phase[0] - phase[1]], phase, [2 * phase[-1] - phase[-2]]])
    return np.interp((np.arange(count) + 0.5) / count, own, extended)


def estimate(rows: np.ndarray) -> np.ndarray:
    """(step,) the smooth phase that (row, step) `rows` share. Each should have a mean power of one."""
    starts = np.zeros(rows.shape[1]), _phase_gradient(rows)
    return refined(rows, min(starts, key=lambda phase: _spread(rows * phasor(-phase))))


def refined(rows: np.ndarray, phase: np.ndarray) -> np.ndarray:
    """Lower the spread from `phase` on, by turns: keep the bright cells, and turn each step to match."""
    count = len(phase)
    for _ in range(20):
        turned = rows * phasor(-phase)
        spectra = scipy.fft.fft(turned, 2 * count)
        power = spectra.real**2 + spectra.imag**2
        echo = scipy.fft.ifft(spectra * (power / (power + _BACKGROUND * count)))[:, :count]
        step = detrended(np.angle(np.vecdot(echo.T, turned.T)))
        phase = phase + _OVERSHOOT * step
        if step @ step < count * 0.01**2:
            break
    power = (abs(rows) ** 2).mean(axis=0)
    return _smoothed(_bridged(np.unwrap(phase), power > _GAP * np.median(power)))


def _bridged(phase: np.ndarray, held: np.ndarray) -> np.ndarray:
    """`phase` carried smoothly across the steps that are not `held`, where it has lost count of its turns."""
    phase, steps = phase.copy(), np.flatnonzero(held)
    for last in np.flatnonzero(np.diff(steps) > 1):
        start, stop = steps[last] + 1, steps[last + 1]
        near = steps[max(last + 1 - _RUN_UP, 0) : last + 1 + _RUN_UP]
        cubic_and_jump = np.column_stack([np.vander(near - start, 4), near >= stop])
        jump = np.linalg.lstsq(cubic_and_jump, phase[near])[0][-1]
        phase[stop:] -= 2 * np.pi * np.rint(jump / (2 * np.pi))
        cubic = np.linalg.lstsq(cubic_and_jump[:, :4], phase[near])[0]
        phase[start:stop] = np.polyval(cubic, np.arange(stop - start))
    return phase


def _spread(rows: np.ndarray) -> float:
    """Σ ln(power + background) over the cells: minus the log likelihood of a scene with few bright ones."""
    return float(np.log(power_spectra(rows, 2) + _BACKGROUND * rows.shape[1]).sum())


def _phase_gradient(rows: np.ndarray) -> np.ndarray:
    """Each round centres every row on its peak, keeps a narrower window, and sums the gradients."""
    count = rows.shape[1]
    phase, cells = np.zeros(count), scipy.fft.fftfreq(2 * count, 1 / count)
    for turn, width in enumerate(np.geomspace(count / 2, 4, 8)):
        spectra = scipy.fft.fft(rows * phasor(-phase), 2 * count)
        if turn:
            tops = abs(spectra).argmax(axis=1)
            spectra = np.take_along_axis(spectra, (tops[:, None] + np.arange(len(cells))) % len(cells), 1)
        kept = scipy.fft.ifft(spectra * (abs(cells) <= width))[:, :count]
        steps = np.angle(np.vecdot(kept.T[:-1], kept.T[1:]))
        phase = detrended(phase + np.append(0, steps.cumsum()))
    return phase


def _smoothed(phase: np.ndarray) -> np.ndarray:
    """`phase` as a cubic and the ripples that stand above the noise of the estimate."""
    cubics = legvander(np.linspace(-1, 1, len(phase)), 3)
    trend = cubics @ np.linalg.lstsq(cubics, phase)[0]
    ripples = scipy.fft.dct(phase - trend)
    noise = np.median(abs(ripples[len(ripples) // 2 :])) / 0.6745
    clear = np.flatnonzero(abs(ripples) > 4 * noise)
    ripples[clear.max(initial=-1) + 1 :] = 0
    return detrended(trend + scipy.fft.idct(ripples))
