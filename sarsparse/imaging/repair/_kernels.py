"""Compiled inner loops of the repairs. Complex arrays come as their float32 views."""

import numpy as np

from sarsparse._jit import kernel
from sarsparse._trig import cos_sin


@kernel
def margins(parts: np.ndarray, scale: np.float32) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of scale · signal: the sums of power (pulse,) and (sample,), and the (2 · sample,) sum over pulses."""
    by_pulse = np.empty(len(parts), np.float32)
    by_part, total = np.zeros(parts.shape[1], np.float32), np.zeros(parts.shape[1], np.float32)
    for pulse in range(len(parts)):
        row, power = parts[pulse], np.float32(0)
        for index in range(len(row)):
            value = row[index] * scale
            power += value * value
            by_part[index] += value * value
            total[index] += value
        by_pulse[pulse] = power
    return by_pulse, by_part[::2] + by_part[1::2], total


@kernel
def prediction_errors(real: np.ndarray, imag: np.ndarray, order: int) -> np.ndarray:
    """(sample,) power, summed over rows, that one linear predictor leaves of (sample, row) values.

    Burg's recursion fits the predictor. Each sample is predicted from those below it and from those above
    it, and the smaller error counts, so that a spike is not blamed on its neighbours.
    """
    count, rows = real.shape
    up_real, up_imag = real.ravel().copy(), imag.ravel().copy()
    down_real, down_imag = up_real.copy(), up_imag.copy()
    least = np.full(count, np.inf, np.float32)
    for lag in range(1, order + 1):
        a, b = up_real[lag * rows :], up_imag[lag * rows :]
        c, d = down_real[: len(a)], down_imag[: len(a)]
        cross_real, cross_imag, power = np.float32(0), np.float32(0), np.float32(1e-30)
        for n in range(len(a)):
            cross_real += a[n] * c[n] + b[n] * d[n]
            cross_imag += b[n] * c[n] - a[n] * d[n]
            power += a[n] * a[n] + b[n] * b[n] + c[n] * c[n] + d[n] * d[n]
        u, v = np.float32(2) * cross_real / power, np.float32(2) * cross_imag / power  # reflection
        for n in range(len(a)):
            p, q, r, s = a[n], b[n], c[n], d[n]
            a[n], b[n] = p - u * r + v * s, q - u * s - v * r
            c[n], d[n] = r - u * p - v * q, s - u * q + v * p
    for sample in range(count):
        up, down = np.float32(0), np.float32(0)
        for n in range(sample * rows, (sample + 1) * rows):
            up += up_real[n] ** 2 + up_imag[n] ** 2
            down += down_real[n] ** 2 + down_imag[n] ** 2
        if sample >= order:
            least[sample] = up
        if sample < count - order:
            least[sample] = min(least[sample], down)
    return least


@kernel
def histories(parts: np.ndarray, taper: np.ndarray, steps: np.ndarray, out: np.ndarray) -> None:
    """out[p, k] = Σ_s taper[s] · signal[p, s] · exp(j 2π s · steps[p, k]), by Horner's rule."""
    count = steps.shape[1]
    cos, sin = np.empty(count, np.float32), np.empty(count, np.float32)
    real, imag = np.empty(count, np.float32), np.empty(count, np.float32)
    for pulse in range(len(parts)):
        for k in range(count):
            cos[k], sin[k] = cos_sin(steps[pulse, k])
            real[k] = imag[k] = 0
        for sample in range(len(taper) - 1, -1, -1):
            x, y = taper[sample] * parts[pulse, 2 * sample], taper[sample] * parts[pulse, 2 * sample + 1]
            for k in range(count):
                a, b = real[k], imag[k]
                real[k], imag[k] = a * cos[k] - b * sin[k] + x, a * sin[k] + b * cos[k] + y
        for k in range(count):
            out[pulse, k] = complex(real[k], imag[k])
