"""``sarsparse reconstruct``."""

from pathlib import Path
from typing import Any

from sarsparse.cli.inputs import Boxes, Data, cluster
from sarsparse.cli.results import ResultFolder
from sarsparse.cli.terminal import progress_bar
from sarsparse.errors import InputError
from sarsparse.io.files import reading
from sarsparse.io.netcdf import read_netcdf
from sarsparse.io.sources import find_chips
from sarsparse.pipeline.chips import default_box, solve_chips
from sarsparse.pipeline.sources import saved_target


def run(
    data: Data,
    boxes: Boxes,
    out: Path,
    overwrite: bool,
    calibration: Path | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    if saved := data.holds_spotlights():
        spots = data.read_spotlights()
        with reading(data.paths[0], "a file of spotlights"):
            targets = [boxes.within(saved_target(spots))]
    elif (chips := find_chips(data.paths)) and (len(chips) > 1 or not (boxes.center or boxes.targets)):
        options["calibration"] = read_netcdf(calibration) if calibration else None
        with cluster(scheduler) as client:
            _solve_chips(chips, data, boxes, out, overwrite, [calibration], client=client, **options)
        return
    else:
        targets = boxes.listed()
    names = [target.name for target in targets] if boxes.targets else []
    with ResultFolder(out, names, overwrite, data.files(boxes.targets, calibration)) as folder:
        options["calibration"] = read_netcdf(calibration) if calibration else None
        with cluster(scheduler) as client:
            folder.fill(spots if saved else data.load(), targets, client=client, **options)


def _solve_chips(
    chips: dict[str, str],
    data: Data,
    boxes: Boxes,
    out: Path,
    overwrite: bool,
    inputs: list[Path | None],
    **options: Any,
) -> None:
    """A subfolder for each of several chips, as for many targets."""
    if boxes.targets:
        raise InputError("each chip is a target of its own: leave out --targets")
    names = list(chips) if len(chips) > 1 else []
    with ResultFolder(out, names, overwrite, [*chips.values(), *inputs]) as folder:
        with progress_bar("Solving chips") as progress:
            results = solve_chips(
                chips,
                data.load_file,
                lambda ph: boxes.over(default_box(ph)),
                progress=progress,
                checkpoints=folder.workspace,
                **options,
            )
        folder.publish(results, options["workers"])
