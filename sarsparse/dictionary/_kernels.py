"""Compiled inner loops of spotlighting and imaging. Phases are in turns."""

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
