"""Finished looks on disk, each named for all that went into it, so that no other run can take it for its own.

A file is a NumPy archive without pickles, since NetCDF would take a large share of a look's time.
"""

import hashlib
import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from sarsparse.io.files import atomic
from sarsparse.results.schema import LookResult


def digest(values: Iterable[ArrayLike]) -> str:
    """A name that changes if any of the arrays, numbers or strings does."""
    total = hashlib.sha256()
    for array in map(np.asarray, values):
        total.update(f"{array.dtype.str}{array.shape}".encode())
        total.update(array.tobytes())
    return total.hexdigest()[:32]


def keep(look: LookResult, path: Path) -> None:
    """Write the result of one look. The file appears whole or not at all."""
    record = np.zeros((), [(name, array.dtype, array.shape) for name, array in look.items()])
    for name, array in look.items():
        record[name] = array
    with atomic(path) as draft:
        np.savez(draft, record=record)


def recall(path: Path) -> LookResult | None:
    """What `keep` wrote. None if the file is missing or fails its checksum, so the look is solved again."""
    try:
        with path.open("rb") as file, np.load(file) as archive:
            record = archive["record"]
    except (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile):
        return None
    return {name: record[name].copy() for name in record.dtype.names}


def discard(folder: Path) -> None:
    """Delete the looks that are kept in `folder`, and any that a killed run was writing."""
    for path in [*folder.glob("look-*.npz"), *folder.glob(".*.partial.npz")]:
        path.unlink(missing_ok=True)
