"""`load`: any source of phase history as one lazy Dataset."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from importlib import import_module

import xarray as xr

from sarsparse.io.selection import Selection
from sarsparse.io.sources import Source, find


def load(
    source: Source,
    passes: int | Iterable[int] | None = None,
    azimuth: Sequence[float] | None = None,
    polarizations: str | Iterable[str] | None = None,
    autofocus: bool = True,
) -> xr.Dataset:
    """Open Gotcha, CPHD, MSTAR or saved NetCDF phase history. Samples are read when they are needed.

    Args:
        source: a folder (searched at any depth), a file, a glob pattern, or a list of these.
        passes: pass numbers. None takes all.
        azimuth: (start, stop) in degrees, start included; (350, 10) wraps through 0°. None takes all.
        polarizations: any of HH, VV, HV and VH. None takes whichever of HH and VV exist, and all of the
            channels of a NetCDF file.
        autofocus: apply the corrections that Gotcha files supply.

    Returns:
        The Dataset that `sarsparse.phase_history` describes. Its attributes hold `source_format`, the
        names of the `inputs`, and a `fingerprint` that changes if they or these options do.
    """
    selection = Selection.parse(passes, azimuth, polarizations)
    found = find(source)
    ph, files = import_module(f"sarsparse.io.{found.format}").read(found.paths, selection, autofocus)

    def name(path: str) -> str:
        relative = path.removeprefix(found.root).lstrip(os.sep).replace(os.sep, "/")
        return os.fsencode(relative).decode(errors="replace")

    identity = [(name(file.path), file.size, file.modified) for file in files]
    ph.attrs["source_format"] = found.format
    ph.attrs["inputs"] = "\n".join(name for name, *_ in identity)
    ph.attrs["fingerprint"] = hashlib.sha256(
        repr((identity, selection, bool(autofocus))).encode()
    ).hexdigest()
    if found.ignored:
        ph.attrs["ignored"] = "\n".join(map(name, found.ignored))
    return ph
