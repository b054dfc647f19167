"""Gotcha files into memory, beside a plain `scipy.io.loadmat` loop that keeps its arrays.

The files are simulated, with the size and layout of the measured ones, and lie in the page cache.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.io import loadmat, savemat

import sarsparse as ss
from sarsparse.geometry import direction
from sarsparse.phase_history import tracks

PULSES, SAMPLES = 118, 424


def write_files(folder: Path, degrees: int) -> None:
    """Eight passes of HH and VV, with autofocus."""
    rng = np.random.default_rng(0)
    signal = rng.standard_normal((SAMPLES, PULSES, 2), np.float32).view(np.complex64)[..., 0]
    frequency = np.linspace(9.288e9, 9.910e9, SAMPLES, dtype=np.float32)[:, None]
    for number, degree in np.ndindex(8, degrees):
        azimuth, elevation = degree + (np.arange(PULSES) + 0.5) / PULSES, np.full(PULSES, 43 + number / 3)
        rows = dict(zip("xyz", 10158 * direction(azimuth, elevation).T, strict=True))
        rows |= {"r0": np.full(PULSES, 10158), "th": azimuth, "phi": elevation}
        data = {"fp": signal, "freq": frequency} | {name: row.astype("f4") for name, row in rows.items()}
        data["af"] = {name: rng.random(PULSES, np.float32) for name in ("r_correct", "ph_correct")}
        for channel in ("HH", "VV"):
            savemat(folder / f"data_3dsar_pass{number + 1}_az{degree + 1:03d}_{channel}.mat", {"data": data})


def best(job: Callable[[], object], repeats: int = 5) -> float:
    """Seconds of the quickest run, after one to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def run(quick: bool = False) -> list[dict]:
    degrees = 5 if quick else 45
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder, degrees)
        look = ss.load(folder, azimuth=(0, 5))
        first = loadmat(folder / "data_3dsar_pass1_az001_HH.mat", simplify_cells=True)["data"]
        expected = first["fp"].T * np.exp(1j * first["af"]["ph_correct"].astype(float))[:, None]
        error = abs(look["signal"][:PULSES].values - expected).max() / abs(expected).max()
        return [
            {
                "path": f"ss.load(...).load(), {16 * degrees} files",
                "seconds": best(lambda: ss.load(folder).load()),
                "peer": "scipy.io.loadmat loop, no autofocus",
                "peer_seconds": best(lambda: [loadmat(path) for path in sorted(folder.glob("*.mat"))]),
                "accuracy": f"{20 * np.log10(error):.0f} dB from float64 autofocus",
            },
            {"path": f"ss.load(...), lazily, {16 * degrees} files", "seconds": best(lambda: ss.load(folder))},
            {
                "path": "reading the 80 files of one look",
                "seconds": best(lambda: sum(len(track.pulses) for track in tracks(look))),
            },
        ]


if __name__ == "__main__":
    print(*run(), sep="\n")
