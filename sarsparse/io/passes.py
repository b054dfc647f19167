"""Finding the passes of a collection whose pulses were not numbered, from the antenna's positions.

A pass is a smooth run of pulses that does not go back over itself: a turn of a circle, a flight line, or a
row of a scan. Runs are sought in the order of recording and, if that gives no long ones, in sorted orders.
"""

from collections.abc import Iterator

import numpy as np
import xarray as xr

_SHARPEST_TURN = 0.5  # cosine of the angle between two steps of one run
_SHORTEST_RUN = 4  # pulses
_ROUNDING = 1e-6  # of the range, within which two positions are level; float32 holds a tenth of it


def with_passes(ph: xr.Dataset) -> xr.Dataset:
    """`ph`, with its passes numbered onward from its one pass number if it has only one."""
    numbers, channels, antenna = (ph[name].values for name in ("pass_id", "polarization", "antenna"))
    if (numbers != numbers[0]).any():
        return ph
    first = channels == channels[0]
    found = find_passes(antenna[first])
    if not found.any():
        return ph
    from scipy.spatial import KDTree  # slow to import, and rarely needed

    offsets = np.empty(len(numbers), int)
    offsets[first] = found
    for name in set(channels[~first].tolist()):
        own = channels == name
        if np.array_equal(antenna[own], antenna[first]):
            offsets[own] = found
        else:
            offsets[own] = found[KDTree(antenna[first]).query(antenna[own])[1]]
    return ph.assign_coords(pass_id=ph["pass_id"].copy(data=numbers + offsets.astype(numbers.dtype)))


def find_passes(antenna: np.ndarray) -> np.ndarray:
    """(pulse,) pass numbers from 0, for the (pulse, 3) positions of one channel. All 0 if none are found."""
    options = []
    for order in _orders(antenna):
        ordered = _passes_in_order(antenna[order])
        if ordered is not None:
            numbers = np.empty_like(ordered)
            numbers[order] = ordered
            if (numbers.max() + 1) ** 2 <= len(numbers):  # the passes are at least as long as they are many
                return numbers
            options.append(numbers)
    return min(options, key=np.max, default=np.zeros(len(antenna), int))


def _orders(antenna: np.ndarray) -> Iterator[np.ndarray]:
    """The pulses as recorded; by elevation and then azimuth; and along rows that are parallel to an axis."""
    yield np.arange(len(antenna))
    x, y, z = antenna.T
    yield np.lexsort([np.arctan2(y, x), _levels(np.arctan2(z, np.hypot(x, y)), _ROUNDING)])
    tolerance = _ROUNDING * abs(antenna).max()
    x, y, z = (_levels(values, tolerance) for values in antenna.T)
    yield np.lexsort([x, y, z])
    yield np.lexsort([y, x, z])
    yield np.lexsort([z, x, y])


def _levels(values: np.ndarray, tolerance: float) -> np.ndarray:
    """The rank of each value, with those that differ by rounding alone ranked alike."""
    order = np.argsort(values)
    ranks = np.empty(len(values), int)
    ranks[order] = np.append(0, (np.diff(values[order]) > tolerance).cumsum())
    return ranks


def _passes_in_order(antenna: np.ndarray) -> np.ndarray | None:
    """(pulse,) pass numbers, or None if most pulses lie in no run."""
    moved = np.append(True, (antenna[1:] != antenna[:-1]).any(axis=1))
    places = antenna[moved]
    starts = _run_starts(places)
    lengths = np.diff(starts, append=len(places))
    long = lengths >= _SHORTEST_RUN
    if 2 * lengths[long].sum() < len(places):
        return None

    opens_pass = np.zeros(len(places), bool)
    runs = [places[start : start + length] for start, length in zip(starts[long], lengths[long], strict=True)]
    first = runs[0]  # of the present pass
    for start, previous, run in zip(starts[long][1:], runs, runs[1:], strict=False):
        if _abreast(run, previous) or _abreast(run, first):
            opens_pass[start], first = True, run
    return opens_pass.cumsum()[moved.cumsum() - 1]


def _run_starts(places: np.ndarray) -> np.ndarray:
    """Where the path jumps aside, turns back, or begins another turn of a circle."""
    steps = np.diff(places, axis=0)
    steps /= np.linalg.norm(steps, axis=1, keepdims=True)
    straight = np.einsum("pi,pi->p", steps[1:], steps[:-1]) > _SHARPEST_TURN  # at each inner place
    jump = ~np.append(straight, False) & ~np.append(False, straight)  # a step in line with neither neighbour
    corner = np.append(False, ~straight & ~jump[:-1] & ~jump[1:])
    breaks = np.flatnonzero(jump[: len(steps)] | corner[: len(steps)]) + 1

    starts = []
    for start, stop in zip([0, *breaks], [*breaks, len(places)], strict=True):
        starts.append(start)
        if stop - start > 2 * _SHORTEST_RUN:
            x, y, _ = (places[start:stop] - places[start:stop].mean(axis=0)).T
            angle = np.unwrap(np.arctan2(y, x))
            turns = np.maximum.accumulate(abs(angle - angle[0]) / (2 * np.pi) + 1e-6).astype(int)
            starts += (start + np.flatnonzero(np.diff(turns)) + 1).tolist()
    return np.array(starts)


def _abreast(run: np.ndarray, other: np.ndarray) -> bool:
    """Whether two runs lie side by side: not end to end, nor across the scene from one another."""
    for probing, probed in (run, other), (other, run):
        for probe in probing[[len(probing) // 4, len(probing) // 2, 3 * len(probing) // 4]]:
            nearest = ((probed - probe) ** 2).sum(axis=1).argmin()
            before, after = probed[np.clip([nearest - 3, nearest + 3], 0, len(probed) - 1)]
            between = (probe - before) @ (after - before) > 0 > (probe - after) @ (after - before)
            if between and 0.1 < nearest / (len(probed) - 1) < 0.9 and probe @ probed[nearest] > 0:
                return True
    return False
