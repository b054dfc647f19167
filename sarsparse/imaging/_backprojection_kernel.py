"""The one compiled loop of backprojection: read range profiles along straight lines of points."""

from functools import cache

import numpy as np

from sarsparse._jit import inlined, kernel
from sarsparse._taps import TAPS, weighted_sum

OVERSAMPLING = 2.25  # of a profile over its band, so that TAPS interpolate any part of it to −65 dB
_FRACTIONS = 2048  # tabulated positions between two samples


@cache
def tap_table() -> np.ndarray:
    """(_FRACTIONS · TAPS,) least-squares weights for each position between the two middle taps."""
    taps = np.arange(TAPS)
    places = TAPS // 2 - 1 + (np.arange(_FRACTIONS) + 0.5) / _FRACTIONS
    among, toward = (np.sinc((taps[:, None] - others) / OVERSAMPLING) for others in (taps, places))
    return np.linalg.solve(among, toward).T.astype(np.float32).ravel()


@inlined
def _phasor(turns: np.float32) -> tuple[np.float32, np.float32]:
    """cos and sin of 2π·turns for |turns| ≤ ½, from the half angle: quicker here than `_trig.cos_sin`."""
    f, square = np.float32, turns * turns
    cos = f(0.99999329) + square * (f(-4.9339380) + square * (f(4.0412837) + square * f(-1.2221270)))
    sin = turns * (
        f(3.1415820) + square * (f(-5.1671428) + square * (f(2.5418990) + square * f(-0.55463614)))
    )
    return cos * cos - sin * sin, f(2) * cos * sin


@kernel
def add_profiles(
    out: np.ndarray,
    along: np.ndarray,
    across: np.ndarray,
    antenna: np.ndarray,
    zero_range: np.ndarray,
    profiles: np.ndarray,
    step: float,
    carrier: float,
    table: np.ndarray,
) -> None:
    """Add Σ profile(Δ) · exp(j · carrier · Δ) over sources, with Δ = |antenna − point| − zero_range.

    Args:
        out: (line, point) complex64.
        along: (line or 1, point) first coordinate of the points, m.
        across: (line, 2) their other two coordinates, m.
        antenna, zero_range: (source, 3) and (source,), m.
        profiles: (source, line or 1, period + TAPS) complex64. Sample i lies at Δ = (i + 1 − TAPS/2) · step,
            and Δ wraps round after `period` samples.
        table: `tap_table()`.
    """
    count, period = out.shape[1], profiles.shape[2] - TAPS
    periods_per_metre, turns_per_metre = 1 / (step * period), carrier / (2 * np.pi)
    place, value = np.empty(count, np.uint32), np.empty(count, np.complex64)
    phase = np.empty(count, np.float32)
    for source in range(len(antenna)):
        x, zero = antenna[source, 0], zero_range[source]
        for line in range(len(out)):
            points = along[min(line, len(along) - 1)]
            profile = profiles[source, min(line, profiles.shape[1] - 1)]
            miss = (across[line, 0] - antenna[source, 1]) ** 2 + (across[line, 1] - antenna[source, 2]) ** 2
            # Separate loops, so that the first and the last vectorise.
            for i in range(count):
                delta = np.sqrt((points[i] - x) ** 2 + miss) - zero
                periods, turns = delta * periods_per_metre, delta * turns_per_metre
                place[i] = np.int32((periods - np.floor(periods)) * (period * _FRACTIONS))
                phase[i] = turns - np.rint(turns)
            for i in range(count):
                first, fraction = place[i] // _FRACTIONS, place[i] % _FRACTIONS
                value[i] = weighted_sum(table, fraction * TAPS, profile, first)  # type: ignore[call-arg]
            row = out[line]
            for i in range(count):
                cos, sin = _phasor(phase[i])
                row[i] += value[i] * np.complex64(complex(cos, sin))
