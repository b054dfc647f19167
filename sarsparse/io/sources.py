"""From what a user names (folders, files and patterns) to the files of one format."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, NoReturn

from sarsparse.errors import InputError
from sarsparse.io import domes, gotcha
from sarsparse.io.files import PathLike, reading
from sarsparse.io.matfile import Reader, other_form

Source = PathLike | Iterable[PathLike]

_CHIPS = ("mstar", "sample")
_SUFFIXES = {".mat": "mat", ".cphd": "cphd"}
_MARKS = {b"MATLAB": "mat", b"CPHD/": "cphd", b"[PhoenixHeader": "mstar", b"\x89HDF": "netcdf"}
_EXPECTED = "Gotcha (as data_3dsar_pass1_az001_HH.mat), CVDomes, Backhoe, CPHD, MSTAR, SAMPLE or NetCDF"
_SAMPLE_NAME = re.compile(r"_(real|synth)_\w+_elevDeg_\d+_azCenter_[^/\\]*\.mat$", re.I)
# For each kind of MAT file, the sets of fields that tell it.
_MAT_FIELDS: dict[str, list[tuple[str, ...]]] = {
    "gotcha": [(name,) for name in gotcha.SIGNALS],
    "domes": [("FGHz", name) for name in domes.CHANNELS],
    "sample": [("complex_img",)],
}


class Found(NamedTuple):
    """The files of a source, as absolute paths."""

    format: str
    paths: list[str]
    ignored: list[str]  # files that could be data, and are not taken
    root: str  # the folder that names are given relative to


def find(source: Source) -> Found:
    """The files to read. AFRL's are known by their names, and others by their contents."""
    found = _candidates(source)
    examples = {kind: path for path, kind in found.formats.items()}
    if len(examples) > 1:
        raise InputError(f"{' and '.join(examples.values())} are of different formats: load one at a time")
    (kind,) = examples
    return Found(kind, list(found.formats), found.ignored, found.root)


def find_chips(source: Source) -> dict[str, str]:
    """The paths of a source's chips, of either format, by name. Empty if it has other data to read."""
    found = _candidates(source)
    if not set(found.formats.values()) <= set(_CHIPS):
        return {}
    return {relative_name(path, found.root): path for path in found.formats}


def relative_name(path: str, root: str) -> str:
    """`path` within the folder `root`, with forward slashes, as text that can be stored."""
    relative = path.removeprefix(root).lstrip(os.sep).replace(os.sep, "/")
    return os.fsencode(relative).decode(errors="replace")


class _Candidates(NamedTuple):
    """As `Found`, with a format for each path."""

    formats: dict[str, str]
    ignored: list[str]
    root: str


def _candidates(source: Source) -> _Candidates:
    named, met, roots = _expand(source)
    root = os.path.commonpath(roots)
    labelled = {path: "gotcha" for path in named + met if gotcha.label(path)}
    if labelled:
        for path in named:
            if path not in labelled:
                _check_stray(path)
        strays = [path for path in named + met if path not in labelled and _suffix(path) in _SUFFIXES]
        return _Candidates(labelled, strays, root)

    formats = {path: _format(path) for path in named + met}
    for path in named:
        if formats[path] in ("", "mat"):
            _refuse(path, formats[path])
    kinds = {formats[path] for path in named} or set(formats.values()) - {"", "mat"}
    if not named and kinds - {"gotcha", "netcdf"}:
        kinds -= {"gotcha", "netcdf"}  # beside other data, these are notes and results
    taken = {path: kind for path, kind in formats.items() if kind in kinds}
    if not taken:
        for path in formats:
            if formats[path]:
                _refuse(path, formats[path])
        raise InputError(f"{root} holds no {_EXPECTED} data")
    if kinds == {"gotcha"} and len(taken) > 1:
        raise InputError(_unlabelled(next(iter(taken))))
    return _Candidates(taken, [path for path in formats if formats[path] and path not in taken], root)


def _refuse(path: str, kind: str) -> NoReturn:
    """Say what a file is, that is of no format that can be loaded."""
    if not Path(path).stat().st_size:
        raise InputError(f"{path} is empty")
    if kind != "mat":
        raise InputError(f"{path} is not {_EXPECTED} data")
    with reading(path, "a MAT file"):
        fields = Reader((), ()).read(path)
    raise InputError(
        f"{path} is not a Gotcha, CVDomes, Backhoe or SAMPLE file. It holds {fields.listing()}. "
        "Read it with scipy.io.loadmat (or h5py, for v7.3), and give its arrays to sarsparse.from_arrays"
    )


def _unlabelled(path: str) -> str:
    return (
        f"the name of {path} does not give its pass, degree and polarization, as "
        "data_3dsar_pass1_az001_HH.mat does: rename it, or load it alone"
    )


def _check_stray(path: str) -> None:
    """Refuse to pass over data that was named along with Gotcha files."""
    kind = _format(path)
    if kind == "gotcha":
        raise InputError(_unlabelled(path))
    if kind == "mat":
        with reading(path, "a MAT file"):
            Reader((), ()).read(path)  # it may be damaged phase history
    elif kind:
        raise InputError(f"{path} cannot be loaded along with Gotcha files: load one format at a time")


def _suffix(path: str) -> str:
    return path[path.rfind(".") :].lower()


def _format(path: str) -> str:
    """The format that a file starts like or, failing that, is named like; empty if neither.

    A MAT file that cannot be read, or has the fields of no known format, is "mat".
    """
    if domes.is_named_so(path):
        return "domes"
    if _SAMPLE_NAME.search(path):
        return "sample"
    with reading(path, "a file"), Path(path).open("rb") as file:
        start = file.read(128)
    kinds = [kind for mark, kind in _MARKS.items() if start.lstrip().startswith(mark)]
    kind = kinds[0] if kinds else "mat" if other_form(start) else _SUFFIXES.get(_suffix(path), "")
    return _mat_format(path) if kind == "mat" else kind


def _mat_format(path: str) -> str:
    try:
        with reading(path, "a MAT file"):
            names = Reader((), ()).read(path).shapes
    except InputError:
        return "mat"
    own = {name.rpartition(".")[2] for name in names}
    return next((kind for kind, options in _MAT_FIELDS.items() if any(map(own.issuperset, options))), "mat")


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
