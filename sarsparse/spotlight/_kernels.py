"""Compiled inner loops of spotlighting and imaging. Phases are in turns."""

from typing import Any

import numpy as np

from sarsparse._jit import inlined, kernel
from sarsparse._trig import cos_sin

# (−j)ⁿ for each parity, n being the number of axes along which it is odd.
_QUARTER_TURNS = np.array([1, -1j, -1j, -1, -1j, -1, -1, 1j], np.complex64)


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
    """Add each value to the 4 × 4 × 4 nodes from its corner, weighted by taps (3, 4, value).

    grid is the float32 view of a complex array, and `corners` are positions in all of it.
    """
    flat, plane, row = grid.reshape(-1), grid.shape[1] * grid.shape[2], grid.shape[2]
    # The last loop is vectorised only if its length is not a constant and its indices are unsigned.
    line = np.empty(2 * taps.shape[1], np.float32)
    for n in range(len(values)):
        for k in range(4):
            line[2 * k] = taps[2, k, n] * values[n].real
            line[2 * k + 1] = taps[2, k, n] * values[n].imag
        for i in range(4):
            for j in range(4):
                weight = taps[0, i, n] * taps[1, j, n]
                start = np.uint64(corners[n] + i * plane + j * row)
                for k in range(len(line)):
                    flat[start + np.uint64(k)] += weight * line[k]


@inlined
def _butterflies(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any) -> tuple:
    """Sums and differences along each axis of a 2 × 2 × 2 block."""
    a, b, c, d, e, f, g, h = a + b, a - b, c + d, c - d, e + f, e - f, g + h, g - h
    a, b, c, d, e, f, g, h = a + c, b + d, a - c, b - d, e + g, f + h, e - g, f - h
    return a + e, b + f, c + g, d + h, a - e, b - f, c - g, d - h


@kernel
def split_parities(grid: np.ndarray, out: np.ndarray) -> None:
    """A complex grid's eight parts that are even or odd along each axis, each times (−j) for each odd one.

    out is (parity, real or imaginary, i, j, k), counted from the grid's faces to its middle.
    """
    for i in range(out.shape[2]):
        for j in range(out.shape[3]):
            a, b, c, d = grid[i, j], grid[i, ~j], grid[~i, j], grid[~i, ~j]
            for k in range(out.shape[4]):
                parts = _butterflies(a[k], a[~k], b[k], b[~k], c[k], c[~k], d[k], d[~k])
                for parity in range(8):
                    value = parts[parity] * _QUARTER_TURNS[parity]
                    out[parity, 0, i, j, k], out[parity, 1, i, j, k] = value.real, value.imag


@kernel
def joined_power(parts: np.ndarray, out: np.ndarray) -> None:
    """|Σ ± parts|² at the eight places of `out` that each entry of (parity, 2, i, j, k) stands for."""
    for i in range(parts.shape[2]):
        for j in range(parts.shape[3]):
            a, b, c, d = out[i, j], out[i, ~j], out[~i, j], out[~i, ~j]
            p, q = parts[:, 0, i, j], parts[:, 1, i, j]
            for k in range(parts.shape[4]):
                x = _butterflies(p[0, k], p[1, k], p[2, k], p[3, k], p[4, k], p[5, k], p[6, k], p[7, k])
                y = _butterflies(q[0, k], q[1, k], q[2, k], q[3, k], q[4, k], q[5, k], q[6, k], q[7, k])
                a[k], a[~k] = x[0] * x[0] + y[0] * y[0], x[1] * x[1] + y[1] * y[1]
                b[k], b[~k] = x[2] * x[2] + y[2] * y[2], x[3] * x[3] + y[3] * y[3]
                c[k], c[~k] = x[4] * x[4] + y[4] * y[4], x[5] * x[5] + y[5] * y[5]
                d[k], d[~k] = x[6] * x[6] + y[6] * y[6], x[7] * x[7] + y[7] * y[7]
