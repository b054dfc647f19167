"""Checks on the measured Gotcha files: ghosts, added points, vehicles and held-out prediction.

SARSPARSE_DATA=... python scripts/measured.py
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import sarsparse as ss
from sarsparse.phase_history import wavenumber

FOLDER = Path(os.environ["SARSPARSE_DATA"], "gotcha")
SURVEY_OFFSET = np.array([0.06, -0.49])  # of positions in the data, m
LAYOVER = 2.0  # m toward the radar, of the top of a vehicle
ALIASED = 30.0  # m in y, past which half the pulses no longer hold a vehicle's box
L1_PENALTIES = (0.003, 0.01, 0.02, 0.04, 0.08, 0.16)


def plane(x, y, size):
    return ss.Grid((x, y, 0), (size, size, 0))


def detections(result):
    return np.column_stack([result.x, result.y])[result.probability >= 0.5]


def ghosts(ph):
    for name, place in {"top hat": (-16, 21), "grass": (10, 35), "road": (-20, 12)}.items():
        print(f"{name}: {len(detections(ss.reconstruct(ph, plane(*place, 6))))} rows at 0.5 or more")


def added_points(ph, count=5, trials=4):
    """Points 22 dB above the mean power of the image that they are put in."""
    rng, errors, extra = np.random.default_rng(0), [], 0
    band = wavenumber(ph.start_frequency + ph.frequency_step * ph["sample"])
    for place in [(10, 35), (-20, 12)] * trials:
        grid = plane(*place, 6)
        level = float(np.sqrt((abs(ss.backproject(ph, grid)) ** 2).mean())) * 10 ** (22 / 20)
        points = grid.center + rng.uniform(-2.5, 2.5, (count, 3)) * [1, 1, 0]
        delays = cdist(points, ph.antenna) - ph.reference_range.values
        echo = np.exp(1j * (rng.uniform(0, 2 * np.pi, (count, 1, 1)) - delays[..., None] * band)).sum(axis=0)
        found = detections(ss.reconstruct(ph.assign(signal=ph.signal + (level * echo).astype("c8")), grid))
        errors += list(cdist(points[:, :2], found).min(axis=1))
        extra += len(found) - count
    print(f"{len(errors)} added points: worst error {max(errors):.3f} m, {extra} other rows")


def held_out(ph, grid, **options):
    """Error in dB, and model size, of the box's image from the odd pulses, fitted on the even ones."""
    odd = (np.arange(ph.sizes["pulse"]) % 2 == 1)[:, None]
    result = ss.reconstruct(ph.assign(signal=ph.signal * ~odd), grid, **options)
    truth, predicted = (
        ss.backproject(data.assign(signal=data.signal * odd), grid) for data in (ph, ss.predict(result, ph))
    )
    error = abs(truth - predicted) ** 2
    return 10 * np.log10(float(error.sum() / (abs(truth) ** 2).sum())), int(
        ((result.component_inclusion > 0.5) & grid.contains(result.component_position * [1, 1, 0])).sum()
    )


def vehicles(ph):
    rows = []
    for car in pd.read_csv(FOLDER / "vehicles.csv").query("visible_in_data == 1").itertuples():
        center = np.array([car.x_m, car.y_m]) + SURVEY_OFFSET
        grid = plane(*center, 8)
        rows.append(
            {"vehicle": car.name, **_on_footprint(detections(ss.reconstruct(ph, grid)) - center, car)}
        )
        if abs(center[1]) > ALIASED:
            continue
        rows[-1]["error_db"], rows[-1]["returns"] = held_out(ph, grid)
        rows[-1]["points_only_db"] = held_out(ph, grid, lines=False)[0]
        rows[-1]["l1_db"], rows[-1]["l1_nonzeros"] = min(
            held_out(ph, grid, method="l1", l1_penalty=penalty) for penalty in L1_PENALTIES
        )
    print(pd.DataFrame(rows).round(2).to_string(index=False))


def _on_footprint(offsets, car):
    """A heading of 0° lies along y. The radar is toward +x."""
    lowered = offsets[:, None] - np.linspace([0, 0], [LAYOVER, 0], 9)
    turned = (lowered @ [1, 1j]) * np.exp(-1j * np.radians(car.heading_deg))
    inside = (abs(turned.imag) < car.length_m / 2 + 0.3) & (abs(turned.real) < car.width_m / 2 + 0.3)
    return {"rows": len(offsets), "on_footprint": int(inside.any(axis=1).sum())}


if __name__ == "__main__":
    history = ss.load(FOLDER).load()
    ghosts(history)
    added_points(history)
    vehicles(history)
