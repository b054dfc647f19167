"""From the options of a command to its boxes, its data and its cluster."""

import json
import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import h5py
import xarray as xr

from sarsparse.errors import InputError
from sarsparse.grid import Grid, Triple
from sarsparse.io.files import PathLike, reading
from sarsparse.io.loader import load
from sarsparse.io.netcdf import read_netcdf
from sarsparse.io.sources import find
from sarsparse.io.targets import DEFAULT_SIZE, Target, read_targets

_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Data:
    """DATA and the options that select from it."""

    paths: Sequence[str]
    passes: list[int] | None = None
    azimuth: tuple[float, float] | None = None
    polarizations: str | None = None
    autofocus: bool = True
    phase_sign: int | None = None

    def load(self) -> xr.Dataset:
        """The phase history, with the options recorded for the result's settings."""
        if self.holds_spotlights():
            raise InputError(f"{self.paths[0]} holds saved spotlights, which only reconstruct takes")
        ph = load(self.paths, self.passes, self.azimuth, self.polarizations, self.autofocus, self.phase_sign)
        stated = {} if self.phase_sign is None else {"phase_sign": self.phase_sign}
        return ph.assign_attrs(
            selection=json.dumps({"azimuth": self.azimuth, "autofocus": self.autofocus} | stated)
        )

    def load_file(self, path: str) -> xr.Dataset:
        """One file of DATA, with the same options."""
        return replace(self, paths=[path]).load()

    def files(self, *others: Path | None) -> Iterator[PathLike | None]:
        """`others`, and every file of DATA, be it named outright or through a folder or pattern."""
        yield from others
        yield from find(self.paths).paths

    def holds_spotlights(self) -> bool:
        """Whether DATA is a file from the command `spotlight`."""
        path = Path(self.paths[0]).expanduser()
        with reading(path, "a NetCDF file"):
            if len(self.paths) > 1 or not (path.is_file() and h5py.is_hdf5(path)):
                return False
            with h5py.File(path, "r") as file:
                return "spotlight_version" in file.attrs

    def read_spotlights(self) -> xr.Dataset:
        """The saved spotlights, which are past selecting from."""
        if self != Data(self.paths):
            raise InputError(
                f"{self.paths[0]} holds saved spotlights, so it is too late to choose passes, azimuth, "
                "polarizations, autofocus or sign: start from the phase history"
            )
        return read_netcdf(self.paths[0])


@dataclass(frozen=True)
class Boxes:
    """The options that say where to look."""

    center: Triple | None = None
    size: Triple | None = None
    spacing: float | None = None
    targets: Path | None = None

    def __post_init__(self) -> None:
        if self.center and not self.targets:
            self.grid()  # refuses a bad one before the solver is imported

    def grid(self) -> Grid:
        """The one box."""
        if self.center is None:
            raise InputError("give the box with --center X Y Z (`sarsparse image` shows the whole scene)")
        return Grid(self.center, self.size or DEFAULT_SIZE, self.spacing)

    def listed(self) -> list[Target]:
        """Those of the table, or else the one box, which has no name."""
        if self.targets is None:
            return [Target("", self.grid())]
        if self.center is not None:
            raise InputError("give --center or --targets, not both")
        return read_targets(self.targets, self.size or DEFAULT_SIZE, self.spacing)

    def over(self, default: Grid) -> Grid:
        """`default`, with whatever was given in place of its own."""
        spacing = default.spacing if self.spacing is None else self.spacing
        return Grid(self.center or default.center, self.size or default.size, spacing)

    def within(self, saved: Target) -> Target:
        """The target of saved spotlights, with whatever was given in place of its own."""
        if self.targets is not None:
            raise InputError("saved spotlights hold one target: leave out --targets")
        return Target(saved.name, self.over(saved.grid))


def grouped(arguments: dict[str, Any]) -> dict[str, Any]:
    """A command's arguments, with those that belong together gathered as `data` and `boxes`."""
    rest = dict(arguments)
    for group, kind in (("data", Data), ("boxes", Boxes)):
        names = [field.name for field in fields(kind)]
        if names[0] in rest:
            rest[group] = kind(**{name: rest.pop(name) for name in names if name in rest})
    return rest


@contextmanager
def cluster(address: str | None) -> Iterator[Any]:
    """A client of the Dask scheduler at `address`, or None if there is none."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError('--scheduler needs Dask: pip install "sarsparse[cluster]"') from None
    logging.getLogger("distributed.client").disabled = True  # it logs a traceback for what it also raises
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address!r}: {error}") from None
    try:
        with client:
            yield client
    except CancelledError:
        raise InputError(f"the Dask scheduler at {address!r} was lost, or cancelled the work") from None
    except KilledWorker:
        raise InputError("the cluster's workers keep dying on one look: give them more memory") from None
