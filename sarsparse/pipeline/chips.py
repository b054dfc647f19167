"""A collection of chips, each solved on its own, so that the results can serve as a library."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

from sarsparse._progress import Progress, progress_function
from sarsparse.errors import InputError
from sarsparse.geometry import aperture
from sarsparse.grid import Grid
from sarsparse.io.loader import load
from sarsparse.io.sources import Source, find_chips
from sarsparse.io.targets import Target
from sarsparse.phase_history import Outline
from sarsparse.pipeline.reconstruct import NoHeightWarning, reconstruct_targets
from sarsparse.pipeline.run import Tally
from sarsparse.pipeline.scheduling import Job, check_workers, run_jobs
from sarsparse.pipeline.workers import Workers

_SIDE = 12.0  # m, of the default box; it holds a tank with its gun at any heading
_SHARE = 0.9  # of a smaller chip that the default box takes


def reconstruct_chips(
    source: Source,
    grid: Grid | None = None,
    *,
    workers: int | None = None,
    client: Any = None,
    progress: Progress | bool | None = None,
    **options: Any,
) -> dict[str, xr.Dataset]:
    """The result of each MSTAR or SAMPLE chip, by its path within `source`.

    Each keeps the attributes `target_type` and `target_azimuth` of its chip.

    Args:
        source: a folder, a pattern or a list of files, as for `load`.
        grid: the box in every chip. None takes the middle 12 × 12 m, or most of a smaller chip.
        progress: called with (chips done, chips in all). True counts them on standard error.
        options: those of `reconstruct`, as are `workers` and `client`.
    """
    paths = find_chips(source)
    if not paths:
        raise InputError("the source holds other data than MSTAR or SAMPLE chips: use load and reconstruct")
    box = default_box if grid is None else lambda _: grid
    return solve_chips(paths, load, box, workers, client, progress_function(progress), **options)


def default_box(ph: xr.Dataset) -> Grid:
    """A plane round the middle of a chip."""
    side = min(_SIDE, float(f"{_SHARE * aperture(Outline.of(ph)).extent[:2].min():.2g}"))
    return Grid((0, 0, 0), (side, side, 0))


def solve_chips(
    paths: Mapping[str, str],
    read: Callable[[str], xr.Dataset],
    box: Callable[[xr.Dataset], Grid],
    workers: int | Workers | None,
    client: Any,
    progress: Progress | None,
    checkpoints: Path | None = None,
    **options: Any,
) -> dict[str, xr.Dataset]:
    """The results of the chips at `paths`, by name. All are read first, so that a bad one is told at once."""
    check_workers(workers, client)
    targets = [Target(name, box(read(path))) for name, path in paths.items()]
    tally, results = Tally(len(targets), progress), {}

    def keep(solved: dict[str, xr.Dataset]) -> list[Job]:
        results.update(solved)
        tally.add()
        return []

    def jobs() -> Iterator[Job]:
        kept = checkpoints if client is None else None  # a cluster may not see that folder
        for target in targets:
            yield Job(partial(_solve, read(paths[target.name]), target, checkpoints=kept, **options), keep)

    run_jobs(jobs(), len(targets), workers, client)
    return {name: results[name] for name in paths}


def _solve(ph: xr.Dataset, target: Target, **options: Any) -> dict[str, xr.Dataset]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NoHeightWarning)  # no chip holds any, and the notes say so
        return reconstruct_targets(ph, [target], workers=1, **options)
