"""`ss.backproject` beside fastsar, on the measured Gotcha files, with errors against a direct float64 sum.

fastsar is given every advantage: its formers are built before the clock starts, and each of its modes is
tried. Its threads follow OMP_NUM_THREADS and ours NUMBA_NUM_THREADS, so set both or neither.
"""

import os
import timeit
from functools import partial
from pathlib import Path

import fastsar
import numpy as np

import sarsparse as ss
from sarsparse.phase_history import tracks

PLANE = ss.Grid((-0.1, -0.1, 0), (102.2, 102.2, 0), 0.2)  # 512², with a pixel on the origin as fastsar has
VOLUME = ss.Grid((20.7, -18.7, 1), (8, 8, 4), 0.1)
EXACT_MODES = [("linear", 8), ("linear", 16), ("linear", 32), ("cubic", 4), ("cubic", 8)]
GOOD_DB = -60


def direct_sum(track, positions):
    """The matched filter at (point, 3) positions, in float64."""
    delays = np.linalg.norm(track.antenna - positions[:, None], axis=-1) - track.reference_range
    sums = [np.vdot(np.exp(-1j * np.outer(delay, track.wavenumber)), track.signal) for delay in delays]
    return np.array(sums) / track.signal.size


def peer_arguments(track, grid):
    arguments = track.antenna, track.frequency[0], track.frequency_step, len(track.frequency)
    return (*arguments, *grid.shape[:2], *grid.spacing[:2]), {
        "backend": "cpu",
        "window": False,
        "ref": track.reference_range,
    }


def exact_peer(track, grid, interp, upsample):
    """fastsar's exact backprojection, plane by plane."""
    arguments, options = peer_arguments(track, grid)
    x, y = np.add(grid.center, grid.steps / 2)[:2]
    formers = [
        fastsar.ExactFormer(*arguments, **options, interp=interp, upsample=upsample, center=(x, y, z))
        for z in grid.axes[2]
    ]
    return lambda: np.stack([former(track.signal) for former in formers], -1)


def factorised_peer(track, grid):
    arguments, options = peer_arguments(track, grid)
    return partial(fastsar.ImageFormer(*arguments, **options), track.signal)


def measure(form, voxels, truth, repeats, rescale=False):
    """Best time in seconds, and error in dB. `rescale` forgives a constant factor."""
    values = np.ravel(form())[voxels].astype(complex)
    if rescale:
        values *= np.vdot(values, truth) / np.vdot(values, values)
    error = 20 * np.log10(np.linalg.norm(values - truth) / np.linalg.norm(truth))
    return min(timeit.repeat(form, number=1, repeat=repeats)), error


def compare(name, ph, grid, quick):
    (track,) = tracks(ph)
    voxels = np.random.default_rng(0).integers(np.prod(grid.shape), size=100 if quick else 1000)
    score = partial(
        measure, voxels=voxels, truth=direct_sum(track, grid.positions(voxels)), repeats=2 if quick else 5
    )
    seconds, error = score(lambda: ss.backproject(ph, grid).values)
    exact = {mode: score(exact_peer(track, grid, *mode), rescale=True) for mode in EXACT_MODES}
    mode = min((mode for mode in exact if exact[mode][1] <= GOOD_DB), key=exact.get)
    peers = {"fastsar exact ({}, {}× upsampled)".format(*mode): exact[mode]}
    if grid is PLANE:
        peers["fastsar factorised"] = score(factorised_peer(track, grid), rescale=True)
    return [
        {
            "path": f"ss.backproject, {len(track.pulses)} measured pulses onto {name}",
            "seconds": seconds,
            "peer": peer,
            "peer_seconds": peer_seconds,
            "accuracy": f"error {error:.0f} dB; peer {peer_error:.0f} dB",
        }
        for peer, (peer_seconds, peer_error) in peers.items()
    ]


def run(quick: bool = False) -> list[dict]:
    ph = ss.load(Path(os.environ["SARSPARSE_DATA"]) / "gotcha").load()
    return compare("512 × 512", ph, PLANE, quick) + compare("81 × 81 × 41", ph, VOLUME, quick)


if __name__ == "__main__":
    print(*run(), sep="\n")
