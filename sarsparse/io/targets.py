"""The targets table: a box to image on each row, as people type it or a spreadsheet saves it."""

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from math import isclose, isnan, nan
from pathlib import Path

from numpy.typing import ArrayLike

from sarsparse.errors import InputError
from sarsparse.grid import Grid
from sarsparse.io.files import PathLike, reading

MAX_BYTES = 2_000_000
DEFAULT_SIZE = (8.0, 8.0, 4.0)  # m; holds a car at any heading
DEFAULT_HEIGHT = 1.0  # m, of the centre; the box then reaches from 1 m below the ground to 3 m above it

_MARGIN = 2.0  # m, added to the length, width or height of a target that outgrows the default box
_SEPARATORS = ",;\t| "
_METRES = r"(?:m|meters?|metres?)"
_OTHER_UNITS = r"(?:mm|cm|km|ft|feet|foot|in|inch|inches|yd|deg|degrees|px|pixels?)"
_CENTER, _SIZE = r"(?:center|centre|pos|position|coord|coordinate|c)", r"(?:size|boxsize|box|extent|l)"
# Headings, in lower case without spaces or punctuation. The first of name, target and id names a row.
_HEADINGS = {
    "name": r"(?:target|vehicle)?(?:name|label)",
    "target": r"target|vehicle",
    "id": r"(?:target|vehicle)?id",
    **{axis: rf"{_CENTER}?{axis}|{axis}{_CENTER}" for axis in "xyz"},
    **{f"size_{axis}": rf"{_SIZE}{axis}|{axis}{_SIZE}|s{axis}" for axis in "xyz"},
    "size": r"(?:box)?size",
    "spacing": r"(?:grid|voxel)?spacing",
    "length": "length",
    "width": "width",
    "height": "height",
}
_TEXT = ("name", "target", "id")
_SUMS = ("total", "totals", "sum", "average", "mean")
_GROUPED = re.compile(r"[-+]?\d{1,3}(?:([.,])\d{3}(?=(?!\1)[.,]\d)|( )\d{3}(?!\d))")  # 1,009.97  1 009,97
_NUMBER = re.compile(rf"([-+]?)\s*((?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?)\s*{_METRES}?", re.I)

Row = tuple[int, list[str]]  # line number and cells


@dataclass(frozen=True)
class Target:
    """A named box. The name is the user's own text, and is unique within its table."""

    name: str
    grid: Grid


def read_targets(
    path: PathLike, size: ArrayLike = DEFAULT_SIZE, spacing: ArrayLike | None = None
) -> list[Target]:
    """Read a UTF-8 table with the columns x and y, and optionally name, z, size_x, size_y, size_z, spacing.

    Lengths are in metres. `size` and `spacing` serve wherever the table gives none.
    """
    default = Grid((0, 0, DEFAULT_HEIGHT), size, spacing)
    file = Path(path).expanduser()
    with reading(file, "a table of targets"):
        heading, rows = _table(_text(file))
        columns = _columns(heading)
        numerals = "".join(cell for _, cells in rows for cell in cells if _NUMBER.fullmatch(cell))
    mixed = "." in numerals and "," in numerals
    rows = _without_summaries(file, rows, columns)
    if not rows:
        raise InputError(f"{file} lists no targets below its heading")

    targets: dict[str, Target] = {}
    for line, cells in rows:
        with reading(f"{file}, line {line}", "a target"):
            fields = _fields(cells, heading, columns)
            numbers = {key: _number(key, cell, mixed) for key, cell in fields.items() if key not in _TEXT}
            name = next((fields[key] for key in _TEXT if key in fields), f"target {len(targets) + 1}")
            while name.casefold() in targets:
                name += f" (line {line})"
            targets[name.casefold()] = Target(name, _grid(numbers, default))
    return list(targets.values())


def _text(file: Path) -> str:
    with file.open("rb") as stream:
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(
            f"it has {file.stat().st_size:,} bytes and the limit is {MAX_BYTES:,}: split the table"
        )
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text: save it as 'CSV UTF-8'") from None


def _rows(text: str, separator: str) -> Iterator[Row]:
    """The rows that are neither empty nor comments."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    unpaired = text.count('"') % 2
    try:
        for cells in reader:
            if any("\n" in cell for cell in cells) and unpaired:
                raise InputError(f"a quote is still open at line {reader.line_num}")
            cells = [
                re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", unicodedata.normalize("NFC", cell)).strip()
                for cell in cells
            ]
            if any(cells) and not _is_comment(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"line {reader.line_num} is not CSV ({error})") from None


def _is_comment(cells: list[str]) -> bool:
    """A row that starts with #, other than "# x, y" and a target such as "#1"."""
    return cells[0].startswith("#") and not (_is_heading(cells) or any(map(_NUMBER.fullmatch, cells[1:])))


def _is_furniture(cells: list[str]) -> bool:
    """A rule of dashes, or a row of units that says metres."""
    return all(re.fullmatch(f"{_METRES}|-+|units?|deg|degrees|°", word) for word in _words(cells))


def _words(cells: list[str]) -> list[str]:
    return [cell.casefold().strip("()[]:") for cell in cells if cell]


def _is_named_like_a_summary(cells: list[str]) -> bool:
    return _words(cells)[0] in _SUMS


