"""The main job."""

import xarray as xr

from sarsparse.dictionary.spotlight import spotlight
from sarsparse.geometry import fit_grid, split_looks
from sarsparse.grid import Grid
from sarsparse.imaging.one_look import Solver, solve_look
from sarsparse.imaging.result import join_looks
from sarsparse.imaging.views import view_grid


def reconstruct(ph: xr.Dataset, grid: Grid) -> xr.Dataset:
    grid = fit_grid(ph, grid)
    shown = view_grid(grid, None)
    looks = split_looks(ph)
    return join_looks(
        [
            solve_look(look.index, spotlight(ph.isel(pulse=look.pulses), grid), grid, shown, Solver())
            for look in looks
        ]
    )
