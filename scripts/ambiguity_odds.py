"""Whether the stated odds of two heights match how often each is right, over many simulated noise draws.

    python scripts/ambiguity_odds.py [draws]

Five nearly even passes put a strong sidelobe about a metre above and below every scatterer.
"""

import sys

import numpy as np
import pandas as pd
import xarray as xr

import sarsparse as ss
from sarsparse.results.ambiguity import find_ambiguities

RADAR = ss.Radar(samples=64, pulses_per_degree=13, elevations=(43.0, 43.66, 44.26, 44.93, 45.54))
GRID = ss.Grid(center=(0, 0, 0.8), size=(3, 8, 1.6))
EDGES = [0, 0.15, 0.35, 0.65, 0.85, 1]


def draw(seed: int) -> tuple[np.ndarray, xr.Dataset]:
    """(scatterer, 3) true positions, at random heights, and their reconstruction."""
    rng = np.random.default_rng(seed)
    y = np.linspace(-3.5, 3.5, 8)
    x, z = rng.uniform(-0.4, 0.4, len(y)), rng.uniform(0, 1.6, len(y))
    scene = {"x": x, "y": y, "z": z, "snr_db": rng.uniform(14, 20, len(y))}
    return np.column_stack([x, y, z]), ss.reconstruct(ss.simulate(scene, RADAR, seed=seed), GRID, workers=1)


def claims(truth: np.ndarray, result: xr.Dataset) -> list[dict]:
    """Each height that the report names in an ambiguity: its stated probability, and whether it is right."""
    return [
        {
            "stated": option.probability,
            "right": np.linalg.norm(truth - mark.position, axis=1).min() < ambiguity.sight.radius,
            "first": option is ambiguity.explanations[0],
        }
        for ambiguity in find_ambiguities(result)
        if ambiguity.causes[0] == "height sidelobe"
        for option, mark in zip(ambiguity.explanations, ambiguity.marks, strict=True)
        if len(option.members) == 1
    ]


def main(draws: int = 100) -> None:
    table = pd.DataFrame([claim for seed in range(draws) for claim in claims(*draw(seed))])
    summary = {"heights": ("right", "size"), "stated": ("stated", "mean"), "right": ("right", "mean")}
    print(table.groupby(pd.cut(table["stated"], EDGES), observed=True).agg(**summary).round(3))
    print(table.groupby("first").agg(**summary).round(3))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
