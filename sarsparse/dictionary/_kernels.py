"""Compiled inner loops. Phases are in turns; `pulse` runs over all passes' azimuth nodes."""

import numpy as np
from numba import float32, njit

from sarsparse._trig import cos_sin

kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


@kernel
def rereference(signal: np.ndarray, rates: np.ndarray, shifts: np.ndarray, out: np.ndarray) -> None:
    """out[p, s] = signal[p, s] · exp(j 2π rates[s] · shifts[p]), on float32 views of complex arrays."""
    turns = np.empty(len(rates), np.float32)
    for pulse in range(len(shifts)):
        shift, source, target = shifts[pulse], signal[pulse], out[pulse]
        for sample in range(len(rates)):
            exact = rates[sample] * shift
            turns[sample] = exact - np.rint(exact)
        for sample in range(len(rates)):
            cos, sin = cos_sin(turns[sample])
            real, imag = source[2 * sample], source[2 * sample + 1]
            target[2 * sample] = real * cos - imag * sin
            target[2 * sample + 1] = real * sin + imag * cos


@kernel
def delays(
    points: np.ndarray,
    phases: np.ndarray,
    antenna: np.ndarray,
    rate: float,
    delay: np.ndarray,
    turns: np.ndarray,
) -> None:
    """|antenna| − |antenna − point|, and its phase at the carrier `rate` plus `phases`; (point, pulse)."""
    along, across, up = antenna[0], antenna[1], antenna[2]
    ranges = np.empty(len(along))
    for i in range(len(along)):
        ranges[i] = np.sqrt(along[i] ** 2 + across[i] ** 2 + up[i] ** 2)
    for j in range(len(points)):
        u, v, w, phase = points[j, 0], points[j, 1], points[j, 2], phases[j]
        for i in range(len(along)):
            nearer = ranges[i] - np.sqrt((along[i] - u) ** 2 + (across[i] - v) ** 2 + (up[i] - w) ** 2)
            exact = rate * nearer + phase
            delay[j, i] = nearer
            turns[j, i] = exact - np.rint(exact)


@kernel
def _phasors(
    rates: np.ndarray, delay: np.ndarray, turns: np.ndarray, cos: np.ndarray, sin: np.ndarray
) -> None:
    for i in range(len(cos)):
        cos[i], sin[i] = cos_sin(rates[i] * delay[i] + turns[i])


@kernel
def synthesize(
    rates: np.ndarray,
    delay: np.ndarray,
    turns: np.ndarray,
    envelope: np.ndarray,
    amplitude: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add the points' echoes to out (channel, frequency, real or imaginary, pulse)."""
    pulses = rates.shape[1]
    cos, sin = np.empty(pulses, np.float32), np.empty(pulses, np.float32)
    for m in range(len(rates)):
        for j in range(len(delay)):
            _phasors(rates[m], delay[j], turns[j], cos, sin)
            gain = envelope[j]
            for channel in range(len(out)):
                a, b = float32(amplitude[j, channel].real), float32(amplitude[j, channel].imag)
                real, imag = out[channel, m, 0], out[channel, m, 1]
                for i in range(pulses):
                    real[i] += gain[i] * (a * cos[i] - b * sin[i])
                    imag[i] += gain[i] * (a * sin[i] + b * cos[i])


@kernel
def compress(
    rates: np.ndarray, delay: np.ndarray, turns: np.ndarray, data: np.ndarray, out: np.ndarray
) -> None:
    """Matched filter of each point in each pulse, plain and weighted by `rates`.

    data is (channel, frequency, real or imaginary, pulse); out is (point, channel, 4, pulse), added to.
    """
    pulses = rates.shape[1]
    cos, sin = np.empty(pulses, np.float32), np.empty(pulses, np.float32)
    for j in range(len(delay)):
        for m in range(len(rates)):
            rate = rates[m]
            _phasors(rate, delay[j], turns[j], cos, sin)
            for channel in range(len(data)):
                real, imag = data[channel, m, 0], data[channel, m, 1]
                plain_real, plain_imag = out[j, channel, 0], out[j, channel, 1]
                moment_real, moment_imag = out[j, channel, 2], out[j, channel, 3]
                for i in range(pulses):
                    a = real[i] * cos[i] + imag[i] * sin[i]
                    b = imag[i] * cos[i] - real[i] * sin[i]
                    plain_real[i] += a
                    plain_imag[i] += b
                    moment_real[i] += rate[i] * a
                    moment_imag[i] += rate[i] * b
