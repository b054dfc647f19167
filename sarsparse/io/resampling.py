"""Moving each pulse from its own frequency grid onto a common one, by a Kaiser-windowed sinc."""

from functools import cache

import numpy as np

from sarsparse._jit import kernel
from sarsparse._taps import TAPS, weighted_sum
from sarsparse._trig import cos_sin

_TAPS, _KAISER_BETA = 3 * TAPS, 6.0
_FRACTIONS = 4096  # tabulated places between two samples


@cache
def _weights() -> np.ndarray:
    """(fraction · tap,) float32, for each place between the two middle taps."""
    half = _TAPS // 2
    distance = np.arange(1 - half, half + 1) - np.arange(_FRACTIONS)[:, None] / _FRACTIONS
    weights = np.sinc(distance) * np.i0(_KAISER_BETA * np.sqrt(1 - (distance / half) ** 2))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32).ravel()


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
    signal, out = np.empty(real.shape, np.complex64), np.empty((len(first), count), np.complex64)
    signal.real, signal.imag = real, imaginary
    _resample(signal, first, stride, turns, _weights(), out)
    return out.real, out.imag


@kernel
def _turn(values: np.ndarray, start: float, rate: float) -> None:
    """Multiply value n by exp(j 2π (start + rate · n)), in place."""
    if rate == 0:
        return
    parts = values.view(np.float32)
    for n in range(len(values)):
        turns = start + rate * n
        cos, sin = cos_sin(np.float32(turns - np.rint(turns)))
        real, imaginary = parts[2 * n], parts[2 * n + 1]
        parts[2 * n], parts[2 * n + 1] = real * cos - imaginary * sin, real * sin + imaginary * cos


@kernel
def _resample(
    signal: np.ndarray,
    first: np.ndarray,
    stride: np.ndarray,
    turns: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    samples, half = signal.shape[1], _TAPS // 2
    padded, places = np.empty(samples + _TAPS, np.complex64), np.empty(out.shape[1], np.uint64)
    for pulse in range(len(first)):
        source, target = signal[pulse], out[pulse]
        _turn(source, 0.0, -turns[pulse])
        for n in range(samples):
            padded[half + n] = source[n]
        padded[:half], padded[half + samples :] = source[0], source[-1]
        for n in range(len(places)):
            places[n] = min(max(first[pulse] + stride[pulse] * n, 0.0), samples - 1.0) * _FRACTIONS + 0.5
        for n in range(len(places)):
            start = np.int64(places[n] // np.uint64(_FRACTIONS)) + 1
            row = np.int64(places[n] % np.uint64(_FRACTIONS)) * _TAPS
            total = np.complex64(0)
            for tap in range(0, _TAPS, TAPS):
                total += weighted_sum(weights, row + tap, padded, start + tap)  # type: ignore[call-arg]
            target[n] = total
        _turn(target, turns[pulse] * first[pulse], turns[pulse] * stride[pulse])
