"""``sarsparse demo``."""

from itertools import count
from pathlib import Path

from sarsparse.cli.results import RESULT_NAMES, ResultFolder
from sarsparse.cli.terminal import say
from sarsparse.demo_scene import demo_data
from sarsparse.io.targets import Target
from sarsparse.pipeline.workers import Workers


def run(out: Path | None, overwrite: bool, azimuth: tuple[float, float] | None, workers: Workers) -> None:
    with ResultFolder(out or (Path("demo") if overwrite else _free_folder()), [], overwrite) as folder:
        say("Simulating a car, seen by eight passes in HH and VV.", aside=True)
        ph, grid = demo_data(azimuth or (0, 360))
        folder.fill(ph, [Target("Simulated car", grid)], workers=workers)


def _free_folder() -> Path:
    """The first of demo, demo-2 and so on that holds no result."""
    paths = (Path("demo" if number == 1 else f"demo-{number}") for number in count(1))
    return next(
        path for path in paths if not (path.is_file() or any((path / name).exists() for name in RESULT_NAMES))
    )
