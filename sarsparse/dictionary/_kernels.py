"""Compiled inner loops. Phases are in turns; `pulse` runs over all passes' azimuth nodes.

A `part` axis holds the real and imaginary parts of two channels, which share each sine and cosine.
"""

from typing import Any

import numpy as np
from numba import njit

from sarsparse._trig import cos_sin

kernel: Any = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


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
def synthesize(
    rates: np.ndarray,
    delay: np.ndarray,
    turns: np.ndarray,
    envelope: np.ndarray,
    amplitude: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add the points' echoes to out (frequency, part, pulse). amplitude is (point, part)."""
    for m in range(len(rates)):
        for j in range(len(delay)):
            a, b, c, d = amplitude[j, 0], amplitude[j, 1], amplitude[j, 2], amplitude[j, 3]
            for i in range(rates.shape[1]):
                cos, sin = cos_sin(rates[m, i] * delay[j, i] + turns[j, i])
                cos, sin = cos * envelope[j, i], sin * envelope[j, i]
                out[m, 0, i] += a * cos - b * sin
                out[m, 1, i] += a * sin + b * cos
                out[m, 2, i] += c * cos - d * sin
                out[m, 3, i] += c * sin + d * cos


@kernel
def compress(
    rates: np.ndarray, delay: np.ndarray, turns: np.ndarray, data: np.ndarray, out: np.ndarray
) -> None:
    """Match each point to each pulse of data (frequency, part, pulse).

    Adds to out (point, 2 · part, pulse): the parts of the plain sum, then of the sum weighted by `rates`.
    """
    for j in range(len(delay)):
        for m in range(len(rates)):
            for i in range(rates.shape[1]):
                rate = rates[m, i]
                cos, sin = cos_sin(rate * delay[j, i] + turns[j, i])
                for part in (0, 2):
                    real = data[m, part, i] * cos + data[m, part + 1, i] * sin
                    imag = data[m, part + 1, i] * cos - data[m, part, i] * sin
                    out[j, part, i] += real
                    out[j, part + 1, i] += imag
                    out[j, part + 4, i] += rate * real
                    out[j, part + 5, i] += rate * imag


@kernel
def spread(values: np.ndarray, corners: np.ndarray, taps: np.ndarray, grid: np.ndarray) -> None:
    """Add each value to the 4 × 4 × 4 nodes from its corner (3, value), weighted by taps (3, 4, value).

    grid is the float32 view of a complex array.
    """
    flat = grid.reshape(-1)
    plane, row = np.uint64(grid.shape[1] * grid.shape[2]), np.uint64(grid.shape[2])
    for n in range(len(values)):
        real, imag = values[n].real, values[n].imag
        a, b, c, d = taps[2, 0, n], taps[2, 1, n], taps[2, 2, n], taps[2, 3, n]
        line = (a * real, a * imag, b * real, b * imag, c * real, c * imag, d * real, d * imag)
        corner = (
            np.uint64(corners[0, n]) * plane + np.uint64(corners[1, n]) * row + np.uint64(2 * corners[2, n])
        )
        for i in range(4):
            for j in range(4):
                weight, start = (
                    taps[0, i, n] * taps[1, j, n],
                    corner + np.uint64(i) * plane + np.uint64(j) * row,
                )
                for part in range(8):
                    flat[start + np.uint64(part)] += weight * line[part]
