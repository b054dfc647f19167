"""The main job: phase history of any span in, scatterers out."""

import json
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from inspect import signature
from itertools import takewhile
from pathlib import Path
from traceback import extract_stack
from typing import Any

import xarray as xr

from sarsparse import __version__
from sarsparse._progress import Progress, progress_function
from sarsparse.errors import InputError
from sarsparse.grid import Grid
from sarsparse.io.files import PathLike
from sarsparse.io.targets import Target
from sarsparse.pipeline import notes
from sarsparse.pipeline.one_look import Solver
from sarsparse.pipeline.run import Tally, TargetRun
from sarsparse.pipeline.saved_spotlights import is_packed, pack
from sarsparse.pipeline.scheduling import Job, check_workers, run_jobs
from sarsparse.pipeline.settling import settle
from sarsparse.pipeline.sources import PhaseHistoryLooks, SavedLooks, Source, saved_target, settings_of
from sarsparse.pipeline.workers import Workers
from sarsparse.spotlight.samples import Spotlight


class NoHeightWarning(UserWarning):
    """The box has height, but the data holds none, so the scatterers were placed on a plane."""


def reconstruct(
    ph: xr.Dataset,
    grid: Grid | None = None,
    *,
    method: str = "fbmp",
    lines: bool = True,
    calibration: xr.Dataset | None = None,
    look_width: float | None = None,
    overlap: float | None = None,
    repair: bool | None = None,
    workers: int | None = None,
    client: Any = None,
    checkpoints: PathLike | None = None,
    progress: Progress | bool | None = None,
    **solver: Any,
) -> xr.Dataset:
    """The scatterers in the box of `grid`, with their probabilities, look by look and fused.

    Args:
        ph: phase history of any span, or the result of `spotlights`, which needs no `grid`.
        method, lines, solver: how each look is solved; see `sarsparse.pipeline.one_look.Solver`.
        calibration: from `calibrate`.
        look_width, overlap: degrees in a look (5), and the fraction that neighbours share (0).
        repair: False leaves faulty pulses, frequencies and passes as they are, and does no autofocus.
        workers: processes that solve looks, this one included. None takes one for each core.
        client: a Dask client, to solve them on its cluster instead.
        checkpoints: a folder that keeps each finished look. A later run takes from it those looks whose
            samples and settings are unchanged.
        progress: called with (looks done, looks in all), from any thread but never from two at once.
            True counts them on standard error.

    Returns:
        The Dataset that `sarsparse.results.schema` describes. Read its attribute `notes`.
    """
    saved = saved_target(ph) if is_packed(ph) else None
    target = saved if grid is None else Target(saved.name if saved else "", grid)
    if target is None:
        raise InputError("phase history needs a box to reconstruct: give a sarsparse.Grid")
    (result,) = reconstruct_targets(
        ph,
        [target],
        calibration=calibration,
        look_width=look_width,
        overlap=overlap,
        repair=repair,
        workers=workers,
        client=client,
        checkpoints=checkpoints,
        progress=progress,
        method=method,
        lines=lines,
        **solver,
    ).values()
    return result


