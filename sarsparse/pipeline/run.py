"""One run: the looks of each target, solved or recalled as their spotlights come in, and then joined."""

import json
import platform
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from sarsparse import __version__
from sarsparse._progress import Progress
from sarsparse.errors import InputError
from sarsparse.fusion.cloud import fuse
from sarsparse.fusion.common_height import Site
from sarsparse.fusion.radar_prior import Measured
from sarsparse.grid import Grid
from sarsparse.imaging.views import view_grid
from sarsparse.io.targets import Target
from sarsparse.model.region import Region
from sarsparse.pipeline import notes, settling_notes
from sarsparse.pipeline.checkpoints import digest, keep, recall
from sarsparse.pipeline.clues import Clues
from sarsparse.pipeline.one_look import Solver, solve_look
from sarsparse.pipeline.saved_spotlights import flatten
from sarsparse.pipeline.scheduling import Job
from sarsparse.pipeline.settling import Solved
from sarsparse.pipeline.sources import Source, settings_of
from sarsparse.results.schema import VIEW_VARIABLES, LookResult, join_looks
from sarsparse.spotlight.samples import Spotlight


class Tally:
    """Counts finished steps for a `progress` function."""

    def __init__(self, total: int, progress: Progress | None) -> None:
        self._done, self._total, self._progress = 0, total, progress
        self.add(0)

    def add(self, steps: int = 1) -> None:
        self._done += steps
        if self._progress:
            self._progress(self._done, self._total)


@cache
def _versions() -> str:
    libraries = {name: version(name) for name in ("numpy", "scipy", "numba", "finufft", "xarray")}
    return json.dumps({"sarsparse": __version__, "python": platform.python_version(), **libraries})


class TargetRun:
    """The looks of one target."""

    def __init__(
        self,
        source: Source,
        target: Target,
        solver: Solver,
        calibration: xr.Dataset | None,
        checkpoints: Path | None,
        tally: Tally,
    ) -> None:
        self._source, self._target, self._solver, self._calibration = source, target, solver, calibration
        self._checkpoints, self._tally = checkpoints, tally
        self._looks: dict[int, LookResult] = {}
        self.solved: dict[int, Solved] = {}  # the same looks, where there is anything to settle
        self._first_views: LookResult = {}
        self._resumed = 0
        self._settings = settings_of(source, target) | asdict(solver) | {"calibration": _name(calibration)}

    def receive(self, index: int, spot: Spotlight) -> Iterator[Job]:
        """The job that solves this look, unless it was solved before."""
        return self._solve(index, spot, None)

    def _solve(self, index: int, spot: Spotlight, start: Measured | None) -> Iterator[Job]:
        region = Region.around(spot, self._target.grid)
        grid, plane = self._target.grid, region.plane
        if plane is not None and region.axis == 2 and self._solver.ground_z is not None:
            plane = Site(grid, self._solver.ground_z, 0).level
            grid = grid.flattened(plane)
        shown = view_grid(self._target.grid, None if self._source.holds_height else plane)
        path = self._checkpoint(index, spot, shown, start)
        if path and (look := recall(path)) is not None:
            self._resumed += start is None
            self._add(index, spot, None, look)
        else:
            work = partial(solve_look, index, spot, grid, shown, self._solver, self._calibration, start)
            yield Job(work, partial(self._add, index, spot, path))

    def _checkpoint(self, index: int, spot: Spotlight, shown: Grid, start: Measured | None) -> Path | None:
        """Named for the samples themselves, since file dates and attributes can outlive a change to them."""
        if self._checkpoints is None:
            return None
        setup = repr((self._target.grid, shown, self._solver, self._settings["calibration"], _versions()))
        offsets = [start.phase, start.range, start.cross_range] if start else []
        key = digest([setup, *offsets, *(array for _, array in flatten(spot))])
        return self._checkpoints / f"look-{index}-{key}.npz"

    def _add(self, index: int, spot: Spotlight, path: Path | None, look: LookResult) -> list[Job]:
        if path:
            keep(look, path)
        if index not in self._looks:
            self._tally.add()
        self._looks[index] = look
        if self._solver.method != "l1":
            clues = Clues.taken_from(look)
            in_doubt = self._solver.self_calibrate and (clues.is_blind or clues.height_in_doubt)
            again = partial(self._solve, index, spot) if in_doubt else None  # the others' samples are let go
            self.solved[index] = Solved(self._target, look, clues, again)
            if again:
                return []
        self._first_views = self._first_views or look
        _share_views(look, self._first_views)
        return []

    def result(self, attrs: dict[str, Any]) -> xr.Dataset:
        """The looks joined and fused, with `attrs` from the source. The single looks are let go."""
        self.solved.clear()
        result = join_looks([self._looks.pop(index) for index in sorted(self._looks)])
        said = [
            *settling_notes.about_heights(result, self._solver.ground_z),
            *attrs["notes"].splitlines(),
            *notes.findings(result),
            *settling_notes.about_bounces(result),
        ]
        result.attrs = attrs | {
            "name": self._target.name,
            "version": __version__,
            "versions": _versions(),
            "settings": json.dumps(self._settings),
            "notes": "\n".join(said),
            "solved_looks": result.sizes["look"],
            "resumed_looks": self._resumed,
        }
        return fuse(result)


def _share_views(look: LookResult, first: LookResult) -> None:
    """Make both hold one array of the greater of their views, so that memory does not grow with the looks."""
    for name in VIEW_VARIABLES:
        look[name] = np.maximum(first[name], look[name], out=first[name])


def _name(calibration: xr.Dataset | None) -> str | None:
    if calibration is None:
        return None
    if not isinstance(calibration, xr.Dataset):
        raise InputError("expected a calibration from sarsparse.calibrate, or one read by read_netcdf")
    arrays = sorted((str(name), variable.values) for name, variable in calibration.variables.items())
    return digest(values.astype(str) if values.dtype == object else values for _, values in arrays)
