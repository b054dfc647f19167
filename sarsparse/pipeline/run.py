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
from sarsparse.grid import Grid
from sarsparse.imaging.views import view_grid
from sarsparse.io.targets import Target
from sarsparse.model.region import Region
from sarsparse.pipeline import notes
from sarsparse.pipeline.checkpoints import digest, keep, recall
from sarsparse.pipeline.one_look import Solver, solve_look
from sarsparse.pipeline.saved_spotlights import flatten
from sarsparse.pipeline.scheduling import Job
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
        self._resumed = 0
        self._settings = settings_of(source, target) | asdict(solver) | {"calibration": _name(calibration)}

    def receive(self, index: int, spot: Spotlight) -> Iterator[Job]:
        """The job that solves this look, unless it was solved before."""
        grid = self._target.grid
        shown = view_grid(grid, None if self._source.holds_height else Region.around(spot, grid).plane)
        path = self._checkpoint(index, spot, shown)
        if path and (look := recall(path)) is not None:
            self._resumed += 1
            self._add(index, None, look)
        else:
            work = partial(solve_look, index, spot, grid, shown, self._solver, self._calibration)
            yield Job(work, partial(self._add, index, path))

    def _checkpoint(self, index: int, spot: Spotlight, shown: Grid) -> Path | None:
        """Named for the samples themselves, since file dates and attributes can outlive a change to them."""
        if self._checkpoints is None:
            return None
        setup = repr((self._target.grid, shown, self._solver, self._settings["calibration"], _versions()))
        key = digest([setup, *(array for _, array in flatten(spot))])
        return self._checkpoints / f"look-{index}-{key}.npz"

    def _add(self, index: int, path: Path | None, look: LookResult) -> list[Job]:
        if path:
            keep(look, path)
        if self._looks:
            _share_views(look, next(iter(self._looks.values())))
        self._looks[index] = look
        self._tally.add()
        return []

    def result(self, attrs: dict[str, Any]) -> xr.Dataset:
        """The looks joined and fused, with `attrs` from the source. The single looks are let go."""
        result = join_looks([self._looks.pop(index) for index in sorted(self._looks)])
        said = [*attrs["notes"].splitlines(), *notes.findings(result, self._calibration is not None)]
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
