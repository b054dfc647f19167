"""The folder of `reconstruct` and `demo`, and the summary that they print."""

import warnings
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

from sarsparse._machine import lasting_import
from sarsparse.cli.folders import Output, folder_names
from sarsparse.cli.terminal import print_notes, progress_bar, say
from sarsparse.io.files import PathLike
from sarsparse.io.netcdf import save
from sarsparse.io.targets import Target
from sarsparse.pipeline.checkpoints import discard
from sarsparse.pipeline.reconstruct import NoHeightWarning, reconstruct_targets
from sarsparse.pipeline.scheduling import Job, Work, run_jobs
from sarsparse.pipeline.workers import Workers
from sarsparse.render.names import INDEX_NAMES, OUTPUT_NAMES
from sarsparse.results.tables import TIERS, has_probabilities, overview
from sarsparse.results.wording import counted

RESULT_NAMES = ("result.nc", *OUTPUT_NAMES)
_OUTPUTS = "sarsparse.render.outputs"  # imported late, so that a refusal does not wait for matplotlib
_FOLDER_LIST = ".target-folders"  # so that a later run can tell this run's subfolders from the user's own


class ResultFolder(Output):
    """One result, or with `targets` a subfolder for each and an index."""

    def __init__(
        self, folder: Path, targets: Sequence[str], overwrite: bool, inputs: Iterable[PathLike | None] = ()
    ) -> None:
        self._homes = folder_names(targets)
        super().__init__(folder, [*_names_of(self._homes.values()), *RESULT_NAMES], overwrite, inputs)

    def _earlier_names(self) -> list[str]:
        record = self.folder / _FOLDER_LIST
        listed = folder_names(record.read_text("utf-8", "replace").split()) if record.is_file() else {}
        return _names_of([name for name, safe in listed.items() if name == safe])

    def fill(self, ph: xr.Dataset, targets: Sequence[Target], **options: Any) -> None:
        """Reconstruct `targets`, carrying on from any finished looks; write every file; print the summary."""
        warnings.simplefilter("ignore", NoHeightWarning)  # it is among the notes
        with progress_bar("Solving looks") as progress:
            results = reconstruct_targets(
                ph, targets, checkpoints=self.workspace, progress=progress, **options
            )
        self.publish(results, options["workers"])

    def publish(self, results: dict[str, xr.Dataset], workers: Workers | None) -> None:
        """Write every file of `results`, and print the summary."""
        self._write(results, workers)
        discard(self.workspace)
        _summarise(list(results.values()))
        say(f"Open {self.folder / ('index.html' if self._homes else 'report.html')}")

    def _write(self, results: dict[str, xr.Dataset], workers: Workers | None) -> None:
        """This process starts on the NetCDF files, since another has imported matplotlib already."""
        with self.drafting() as drafts:
            homes = {name: drafts / self._homes.get(name, "") for name in results}
            work: list[Work] = [
                partial(save, results[name], home / "result.nc", True) for name, home in homes.items()
            ]
            work += [partial(_write_outputs, results[name], home) for name, home in homes.items()]
            run_jobs((Job(step, lambda _: []) for step in work), len(work), workers)
            if self._homes:
                links = {name: f"{sub}/report.html" for name, sub in self._homes.items()}
                lasting_import(_OUTPUTS).write_index(results, links, drafts)
                (drafts / _FOLDER_LIST).write_text("\n".join(self._homes.values()), "utf-8")


def _names_of(subfolders: Collection[str]) -> list[str]:
    """The files of a run of many targets, if there are any."""
    results = [f"{subfolder}/{name}" for subfolder in subfolders for name in RESULT_NAMES]
    return [*INDEX_NAMES, *results, _FOLDER_LIST] if subfolders else []


def _write_outputs(result: xr.Dataset, folder: Path) -> None:
    lasting_import(_OUTPUTS).write_outputs(result, folder)


def _summarise(results: Sequence[xr.Dataset]) -> None:
    """Print what was found, and each note once."""
    if resumed := sum(result.attrs["resumed_looks"] for result in results):
        say(f"Resumed with {counted(resumed, 'look')} already solved.")
    for result in results:
        facts = overview(result)
        found = f"{counted(facts['scatterers'], 'scatterer')} from {counted(facts['looks'], 'look')}"
        if has_probabilities(result) and facts["scatterers"]:
            found += ": " + ", ".join(f"{facts[tier]} {tier}" for tier in TIERS)
        say(f"{result.attrs['name']}: {found}." if result.attrs["name"] else f"Found {found}.")
    print_notes({result.attrs["name"]: result.attrs["notes"].splitlines() for result in results})