def _without_summaries(file: Path, rows: list[Row], columns: dict[str, int]) -> list[Row]:
    """`rows` less a spreadsheet's totals and means. A target of such a name is known by its own position."""
    plain = [row for row in rows if not _is_named_like_a_summary(row[1])]
    kept: list[Row] = []
    section = 0  # where in `kept` the rows since the last summary start
    places = {line: _place(cells, columns) for line, cells in rows} if len(plain) < len(rows) else {}
    for line, cells in rows:
        if _is_named_like_a_summary(cells):
            groups = ([places[other] for other, _ in group] for group in (plain, kept, kept[section:]))
            if any(map(isnan, places[line])) or any(_sums_up(places[line], group) for group in groups):
                warnings.warn(
                    f"{file}, line {line} was passed over as a row of totals or means. "
                    f"If {next(filter(None, cells))!r} is a target, give it another name.",
                    stacklevel=3,
                )
                section = len(kept)
                continue
        kept.append((line, cells))
    return kept


def _place(cells: list[str], columns: dict[str, int]) -> list[float]:
    """x and y, or NaN unless both are numbers."""
    try:
        return [_number(axis, cells[columns[axis]], mixed=False) for axis in "xy"]
    except (IndexError, InputError):
        return [nan, nan]


def _sums_up(place: list[float], others: list[list[float]]) -> bool:
    """Whether `place` is the sum or the mean of `others`, to the digits that it was rounded to."""
    if not others:
        return False
    sums = [sum(column) for column in zip(*others, strict=True)]
    means = [total / len(others) for total in sums]
    return any(all(map(_rounds_to, exact, place)) for exact in (sums, means))


def _rounds_to(exact: float, shown: float) -> bool:
    decimals = len(f"{shown:.9f}".rstrip("0").partition(".")[2])
    return isclose(exact, shown, abs_tol=0.5001 * 10**-decimals)


def _meaning(heading: str, units: str = f"(?:(?:in)?{_METRES})?") -> str | None:
    plain = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())
    return next((key for key, form in _HEADINGS.items() if re.fullmatch(f"(?:{form}){units}", plain)), None)


def _is_heading(cells: list[str]) -> bool:
    short = (cell for cell in cells if "x" in cell.lower() or "y" in cell.lower())
    return {"x", "y"} <= {_meaning(cell) or _meaning(cell, _OTHER_UNITS) for cell in short}


def _table(text: str) -> tuple[list[str], list[Row]]:
    """The heading and the rows below it, under the first separator that yields columns x and y."""
    for separator in _SEPARATORS:
        rows = _rows(text, separator) if separator in text else iter(())
        for _, heading in rows:
            if _is_heading(heading):
                body = [row for row in rows if row[1] != heading and not _is_furniture(row[1])]
                if separator == " ":
                    _check_aligned(heading, body)
                return heading, body
    raise InputError("it has no heading with the columns x and y, such as: name,x,y,z")


def _check_aligned(heading: list[str], rows: list[Row]) -> None:
    """Between spaces, an empty cell or a heading of two words would shift the columns unseen."""
    for line, cells in rows:
        if sum(map(bool, cells)) != sum(map(bool, heading)) and not _is_named_like_a_summary(cells):
            raise InputError(
                f"line {line} does not have one cell for each heading: separate them with commas"
            )


def _columns(heading: list[str]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for index, cell in enumerate(heading):
        if key := _meaning(cell):
            if key in columns:
                raise InputError(f"the columns {heading[columns[key]]!r} and {cell!r} both give {key}")
            columns[key] = index
        elif _meaning(cell, _OTHER_UNITS) not in (None, *_TEXT):
            raise InputError(f"the column {cell!r} must be in metres")
        elif cell.lower() in ("dx", "dy", "dz"):
            raise InputError(f"the column {cell!r} could be a size or a spacing: name it size_x or spacing")
    return columns


def _fields(cells: list[str], heading: list[str], columns: dict[str, int]) -> dict[str, str]:
    """The cells of a row that are not empty, by meaning."""
    width = max(index for index, cell in enumerate(heading) if cell) + 1
    if any(cells[width:]) and (len(cells) > len(heading) or any(map(_NUMBER.fullmatch, cells[width:]))):
        raise InputError(
            f"there are {len(cells)} cells under {width} headings: put quotes around any name or "
            "decimal-comma number that contains the separator"
        )
    return {key: cells[index] for key, index in columns.items() if index < len(cells) and cells[index]}


def _number(key: str, cell: str, mixed: bool) -> float:
    """`mixed` says that the table has both decimal marks, so that a comma may be marking thousands."""
    text = re.sub("[−–]", "-", unicodedata.normalize("NFKC", cell))
    if grouped := _GROUPED.match(text):
        text = text.replace(grouped[1] or grouped[2], "", 1)
    match = _NUMBER.fullmatch(text)
    if not match:
        raise InputError(f"{key} must be a number in metres, not {cell!r}")
    if mixed and re.fullmatch(r"[1-9]\d{0,2},\d{3}", match[2]):
        raise InputError(f"{key} is {cell!r}, where the comma may mark decimals or thousands: use one style")
    return float(match[1] + match[2].replace(",", "."))


def _grid(numbers: dict[str, float], default: Grid) -> Grid:
    if missing := [axis for axis in "xy" if axis not in numbers]:
        raise InputError(f"{' and '.join(missing)} must be given")
    longest, height = max(numbers.get("length", 0), numbers.get("width", 0)), numbers.get("height", 0)
    needs = zip(default.size, (longest, longest, height), strict=True)
    sides = zip(
        "xyz", (max(side, need + _MARGIN) if side and need else side for side, need in needs), strict=True
    )
    size = [numbers.get(f"size_{axis}", numbers.get("size", side)) for axis, side in sides]
    center = (numbers["x"], numbers["y"], numbers.get("z", max(DEFAULT_HEIGHT, height / 2) if size[2] else 0))
    return Grid(center, size, numbers.get("spacing", default.spacing))
