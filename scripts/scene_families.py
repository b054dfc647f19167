"""Seeded scenes with known truth, seen by a radar like Gotcha's, and scores against that truth."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import sarsparse as ss
from sarsparse.geometry import direction

AXES = ["x", "y", "z"]
RADIUS = 0.15  # m, within which a row is right
BOX = ss.Grid((0, 0, 1), (8, 8, 4), 0.1)


@dataclass(frozen=True)
class Family:
    """Scatterers placed at random in a body of `size`, with a uniform SNR in dB and either bounce."""

    count: int = 40
    snr_db: tuple[float, float] = (18, 45)
    size: tuple[float, float, float] = (4.6, 1.8, 1.5)
    twin_gap: float = 0.0  # m to a twin of each, in the slant plane
    lines: int = 0
    field: bool = False  # clutter, neighbouring cars, a bright reflector, system errors
    span: float = 5.0  # degrees; with more, each scatterer shows over part of the circle
    radar: ss.Radar = ss.Radar()


FIELD = Family(snr_db=(22, 45), field=True)
FAMILIES = {
    "car": Family(),
    "narrow": Family(radar=ss.Radar(elevations=(44.27, 44.18, 44.10, 44.01, 43.92, 43.53, 43.01, 43.06))),
    "dense": Family(count=120),
    "pairs": Family(count=8, snr_db=(38, 42), twin_gap=0.12),
    "lines": Family(count=20, snr_db=(22, 40), lines=4),
    "faint": Family(count=30, snr_db=(6, 15)),
    "field": FIELD,
    "empty": replace(FIELD, count=0),
    "three-pass": Family(radar=ss.Radar(elevations=(43.0, 44.1, 45.7))),
    "two-pass": Family(radar=ss.Radar(elevations=(43.0, 44.6))),
    "ku-hh": Family(
        radar=ss.Radar((16e9, 16.9e9), elevations=(30, 30.3, 30.9, 31.2, 31.8), polarizations=("HH",))
    ),
}
CIRCLE = Family(count=400, snr_db=(22, 42), span=360)


def body(rng: np.random.Generator, count: int, snr_db: tuple[float, float], size=Family.size) -> pd.DataFrame:
    along, across, up = (rng.random((count, 3)) * size).T
    ground = (along - size[0] / 2 + 1j * (across - size[1] / 2)) * np.exp(2j * np.pi * rng.random())
    strengths = {"snr_db": rng.uniform(*snr_db, count), "bounce": rng.choice(["odd", "even"], count)}
    return pd.DataFrame({"x": ground.real, "y": ground.imag, "z": up, **strengths, "length": 0.0})


def shifted(scene: pd.DataFrame, offset: np.ndarray) -> pd.DataFrame:
    return scene.assign(**dict(zip(AXES, (scene[AXES].values + offset).T, strict=True)))


def make(family: Family, seed: int) -> tuple[xr.Dataset, pd.DataFrame]:
    """Phase history, and the scatterers that are in the box."""
    rng = np.random.default_rng(seed)
    first = 0 if family.span == 360 else rng.integers(0, 360 - family.span)
    facing = first + family.span / 2
    truth = body(rng, family.count, family.snr_db, family.size)
    if family.twin_gap:
        turn = rng.uniform(0, 2 * np.pi, (family.count, 1))
        toward = np.cos(turn) * direction(facing, 44) + np.sin(turn) * direction(facing + 90, 0)
        twins = body(rng, family.count, family.snr_db).assign(**truth[AXES])
        truth = pd.concat([truth, shifted(twins, family.twin_gap * toward)])
    if family.lines:
        headings = facing + 90 + rng.uniform(-1.5, 1.5, family.lines)
        lines = body(rng, family.lines, (45, 55))
        truth = pd.concat(
            [truth, lines.assign(length=rng.uniform(0.8, 4.5, family.lines), heading_deg=headings)]
        )
    if family.span > 5:
        widths = 1.665 * rng.uniform(8, 20, len(truth))
        truth = truth.assign(facing_deg=rng.uniform(0, 360, len(truth)), beamwidth_deg=widths)

    scene, faults = truth, {}
    if family.field:
        cars = [shifted(body(rng, 15, (22, 42)), 8.2 * direction(facing + turn, 0)) for turn in (0, 90, 180)]
        scene = pd.concat([truth, *cars, shifted(body(rng, 1, (55, 55)), 12 * direction(facing - 90, 0))])
        errors = ss.SystemErrors(channel_phase=0.3, seed=seed)
        faults = {"clutter": ss.Clutter(size=30), "errors": errors}
    ph = ss.simulate(scene, family.radar, (first, first + family.span), seed=seed, **faults)
    return ph, truth.reset_index(drop=True)


def pairing(truth: pd.DataFrame, found: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The true and the found rows that pair off, one to one, within the radius."""
    distance = cdist(truth[AXES].to_numpy(float), found[AXES].to_numpy(float))
    left, right = linear_sum_assignment(np.minimum(distance / RADIUS, 10) ** 2 + 100 * (distance >= RADIUS))
    near = distance[left, right] < RADIUS
    return truth.iloc[left[near]], found.iloc[right[near]]


def scores(truths: list[pd.DataFrame], tables: list[pd.DataFrame]) -> dict[str, float]:
    """Figures pooled over scenes. Detections are rows of probability 0.5 or more."""
    scenes = list(zip(truths, tables, strict=True))
    pairs = [pairing(truth, table.query("probability >= 0.5")) for truth, table in scenes]
    true, found = (pd.concat(side, ignore_index=True) for side in zip(*pairs, strict=True))
    hits = np.concatenate(
        [(cdist(*(side[AXES].to_numpy(float) for side in scene)) < RADIUS).any(axis=0) for scene in scenes]
    )
    stated = np.concatenate([table["probability"] for table in tables])
    gaps = np.bincount(np.minimum(stated * 10, 9).astype(int), stated - hits)
    error = found[AXES] - true[AXES]
    sigma = found[[f"sigma_{axis}" for axis in AXES]].to_numpy()
    return {
        "detections": int((stated >= 0.5).sum()),
        "f1": 2 * len(true) / max(sum(map(len, truths)) + (stated >= 0.5).sum(), 1),
        "rms_cm": 100 * np.sqrt((error**2).sum(axis=1).mean()),
        "bounce": (found["bounce"] == true["bounce"]).mean(),
        "in_ellipsoid": (((error / sigma) ** 2).sum(axis=1, skipna=False) < 7.81).mean(),
        "calibration_error": abs(gaps).sum() / max(len(stated), 1),
    }
