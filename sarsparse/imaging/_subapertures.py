"""Backprojection onto one tile, by subapertures.

Take the tile as lines of voxels that run toward the radar. At a constant range from its middle pulse, the
image of a short run of pulses changes slowly from line to line. So each run is backprojected exactly onto
a few of the lines, at evenly spaced ranges. Matrix products carry those range profiles to all the other
lines, and each line then reads its own profile as it would a single pulse's. The geometry is exact
throughout; the only errors are those of interpolating band-limited functions.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from math import ceil, log2, prod

import numpy as np

from sarsparse.imaging._backprojection_kernel import OVERSAMPLING, TAPS, add_profiles, tap_table

_TOLERANCE = 1.5e-4  # rms error of interpolating across lines, on the worst line
_BLOCK = 1 << 16  # interpolated samples held at once, so that they stay in cache
_LONGEST_PLAIN_RUN = 64  # pulses
_PROBES = np.indices((3, 3, 3)).reshape(3, -1) / 2  # where in a lattice its bandwidth is measured

# The planner's costs, in readings of a profile. They bear on speed only.
_LINE_COST, _PRODUCT_COST, _RUN_COST = 10, 0.025, 100_000

Axes = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class Pulses:
    """Range-compressed pulses, in order along their track."""

    profiles: np.ndarray  # (pulse, 1, bin) complex64, as `add_profiles` takes them
    antenna: np.ndarray  # (pulse, 3) m
    zero_range: np.ndarray  # (pulse,) m
    step: float  # between bins, m
    carrier: float  # wavenumber that the profiles are demodulated by, rad/m
    half_band: float  # rad/m

    def __len__(self) -> int:
        return len(self.antenna)

    def split(self, count: int) -> Iterator["Pulses"]:
        """`count` runs of nearly equal length."""
        for index in range(count):
            run = slice(len(self) * index // count, len(self) * (index + 1) // count)
            yield replace(
                self, profiles=self.profiles[run], antenna=self.antenna[run], zero_range=self.zero_range[run]
            )

    def add_to(self, out: np.ndarray, along: np.ndarray, across: np.ndarray, order: list[int]) -> None:
        """Backproject onto lines whose coordinates are those of the axes `order`."""
        antenna = np.ascontiguousarray(self.antenna[:, order])
        add_profiles(
            out, along, across, antenna, self.zero_range, self.profiles, self.step, self.carrier, tap_table()
        )


@dataclass(frozen=True)
class Lattice:
    """Where the image of a run of pulses is sampled: at ranges from `pivot`, on some of a tile's lines."""

    pivot: np.ndarray  # (3,) m, with the axes in the run's order
    side: float  # ±1: whether the tile lies up or down the lines from the pivot
    near: float  # range to the tile's nearest voxel, m
    depth: float  # from there to its farthest, m
    bandwidth: np.ndarray  # (3,) highest frequency along range and the two cross axes, rad/m

    @property
    def step(self) -> float:
        """Between ranges, m."""
        return np.pi / OVERSAMPLING / self.bandwidth[0]

    def along(self, ranges: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Where lines at the cross coordinates `first` and `second` reach `ranges`; NaN if they do not."""
        miss = (first - self.pivot[1]) ** 2 + (second - self.pivot[2]) ** 2
        return self.pivot[0] + self.side * np.sqrt(ranges**2 - miss)


@dataclass(frozen=True)
class Run:
    """Pulses that reach a tile together: through a lattice, or with none, straight onto its voxels."""

    pulses: Pulses
    order: list[int]  # of the axes; lines run along the first
    lattice: Lattice | None


def _fit_lattice(pulses: Pulses, low: np.ndarray, high: np.ndarray, order: list[int]) -> Lattice | None:
    """The lattice for the box from `low` to `high`, or None where range does not rise along every line."""
    antenna, low, high = pulses.antenna[:, order], low[order], high[order]
    pivot = antenna[len(antenna) // 2]
    near = float(np.linalg.norm(np.clip(pivot, low, high) - pivot))
    farthest = np.maximum(abs(low - pivot), abs(high - pivot))
    far = float(np.linalg.norm(farthest))
    floor = max(pulses.half_band, 1 / (far - near + 1e-9))
    margin = TAPS / 2 * np.pi / OVERSAMPLING / floor
    if near - margin <= 1.02 * np.hypot(*farthest[1:]) or low[0] <= pivot[0] <= high[0]:
        return None
    lattice = Lattice(pivot, np.sign(low[0] - pivot[0]), near, far - near, np.zeros(3))

    start = np.array([near - margin, low[1], low[2]])
    extent = np.array([far + margin, high[1], high[2]]) - start
    probes = start[:, None] + extent[:, None] * _PROBES
    probes[0] = lattice.along(*probes)
    sights = probes[:, None] - antenna.T[..., None]  # (axis, pulse, probe)
    sights /= np.sqrt((sights**2).sum(axis=0))
    # How much faster each pulse's range changes than the pivot's, along each axis of the lattice.
    middle = sights[:, len(antenna) // 2, None]
    stretch = sights[0] / middle[0]
    rates = sights - stretch * middle
    rates[0] = stretch - 1
    rates *= pulses.carrier + pulses.half_band
    # A frequency that drifts across the tile is a chirp, which needs a little more band.
    drift = (rates.max(axis=2) - rates.min(axis=2)).max(axis=1)
    bandwidth = abs(rates).max(axis=(1, 2)) + np.sqrt(drift / np.maximum(extent, 1e-9)) * (extent > 0)
    return replace(lattice, bandwidth=bandwidth + [floor, 0, 0])


def _costs(pulses: Pulses, lattice: Lattice, axes: Axes, counts: np.ndarray) -> np.ndarray:
    """Estimated work of dividing `pulses` into each of `counts` runs."""
    band = pulses.half_band + (lattice.bandwidth[0] - pulses.half_band) / counts
    ranges = lattice.depth * band * OVERSAMPLING / np.pi + TAPS
    cells = lattice.bandwidth[1:, None] * [[axis[-1] - axis[0]] for axis in axes[1:]] / np.pi / counts
    first, second = np.minimum(cells + 4 * cells**0.25 + 1, [[len(axis)] for axis in axes[1:]])
    lines = len(axes[1]) * len(axes[2])
    products = ranges * second * (len(axes[1]) * first + lines)
    each = lines * (len(axes[0]) + _LINE_COST + 0.2 * ranges) + _PRODUCT_COST * products + _RUN_COST
    return len(pulses) * first * second * (ranges + _LINE_COST) + counts * each


def plan(pulses: Pulses, axes: Axes) -> Iterator[Run]:
    """Divide `pulses` into the runs that reach the tile with voxel coordinates `axes` most cheaply."""
    low, high = np.array([(axis[0], axis[-1]) for axis in axes]).T
    sight = pulses.antenna[len(pulses) // 2] - (low + high) / 2
    lengthwise = int(np.argmax(sight**2 * (high - low)))
    order = sorted(range(3), key=lambda axis: (axis != lengthwise, -len(axes[axis])))
    lattice = _fit_lattice(pulses, low, high, order)
    count = 1
    if lattice:
        costs = _costs(pulses, lattice, tuple(axes[axis] for axis in order), np.arange(1, len(pulses) + 1))
        if costs.min() >= len(pulses) * prod(map(len, axes)):
            lattice = None
        elif costs[0] > 1.1 * costs.min():
            count = int(costs.argmin()) + 1
    if not lattice and len(pulses) > _LONGEST_PLAIN_RUN:
        count = 2  # its halves look from elsewhere, and may do better
    if count == 1:
        yield Run(pulses, order, lattice)
    else:
        for part in pulses.split(count):
            yield from plan(part, axes)


@lru_cache(maxsize=256)
def _skeleton(count: int, bandwidth: float) -> tuple[np.ndarray, np.ndarray]:
    """The few of `count` even samples that fix a band-limited function, and (count, few) weights for all.

    `bandwidth` is in radians a sample. This is a pivoted Cholesky factorisation of the covariance of a flat
    spectrum: it takes the worst-predicted sample next, until every sample is predicted to `_TOLERANCE`.
    """
    places = np.arange(count)
    covariance = np.sinc(bandwidth / np.pi * places)
    variance, factor, chosen = np.ones(count), np.empty((count, count)), list[int]()
    while variance[worst := int(variance.argmax())] > _TOLERANCE**2:
        done = factor[: len(chosen)]
        column = (covariance[abs(places - worst)] - done[:, worst] @ done) / np.sqrt(variance[worst])
        factor[len(chosen)] = column
        variance -= column**2
        chosen.append(worst)
    factor, nodes = factor[: len(chosen)], np.sort(chosen)
    return nodes, np.ascontiguousarray(np.linalg.solve(factor[:, nodes], factor).T, np.float32)


def _thin(axis: np.ndarray, bandwidth: float) -> tuple[np.ndarray, np.ndarray]:
    """Coordinates of the skeleton of `axis`, and its weights. The band is rounded up, to share the work."""
    per_sample = bandwidth * (axis[-1] - axis[0]) / max(len(axis) - 1, 1)
    nodes, weights = _skeleton(len(axis), min(2 ** (ceil(16 * log2(per_sample + 1e-12)) / 16), np.pi))
    return axis[nodes], weights


def _pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(first · second, 2) every pair of coordinates."""
    pairs = np.empty((len(first), len(second), 2))
    pairs[..., 0], pairs[..., 1] = first[:, None], second
    return pairs.reshape(-1, 2)


def _add_through_lattice(
    out: np.ndarray, pulses: Pulses, lattice: Lattice, axes: Axes, order: list[int]
) -> None:
    """Add the image of `pulses` to `out`, (first, second, along), whose coordinates are `axes`."""
    (first, first_weights), (second, second_weights) = map(_thin, axes[1:], lattice.bandwidth[1:])
    step = lattice.step
    depths = step * (np.arange(int(lattice.depth / step + 0.5) + 1 + TAPS) - (TAPS - 1) / 2)
    across = _pairs(first, second)
    coarse = np.zeros((len(across), len(depths)), np.complex64)
    pulses.add_to(coarse, lattice.along(lattice.near + depths, across[:, :1], across[:, 1:]), across, order)

    zero = depths[TAPS // 2 - 1]  # half a step short of the tile, so that rounding cannot wrap round
    coarse *= np.exp(-1j * pulses.carrier * (depths - zero)).astype(np.complex64)
    parts = coarse.view(np.float32).reshape(len(first), -1)
    rows = max(_BLOCK // (len(axes[2]) * len(depths)), 1)
    source = lattice.pivot[None].copy(), np.array([lattice.near + zero])
    for start in range(0, len(out), rows):
        block = slice(start, start + rows)
        fine = first_weights[block] @ parts
        if len(second) < len(axes[2]):
            fine = second_weights @ fine.reshape(len(fine), len(second), -1)
        profiles = fine.view(np.complex64).reshape(1, -1, len(depths))
        lines, across = out[block].reshape(-1, len(axes[0])), _pairs(axes[1][block], axes[2])
        add_profiles(lines, axes[0][None], across, *source, profiles, step, pulses.carrier, tap_table())


def form(runs: list[Run], axes: Axes) -> list[np.ndarray]:
    """(x, y, z) complex64 arrays whose sum is the image of `runs` on the tile."""
    sums: dict[tuple[int, ...], np.ndarray] = {}
    for run in runs:
        turned = tuple(axes[axis] for axis in run.order)
        layout = (*run.order[1:], run.order[0])
        if layout not in sums:
            sums[layout] = np.zeros([len(axes[axis]) for axis in layout], np.complex64)
        if run.lattice:
            _add_through_lattice(sums[layout], run.pulses, run.lattice, turned, run.order)
        else:
            lines = sums[layout].reshape(-1, len(turned[0]))
            run.pulses.add_to(lines, turned[0][None], _pairs(*turned[1:]), run.order)
    return [image.transpose(np.argsort(layout)) for layout, image in sums.items()]
