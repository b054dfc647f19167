"""``sarsparse image``."""

from pathlib import Path
from typing import Any

from sarsparse import __version__
from sarsparse._machine import lasting_import
from sarsparse.cli.folders import Output
from sarsparse.cli.inputs import Boxes, Data
from sarsparse.cli.terminal import print_notes, progress_bar, say
from sarsparse.imaging.wide_angle import image
from sarsparse.io.netcdf import save
from sarsparse.pipeline.notes import gaps

IMAGE_NAMES = ("image.nc", "image.png", "looks.gif")
_DRAWING = "sarsparse.render.images"  # imported late, so that a refusal does not wait for matplotlib


def run(
    data: Data, boxes: Boxes, out: Path, overwrite: bool, animate: bool, window: str, **given: Any
) -> None:
    grid = None if boxes == Boxes() else boxes.grid()
    with Output(out, IMAGE_NAMES, overwrite, data.files()) as output:
        ph, animation = data.load(), lasting_import(_DRAWING).Animation() if animate else None
        options = {name: value for name, value in given.items() if value is not None}
        options |= {"window": None if window == "none" else window, "on_look": animation and animation.add}
        with progress_bar("Imaging looks") as progress:
            picture = image(ph, grid, progress=progress, **options)
        with output.drafting() as drafts:
            save(picture.to_dataset().assign_attrs(ph.attrs, version=__version__), drafts / "image.nc")
            lasting_import(_DRAWING).image_figure(picture).savefig(drafts / "image.png")
            if animation:
                animation.save(drafts / "looks.gif")
    peak = picture[picture.argmax(...)]
    say(f"The brightest point is at ({', '.join(format(peak[axis].item(), 'z.2f') for axis in 'xyz')}) m.")
    print_notes({"": [*gaps(ph), *picture.attrs["notes"].splitlines()]})
    say(f"Open {output.folder / 'image.png'}")
