"""Compiled spherical waves: the echo of points in a stack of samples, and its adjoint. Phases are in turns.

Frequencies at equal distances above and below the middle of the band share a `row`, and so one sine and
cosine; so do two channels. Pulses, which run over all passes' nodes, are taken in blocks of LANES.

    track    (block, 5, LANES)    the antenna's u, v, w and range, m, and the band's middle in turns a metre
    rates    (block, row, LANES)  each row's distance from that middle
    mirror   (2, frequency)       each frequency's row, and its side of the middle: ±1
    points   (point, 4)           u, v, w and a phase
    owner    (point,)             the row of `modulation` that each point takes
    modulation (scatterer, 2, block · LANES)  a factor on each pulse, and metres that come off its range
"""

import numpy as np
from numba import float32

from sarsparse._jit import inlined, kernel
from sarsparse._trig import cos_sin

LANES = 32


@inlined
def _carrier(
    track: np.ndarray, point: np.ndarray, envelope: np.ndarray, advance: np.ndarray, out: np.ndarray
) -> None:
    """A point's delay, m, and the cosine and sine of its wave at the band's middle, LANES of each."""
    u, v, w, phase = point[0], point[1], point[2], point[3]
    for i in range(LANES):
        delay = (
            track[3, i]
            + advance[i]
            - np.sqrt((track[0, i] - u) ** 2 + (track[1, i] - v) ** 2 + (track[2, i] - w) ** 2)
        )
        turns = track[4, i] * delay + phase
        out[i], out[LANES + i] = delay, turns - np.rint(turns)
    for i in range(LANES):
        cos, sin = cos_sin(out[LANES + i])
        out[LANES + i], out[2 * LANES + i] = cos * envelope[i], sin * envelope[i]


@kernel
def synthesize(
    track: np.ndarray,
    rates: np.ndarray,
    points: np.ndarray,
    owner: np.ndarray,
    modulation: np.ndarray,
    amplitude: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add to `out` the folded echo of points of amplitude (point, 4): two channels' real and imaginary parts.

    Folded samples (block, row, 8 · LANES) hold what multiplies a row's cosine, and then its sine.
    """
    waves = np.empty((len(points), 5 * LANES), np.float32)
    for block in range(len(track)):
        for j in range(len(points)):
            wave = waves[j]
            own = modulation[owner[j]]
            _carrier(track[block], points[j], own[0, block * LANES :], own[1, block * LANES :], wave)
            a, b, c, d = amplitude[j, 0], amplitude[j, 1], amplitude[j, 2], amplitude[j, 3]
            for i in range(LANES):
                cos, sin = wave[LANES + i], wave[2 * LANES + i]
                wave[LANES + i], wave[2 * LANES + i] = a * cos - b * sin, a * sin + b * cos
                wave[3 * LANES + i], wave[4 * LANES + i] = c * cos - d * sin, c * sin + d * cos
        for row in range(rates.shape[1]):
            for j in range(len(points)):
                for i in range(LANES):
                    cos, sin = cos_sin(rates[block, row, i] * waves[j, i])
                    for part in range(4):
                        value = waves[j, (1 + part) * LANES + i]
                        out[block, row, part * LANES + i] += value * cos
                        out[block, row, (4 + part) * LANES + i] += value * sin


@kernel
def compress(
    track: np.ndarray,
    rates: np.ndarray,
    points: np.ndarray,
    owner: np.ndarray,
    modulation: np.ndarray,
    folded: np.ndarray,
    out: np.ndarray,
) -> None:
    """Match each point to each pulse of folded samples.

    out (point, 8, block · LANES) takes the four parts of the sum, and then those of its slope by 2π · delay.
    """
    wave, sums = np.empty(3 * LANES, np.float32), np.empty(8 * LANES, np.float32)
    for block in range(len(track)):
        for j in range(len(points)):
            own = modulation[owner[j]]
            _carrier(track[block], points[j], own[0, block * LANES :], own[1, block * LANES :], wave)
            for i in range(8 * LANES):
                sums[i] = 0
            for row in range(rates.shape[1]):
                for i in range(LANES):
                    rate = rates[block, row, i]
                    cos, sin = cos_sin(rate * wave[i])
                    for part in range(4):
                        even = folded[block, row, part * LANES + i]
                        odd = folded[block, row, (4 + part) * LANES + i]
                        sums[part * LANES + i] += even * cos + odd * sin
                        sums[(4 + part) * LANES + i] += odd * (rate * cos) - even * (rate * sin)
            for part in range(0, 8, 2):
                reals, imags = out[j, part, block * LANES :], out[j, part + 1, block * LANES :]
                for i in range(LANES):
                    real, imag = sums[part * LANES + i], sums[(part + 1) * LANES + i]
                    cos, sin = wave[LANES + i], wave[2 * LANES + i]
                    reals[i], imags[i] = real * cos + imag * sin, imag * cos - real * sin


@kernel
def unfold(folded: np.ndarray, mirror: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Weighted samples from folded ones. out is the float32 view of (1 or 2 channels, frequency, pulse)."""
    for channel in range(len(out)):
        for m in range(len(weights)):
            side = float32(mirror[1, m])
            for block in range(len(folded)):
                parts = folded[block, mirror[0, m], 2 * channel * LANES :]
                weight, target = weights[m, block * LANES :], out[channel, m, 2 * block * LANES :]
                for i in range(min(LANES, len(weight))):
                    target[2 * i] = weight[i] * (parts[i] - side * parts[5 * LANES + i])
                    target[2 * i + 1] = weight[i] * (parts[LANES + i] + side * parts[4 * LANES + i])


@kernel
def fold(samples: np.ndarray, mirror: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """The adjoint of `unfold`, added to `out`."""
    for channel in range(len(samples)):
        for m in range(len(weights)):
            side = float32(mirror[1, m])
            for block in range(len(out)):
                parts = out[block, mirror[0, m], 2 * channel * LANES :]
                weight, source = weights[m, block * LANES :], samples[channel, m, 2 * block * LANES :]
                for i in range(min(LANES, len(weight))):
                    real, imag = weight[i] * source[2 * i], weight[i] * source[2 * i + 1]
                    parts[i] += real
                    parts[LANES + i] += imag
                    parts[4 * LANES + i] += side * imag
                    parts[5 * LANES + i] -= side * real
