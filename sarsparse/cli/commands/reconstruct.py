"""``sarsparse reconstruct``."""

from pathlib import Path
from typing import Any

from sarsparse.cli.inputs import Boxes, Data, cluster
from sarsparse.cli.results import ResultFolder
from sarsparse.io.files import reading
from sarsparse.io.netcdf import read_netcdf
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
    else:
        targets = boxes.listed()
    names = [target.name for target in targets] if boxes.targets else []
    with ResultFolder(out, names, overwrite, data.files(boxes.targets, calibration)) as folder:
        options["calibration"] = read_netcdf(calibration) if calibration else None
        with cluster(scheduler) as client:
            folder.fill(spots if saved else data.load(), targets, client=client, **options)
