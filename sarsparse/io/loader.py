"""`load`: any source of phase history as one lazy Dataset."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import partial
from importlib import import_module

import xarray as xr

from sarsparse.errors import InputError
from sarsparse.io.checks import check_phase_sign
from sarsparse.io.passes import with_passes
from sarsparse.io.selection import Selection
from sarsparse.io.sources import Source, find, relative_name

_SIGNED = ("gotcha", "domes", "cphd")  # formats whose files may follow either sign


def load(
    source: Source,
    passes: int | Iterable[int] | None = None,
    azimuth: Sequence[float] | None = None,
    polarizations: str | Iterable[str] | None = None,
    autofocus: bool = True,
    phase_sign: int | None = None,
) -> xr.Dataset:
    """Open phase history or a chip in any format that is known. Samples are read when they are needed.

    Args:
        source: a folder (searched at any depth), a file, a glob pattern, or a list of these.
        passes: pass numbers. None takes all.
        azimuth: (start, stop) in degrees, start included; (350, 10) wraps through 0°. None takes all.
        polarizations: any of HH, VV, HV and VH. None takes whichever of HH and VV exist, and all of the
            channels of a NetCDF file.
        autofocus: apply the corrections that Gotcha files supply.
        phase_sign: the sign that the files follow, −1 or +1 as in `from_arrays`. None takes their format's.

    Returns:
        The Dataset that `sarsparse.phase_history` describes. Its attributes hold `source_format`, the
        names of the `inputs`, and a `fingerprint` that changes if they or these options do.
    """
    selection = Selection.parse(passes, azimuth, polarizations)
    found = find(source)
    stated = _stated_sign(phase_sign, found.format)
    ph, files = import_module(f"sarsparse.io.{found.format}").read(found.paths, selection, autofocus, *stated)
    if selection.passes is None:
        ph = with_passes(ph)

    name = partial(relative_name, root=found.root)
    identity = [(name(file.path), file.size, file.modified) for file in files]
    ph.attrs["source_format"] = found.format
    ph.attrs["inputs"] = "\n".join(name for name, *_ in identity)
    ph.attrs["fingerprint"] = hashlib.sha256(
        repr((identity, selection, bool(autofocus), *stated)).encode()
    ).hexdigest()
    if found.ignored:
        ph.attrs["ignored"] = "\n".join(map(name, found.ignored))
    return ph


def _stated_sign(sign: int | None, kind: str) -> list[int]:
    """The sign, as a last argument for the reader, if one was stated."""
    if sign is None:
        return []
    check_phase_sign(sign)
    if kind not in _SIGNED:
        raise InputError("a chip or a file that sarsparse saved has no phase sign to state: leave it out")
    return [int(sign)]
