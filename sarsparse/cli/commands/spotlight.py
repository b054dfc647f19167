"""``sarsparse spotlight``."""

from pathlib import Path
from typing import Any

from sarsparse.cli.folders import Output, folder_names
from sarsparse.cli.inputs import Boxes, Data, cluster
from sarsparse.cli.terminal import print_notes, progress_bar, say
from sarsparse.io.netcdf import save
from sarsparse.pipeline.reconstruct import spotlight_targets


def run(data: Data, boxes: Boxes, out: Path, overwrite: bool, scheduler: str | None, **options: Any) -> None:
    targets = boxes.listed()
    if boxes.targets:
        files = {name: f"{stem}.nc" for name, stem in folder_names(target.name for target in targets).items()}
    else:
        out, files = out.parent, {"": out.name}
    with Output(out, files.values(), overwrite, data.files(boxes.targets), alone=not boxes.targets) as output:
        with cluster(scheduler) as client, progress_bar("Spotlighting looks") as progress:
            found = spotlight_targets(data.load(), targets, client=client, progress=progress, **options)
        with output.drafting() as drafts:
            for name, spots in found.items():
                save(spots, drafts / files[name])
    print_notes({name: spots.attrs["notes"].splitlines() for name, spots in found.items()})
    for path in (output.folder / name for name in files.values()):
        say(f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB)")
