"""Moving each pulse from its own frequency grid onto a common one, by a Kaiser-windowed sinc."""

from functools import cache

import numpy as np

from sarsparse._jit import kernel
from sarsparse._trig import cos_sin

_TAPS, _KAISER_BETA = 24, 6.0
_FRACTIONS = 4096  # tabulated places between two samples


@cache
def _weights() -> np.ndarray:
    """(fraction, tap) float32, for each place between the two middle taps."""
    half = _TAPS // 2
    distance = np.arange(1 - half, half + 1) - np.linspace(0, 1, _FRACTIONS + 1)[:, None]
    weights = np.sinc(distance) * np.i0(_KAISER_BETA * np.sqrt(1 - (distance / half) ** 2))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def resample(
    real: np.ndarray,
    imaginary: np.ndarray,
    first: np.ndarray,
    stride: np.ndarray,
    turns: np.ndarray,
    count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Real and imaginary parts, (pulse, count) float32, of each row at the places first + stride · n.

    Args:
        real, imaginary: (pulse, sample) parts of the signal.
        first, stride: (pulse,) in the row's own samples.
        turns: (pulse,) cycles a sample of an echo from the middle of the swath. A sinc holds only for echoes
            within half a cycle a sample of zero, so this is taken out first and put back afterwards.
    """
    out = np.empty((2, len(first), count), np.float32)
    parts = (np.ascontiguousarray(part, np.float32) for part in (real, imaginary))
    _resample(*parts, first, stride, turns, _weights(), out)
    return out[0], out[1]


@kernel
def _turn(real: np.ndarray, imaginary: np.ndarray, start: float, rate: float) -> None:
    """Multiply sample n by exp(j 2π (start + rate · n)), in place."""
    for n in range(len(real)):
        turns = start + rate * n
        cos, sin = cos_sin(np.float32(turns - np.rint(turns)))
        real[n], imaginary[n] = real[n] * cos - imaginary[n] * sin, real[n] * sin + imaginary[n] * cos


@kernel
def _resample(
    real: np.ndarray,
    imaginary: np.ndarray,
    first: np.ndarray,
    stride: np.ndarray,
    turns: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    samples, half = real.shape[1], _TAPS // 2
    padded = np.empty((2, samples + _TAPS), np.float32)
    x, y = padded[0], padded[1]
    for pulse in range(len(first)):
        x[half : half + samples], y[half : half + samples] = real[pulse], imaginary[pulse]
        _turn(x[half : half + samples], y[half : half + samples], 0.0, -turns[pulse])
        for part in (x, y):
            part[:half], part[half + samples :] = part[half], part[half + samples - 1]
        for n in range(out.shape[2]):
            place = min(max(first[pulse] + stride[pulse] * n, 0.0), samples - 1.0)
            below = np.uint64(place)  # unsigned, so that indexing needs no test for wrapping round
            fraction = np.uint64((place - below) * _FRACTIONS + 0.5)
            sum_x = sum_y = np.float32(0)
            for tap in range(_TAPS):
                index = below + np.uint64(tap + 1)
                sum_x += weights[fraction, tap] * x[index]
                sum_y += weights[fraction, tap] * y[index]
            out[0, pulse, n], out[1, pulse, n] = sum_x, sum_y
        _turn(out[0, pulse], out[1, pulse], turns[pulse] * first[pulse], turns[pulse] * stride[pulse])
