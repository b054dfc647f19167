"""Phase history as a folder of Gotcha MAT files."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from scipy.io import savemat

from sarsparse.errors import InputError
from sarsparse.io.files import PathLike, atomic, refuse_existing
from sarsparse.io.selection import whole_degrees
from sarsparse.phase_history import Outline


def write_gotcha(ph: xr.Dataset, folder: PathLike, overwrite: bool = False) -> list[Path]:
    """Write a file for each pass, polarization and degree, named and typed as AFRL's are, and list them.

    Positions are rounded to float32, and ``r0`` is their distance from the origin. What the reference range
    differs from that distance by goes in ``af.r_correct``, so the rounding does not disturb the phase.
    """
    plan = _plan(Outline.of(ph), Path(folder).expanduser())
    if not overwrite:
        for path in plan:
            refuse_existing(path)
    for path, pulses in plan.items():
        with atomic(path) as draft:
            savemat(draft, {"data": _struct(ph.isel(pulse=pulses))})
    return list(plan)


def _plan(outline: Outline, folder: Path) -> dict[Path, np.ndarray]:
    """The pulses of each file."""
    plan = {}
    for pulses in outline.track_pulses:
        number, channel = outline.pass_id[pulses[0]], outline.polarization[pulses[0]]
        if not 0 <= number < 1_000_000:
            raise InputError(f"the name of a Gotcha file cannot hold the pass number {number}")
        degrees = whole_degrees(outline.azimuth[pulses])
        for degree in np.unique(degrees):
            path = folder / f"pass{number}/{channel}/data_3dsar_pass{number}_az{degree + 1:03d}_{channel}.mat"
            if path in plan:
                raise InputError(f"the pulses of {path.name} would differ in frequency: use save instead")
            plan[path] = pulses[degrees == degree]
    if len(set(np.diff(outline.sample))) != 1 or outline.sample[1] < outline.sample[0]:
        raise InputError("a Gotcha file needs two or more evenly rising frequencies: use save instead")
    return plan


def _struct(ph: xr.Dataset) -> dict[str, Any]:
    ph = ph.isel(sample=ph["sample"].values < ph["sample_count"].values[0])
    frequency = ph["start_frequency"].values[0] + ph["frequency_step"].values[0] * ph["sample"].values
    antenna = ph["antenna"].values
    rounded = antenna.astype(np.float32).astype(float)
    shift = ph["reference_range"].values - np.linalg.norm(antenna, axis=1)
    rows = dict(zip("xyz", rounded.T, strict=True))
    rows |= {"r0": np.linalg.norm(rounded, axis=1), "th": ph["azimuth"].values, "phi": ph["elevation"].values}
    return {
        "fp": ph["signal"].transpose("sample", "pulse").values.astype(np.complex64),
        "freq": frequency.astype(np.float32)[:, None],
        **{name: row.astype(np.float32) for name, row in rows.items()},
        # Past a few metres, float32 would cost phase.
        "af": {
            "r_correct": shift.astype("f4" if abs(shift).max() < 10 else "f8"),
            "ph_correct": np.zeros(len(shift), "f4"),
        },
    }
