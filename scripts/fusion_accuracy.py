"""How well looks fuse, on simulated scenes: faint scatterers, and the footprint of a car.

    python scripts/fusion_accuracy.py FOLDER [--seeds 1 2 3] [--scenes faint car ...]

FOLDER keeps the solved looks, so a second run only fuses them again.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scene_families import AXES, RADIUS, scores
from scipy.spatial.distance import cdist

import sarsparse as ss
from sarsparse import demo_scene
from sarsparse.fusion.cloud import fuse

SCENES = ["faint", "overlap", "errors", "overlap-errors", "car"]
RADAR = ss.Radar(samples=64, pulses_per_degree=13)
BOX = ss.Grid(center=(0, 0, 1), size=(4, 4, 2.4))
SPAN = (0, 40)


def faint(seed: int) -> pd.DataFrame:
    """36 faint scatterers, a sixth of them flashes one look wide, and four bright ones."""
    rng = np.random.default_rng(seed)
    scene = pd.DataFrame(rng.uniform([-1.9, -1.9, 0], [1.9, 1.9, 2], (40, 3)), columns=AXES)
    return scene.assign(
        snr_db=np.concatenate([rng.uniform(11, 16, 6), rng.uniform(6, 14, 30), rng.uniform(30, 42, 4)]),
        bounce=rng.choice(["odd", "even"], 40),
        facing_deg=rng.uniform(*SPAN, 40),
        beamwidth_deg=np.append(np.full(6, 4.0), rng.uniform(13, 60, 34)),
    )


def car(seed: int) -> tuple[pd.DataFrame, dict[str, float]]:
    """The demo car, turned and stretched at random, and its true footprint."""
    rng, scene = np.random.default_rng(seed), demo_scene.car()
    heading, (along, across) = rng.uniform(0, 180), rng.uniform(0.88, 1.05, 2)
    own = (scene["x"] + 1j * scene["y"]).to_numpy() * np.exp(-1j * np.radians(2.5))
    turned = (own.real * along + 1j * own.imag * across) * np.exp(1j * np.radians(heading))
    scene = scene.assign(
        x=turned.real,
        y=turned.imag,
        length=scene["length"] * np.where(scene["heading_deg"] < 45, along, across),
        heading_deg=scene["heading_deg"] + heading - 2.5,
        facing_deg=scene["facing_deg"] + heading - 2.5,
    )
    return scene, {"length": 4.5 * along, "width": 1.8 * across, "heading_deg": heading}


def solve(name: str, seed: int) -> xr.Dataset:
    """The reconstruction of one scene."""
    errors = ss.SystemErrors(seed=seed)
    if name == "car":
        ph = ss.simulate(car(seed)[0], RADAR, (0, 360), clutter=ss.Clutter(size=9), errors=errors, seed=seed)
        return ss.reconstruct(ph, ss.Grid(center=(0, 0, 0.8), size=(5.6, 5.6, 2.4)), workers=1)
    ph = ss.simulate(faint(seed), RADAR, SPAN, errors=errors if "errors" in name else None, seed=seed)
    return ss.reconstruct(ph, BOX, overlap=0.5 if "overlap" in name else 0, workers=1)


def solved(folder: Path, name: str, seed: int) -> xr.Dataset:
    """As `solve`, but kept in `folder`."""
    path = folder / f"{name}-{seed}.nc"
    if not path.exists():
        ss.save(solve(name, seed), path)
    return ss.read_netcdf(path)


def merged(rows: pd.DataFrame) -> pd.DataFrame:
    """The pooled rows of all looks, less each that has a likelier one within the radius."""
    rows = rows.sort_values(["probability", "snr_db"], ascending=False)
    near, kept = cdist(rows[AXES], rows[AXES]) < RADIUS, []
    for row in range(len(rows)):
        if not near[row, kept].any():
            kept.append(row)
    return rows.iloc[kept]


def faint_study(folder: Path, name: str, seeds: list[int]) -> pd.DataFrame:
    """The fused cloud against the looks pooled, as they are and with near rows merged."""
    results = [fuse(solved(folder, name, seed)) for seed in seeds]
    pooled, truths = [ss.scatterer_table(result) for result in results], [faint(seed) for seed in seeds]
    clouds = {"fused": map(ss.cloud_table, results), "pooled": pooled, "merged": map(merged, pooled)}
    return pd.DataFrame({kind: scores(truths, list(cloud)) for kind, cloud in clouds.items()}).T[
        ["f1", "calibration_error"]
    ]


def car_study(folder: Path, name: str, seeds: list[int]) -> pd.DataFrame:
    """Errors of the footprint and of the ends of its intervals, and what became of the car's scatterers."""
    rows = {}
    for seed in seeds:
        result, (scene, truth) = fuse(solved(folder, name, seed)), car(seed)
        errors = {
            size + end: (result[f"footprint_{size}{end}"].item() - value + 90) % 180 - 90
            for size, value in truth.items()
            for end in ("", "_low", "_high")
        }
        cloud = ss.cloud_table(result)
        lines = len(cloud.query("length > 0 and probability >= 0.5"))
        rows[seed] = errors | {"lines": lines, "f1": scores([scene], [cloud])["f1"]}
    return pd.DataFrame(rows).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--scenes", nargs="+", choices=SCENES, default=SCENES)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.scenes:
        table = (car_study if name == "car" else faint_study)(args.folder, name, args.seeds)
        print(name, table.round(3).to_string(), sep="\n", end="\n\n")


if __name__ == "__main__":
    main()