def reconstruct_targets(
    ph: xr.Dataset,
    targets: Iterable[Target],
    *,
    calibration: xr.Dataset | None = None,
    look_width: float | None = None,
    overlap: float | None = None,
    repair: bool | None = None,
    workers: int | Workers | None = None,
    client: Any = None,
    checkpoints: PathLike | None = None,
    progress: Progress | bool | None = None,
    **solver: Any,
) -> dict[str, xr.Dataset]:
    """The result of each target by name, from one reading of the data. Options are as in `reconstruct`."""
    check_workers(workers, client)
    _check_options(solver, reconstruct_targets, Solver)
    options = Solver(**solver)
    source: Source = (SavedLooks if is_packed(ph) else PhaseHistoryLooks)(
        ph, _listed(targets), look_width, overlap, repair
    )
    folder = None if checkpoints is None else Path(checkpoints).expanduser()
    steps = source.count * len(source.targets)
    tally = Tally(steps, progress_function(progress))
    runs = [TargetRun(source, target, options, calibration, folder, tally) for target in source.targets]

    def receive(index: int, spots: Sequence[Spotlight | None]) -> Iterator[Job]:
        if idle := sum(spot is None for spot in spots):
            tally.add(idle)
        for run, spot in zip(runs, spots, strict=True):
            if spot is not None:
                yield from run.receive(index, spot)

    run_jobs(source.jobs(receive), steps, workers, client)
    settle([run.solved for run in runs], lambda jobs: run_jobs(iter(jobs), len(jobs), workers, client))
    results = {
        target.name: run.result(source.attrs(target))
        for target, run in zip(source.targets, runs, strict=True)
    }
    for target in source.targets:
        if target.grid.size[2] and (said := notes.no_height(results[target.name])):
            ours = takewhile(lambda frame: frame.filename == __file__, reversed(extract_stack()))
            warnings.warn(said[0], NoHeightWarning, stacklevel=1 + len(list(ours)))
    return results


def spotlights(ph: xr.Dataset, grid: Grid, **options: Any) -> xr.Dataset:
    """The few samples of each look that bear on the box, to `save` and give to `reconstruct` for `ph`.

    The options are `look_width`, `overlap`, `repair`, `workers`, `client` and `progress`, as in
    `reconstruct`.
    """
    _check_options(options, spotlight_targets)
    return spotlight_targets(ph, [Target("", grid)], **options)[""]


def spotlight_targets(
    ph: xr.Dataset,
    targets: Iterable[Target],
    *,
    look_width: float | None = None,
    overlap: float | None = None,
    repair: bool | None = None,
    workers: int | Workers | None = None,
    client: Any = None,
    progress: Progress | bool | None = None,
) -> dict[str, xr.Dataset]:
    """The `spotlights` of each target by name, from one reading of the data."""
    check_workers(workers, client)
    source = PhaseHistoryLooks(ph, _listed(targets), look_width, overlap, repair)
    tally = Tally(source.count, progress_function(progress))
    kept: dict[str, dict[int, Spotlight]] = {target.name: {} for target in source.targets}

    def receive(index: int, spots: Sequence[Spotlight | None]) -> list[Job]:
        for looks, spot in zip(kept.values(), spots, strict=True):
            if spot is not None:
                looks[index] = spot
        tally.add()
        return []

    run_jobs(source.jobs(receive), source.count, workers, client)
    return {
        target.name: pack(
            kept.pop(target.name),
            source.attrs(target)
            | {
                "version": __version__,
                "name": target.name,
                "settings": json.dumps(settings_of(source, target)),
            },
        )
        for target in source.targets
    }


def _check_options(given: Iterable[str], *takers: Callable[..., Any]) -> None:
    """Refuse a keyword that none of `takers` has."""
    parameters = (one for taker in takers for one in signature(taker).parameters.values())
    known = sorted({one.name for one in parameters if one.default is not one.empty})
    for name in given:
        if name not in known:
            hint = "".join(f" Did you mean {close}?" for close in get_close_matches(name, known, 1))
            raise InputError(f"there is no option {name!r}.{hint} The options are {', '.join(known)}.")


def _listed(targets: Iterable[Target]) -> list[Target]:
    listed = list(targets)
    if not listed or not all(isinstance(target, Target) for target in listed):
        raise InputError("targets must be one or more of sarsparse.Target, as read_targets returns them")
    if wrong := [target.grid for target in listed if not isinstance(target.grid, Grid)]:
        raise InputError(f"expected a sarsparse.Grid, not {type(wrong[0]).__name__}")
    if len({target.name for target in listed}) < len(listed):
        raise InputError("every target needs a name of its own")
    return listed
