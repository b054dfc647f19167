"""From what a user names (folders, files and patterns) to the files of one format."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from sarsparse.errors import InputError
from sarsparse.io import gotcha
from sarsparse.io.files import PathLike, reading

Source = PathLike | Iterable[PathLike]

_SUFFIXES = {".mat": "gotcha", ".cphd": "cphd"}
_EXPECTED = "Gotcha (data_3dsar_pass1_az001_HH.mat and the like), CPHD, MSTAR or NetCDF phase history"


class Found(NamedTuple):
    """The files of a source, as absolute paths."""

    format: str
    paths: list[str]
    ignored: list[str]  # files that could be data, and are not taken
    root: str  # the folder that names are given relative to


def find(source: Source) -> Found:
    """The files to read. Gotcha files are known by their names, and other formats by their first bytes."""
    named, met, roots = _expand(source)
    root = os.path.commonpath(roots)
    labelled = {path: None for path in named + met if gotcha.label(path)}
    if labelled:
        for path in named:
            if path not in labelled:
                _check_stray(path)
        strays = [path for path in named + met if path not in labelled and _suffix(path) in _SUFFIXES]
        return Found("gotcha", list(labelled), strays, root)

    formats = {path: _format(path) for path in named + met}
    for path in named:
        if not formats[path]:
            raise InputError(f"{path} is {'not ' + _EXPECTED if Path(path).stat().st_size else 'empty'}")
    kinds = {formats[path] for path in named} or set(formats.values()) - {""}
    if not named and kinds & {"cphd", "mstar"}:
        kinds &= {"cphd", "mstar"}  # MAT and NetCDF files beside these are notes and results
    paths = [path for path, kind in formats.items() if kind in kinds]
    if not paths:
        raise InputError(f"{root} holds no {_EXPECTED}")
    if len(kinds) > 1:
        examples = {formats[path]: path for path in paths}
        raise InputError(f"{' and '.join(examples.values())} are of different formats: load one at a time")
    if kinds == {"gotcha"} and len(paths) > 1:
        raise InputError(_unlabelled(paths[0]))
    return Found(
        kinds.pop(), paths, [path for path in formats if formats[path] not in ("", formats[paths[0]])], root
    )


def _unlabelled(path: str) -> str:
    return (
        f"the name of {path} does not give its pass, degree and polarization, as "
        "data_3dsar_pass1_az001_HH.mat does: rename it, or load it alone"
    )


def _check_stray(path: str) -> None:
    """Refuse to pass over data that was named along with Gotcha files."""
    kind = _format(path)
    if kind == "gotcha" and gotcha.holds_phase_history(path):
        raise InputError(_unlabelled(path))
    if kind not in ("", "gotcha"):
        raise InputError(f"{path} cannot be loaded along with Gotcha files: load one format at a time")


def _suffix(path: str) -> str:
    return path[path.rfind(".") :].lower()


def _format(path: str) -> str:
    """The format that a file starts like or, failing that, is named like; empty if neither."""
    with reading(path, "a file"), Path(path).open("rb") as file:
        start = file.read(64)
    marks = {b"MATLAB": "gotcha", b"CPHD/": "cphd", b"[PhoenixHeader": "mstar", b"\x89HDF": "netcdf"}
    kinds = [kind for mark, kind in marks.items() if start.lstrip().startswith(mark)]
    return kinds[0] if kinds else _SUFFIXES.get(_suffix(path), "")


def _expand(source: Source) -> tuple[list[str], list[str], list[Path]]:
    """Files named outright, files met in folders and patterns, and the folders that they start from."""
    items = list(source) if isinstance(source, Iterable) and not isinstance(source, str) else [source]
    if not items or not all(isinstance(item, str | os.PathLike) and str(item) for item in items):
        raise InputError("the source must be a folder, a file, a pattern, or a list of one or more of these")
    named: list[str] = []
    met: list[str] = []
    roots, seen = [], set[tuple[int, int]]()
    for item in items:
        place = Path(item).expanduser()
        with reading(place, "a file or folder"):
            exact = place.exists()
            matches = [place] if exact else sorted(map(Path, glob.glob(str(place), recursive=True)))  # noqa: PTH207
            if not matches:
                raise InputError(f"there is no file or folder {place}")
            for match in map(_absolute, matches):
                if match.is_dir():
                    met += _walk(str(match), seen)
                    roots.append(match)
                elif not match.is_file():
                    raise InputError(f"{match} is not a regular file")
                elif len(items) == 1 or not match.name.startswith("._"):
                    (named if exact else met).append(str(match))
                    roots.append(match.parent)
    if not roots:
        raise InputError(f"{place} and the other files hold macOS metadata, not phase history")
    return named, met, roots


def _absolute(path: Path) -> Path:
    """With folders resolved, but a link to a file kept, since its name may be the only label."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _walk(folder: str, seen: set[tuple[int, int]]) -> Iterator[str]:
    """Files at any depth, through links but into each folder once, without hidden and system ones."""
    with reading(folder, "a folder"):
        status = Path(folder).stat()
        if (status.st_dev, status.st_ino) in seen:
            return
        seen.add((status.st_dev, status.st_ino))
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    for entry in entries:
        if entry.name.startswith((".", "$")) or entry.name in ("lost+found", "System Volume Information"):
            continue
        if entry.is_dir():
            yield from _walk(entry.path, seen)
        elif entry.is_file() or (
            entry.is_symlink() and gotcha.label(entry.path)
        ):  # a broken link is reported
            yield entry.path
