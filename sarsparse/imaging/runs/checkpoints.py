"""Finished looks on disk, each named for all that went into it, so that no other run can take it for its own.

A file is a NumPy archive without pickles, since NetCDF would take a large share of a look's time.
"""

import hashlib
import json
import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from sarsparse.io.files import atomic


def digest(values: Iterable[ArrayLike]) -> str:
    """A name that changes if any of the arrays, numbers or strings does."""
    total = hashlib.sha256()
    for array in map(np.asarray, values):
        total.update(f"{array.dtype.str}{array.shape}".encode())
        total.update(array.tobytes())
    return total.hexdigest()[:32]


def keep(look: xr.Dataset, path: Path) -> None:
    """Write the result of one look. The file appears whole or not at all."""
    arrays = {str(name): variable.values for name, variable in look.variables.items()}
    record = np.zeros((), [(name, array.dtype, array.shape) for name, array in arrays.items()])
    for name, array in arrays.items():
        record[name] = array
    about = {name: (value.dims, value.attrs, name in look.coords) for name, value in look.variables.items()}
    with atomic(path) as draft:
        np.savez(draft, record=record, about=json.dumps(about).encode())


def recall(path: Path) -> xr.Dataset | None:
    """What `keep` wrote. None if the file is missing or fails its checksum, so the look is solved again."""
    try:
        with path.open("rb") as file, np.load(file) as archive:
            record, about = archive["record"], json.loads(archive["about"].item())
    except (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile):
        return None
    variables = {name: (dims, record[name].copy(), attrs) for name, (dims, attrs, _) in about.items()}
    coords = {name: variables.pop(name) for name, (_, _, is_coord) in about.items() if is_coord}
    return xr.Dataset(variables, coords)
