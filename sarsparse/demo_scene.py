"""The demo: a simulated car, seen from the whole circle by eight passes in HH and VV."""

from importlib.resources import files

import pandas as pd
import xarray as xr

from sarsparse.grid import Grid
from sarsparse.simulator import Radar, simulate

# Gotcha's band and passes, sampled for an unambiguous scene of 20 m.
RADAR = Radar(samples=84, pulses_per_degree=17)
GRID = Grid(center=(0, 0, 0.8), size=(6, 4, 2.4), spacing=0.1)


def car() -> pd.DataFrame:
    """The scene, as `simulate` takes it: a saloon 4.5 m by 1.8 m by 1.45 m at the origin, heading 2.5°."""
    with files("sarsparse").joinpath("demo_car.csv").open("rb") as file:
        return pd.read_csv(file)


def demo_data(azimuth: tuple[float, float] = (0, 360), seed: int = 0) -> tuple[xr.Dataset, Grid]:
    """The car's phase history over `azimuth` (degrees), and the box that holds the car."""
    return simulate(car(), RADAR, azimuth, seed=seed), GRID
