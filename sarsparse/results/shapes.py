"""The shapes of the scatterers in a table, as their kinds draw and describe them.

A *table* here is anything that gives an array for a column's name: a DataFrame, a dict, or the result itself.
It has the columns `kind` and `azimuth_deg`, and one for each parameter of each kind.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import xarray as xr

from sarsparse.model.scatterers import KINDS, PARAMETERS
from sarsparse.model.scatterers.kind import Kind

Columns = dict[str, np.ndarray]

POINT = KINDS[0].name


def label(kind: str) -> str:
    """The name of a kind as it is written in a sentence."""
    return kind.replace("_", " ")


def point_columns(count: int) -> Columns:
    """`kind`, the parameters of all kinds and their `sigma_…`, for so many points."""
    return {
        "kind": np.full(count, POINT, np.array([kind.name for kind in KINDS]).dtype),
        **{parameter.name: np.full(count, parameter.blank) for parameter in PARAMETERS},
        **{f"sigma_{parameter.name}": np.full(count, np.nan) for parameter in PARAMETERS},
    }


def put_kind(columns: Columns, rows: Any, kind: Kind, own: np.ndarray, sigma: np.ndarray) -> None:
    """Make `rows` of `point_columns` scatterers of `kind`, with (..., parameter) values and errors."""
    columns["kind"][rows] = kind.name
    sign = 1
    for parameter, value, error in zip(kind.parameters, own.T, sigma.T, strict=True):
        if parameter.period:
            turns, value = np.divmod(value, parameter.period)
            sign = (-1) ** turns
        columns[parameter.name][rows] = sign * value if parameter.mirrored else value
        columns[f"sigma_{parameter.name}"][rows] = error


def shaped(table: Any) -> Iterator[tuple[Kind, np.ndarray, np.ndarray]]:
    """For each kind present but the point: the kind, its rows, and their (row, parameter) values."""
    for kind in KINDS[1:]:
        if len(rows := np.flatnonzero(np.asarray(table["kind"]) == kind.name)):
            yield kind, rows, np.column_stack([np.asarray(table[p.name])[rows] for p in kind.parameters])


def component_table(result: xr.Dataset) -> Columns:
    """The table of a result's components."""
    names = ["kind", *(parameter.name for parameter in PARAMETERS)]
    azimuth = result["look_azimuth"].sel(look=result["component_look"].values).values
    return {name: result[f"component_{name}"].values for name in names} | {"azimuth_deg": azimuth}


def outlines(table: Any) -> dict[int, np.ndarray]:
    """By row, for all but the points: the (vertex, 3) path that draws it, in metres from its position."""
    paths: dict[int, np.ndarray] = {}
    for kind, rows, own in shaped(table):
        paths |= zip(rows.tolist(), kind.outline(own, np.asarray(table["azimuth_deg"])[rows]), strict=True)
    return paths


def half_spans(table: Any) -> np.ndarray:
    """(row, 3) half the step from one end of each outline to the other, m; zero where it has no two ends."""
    halves = np.zeros((len(table["kind"]), 3))
    for row, path in outlines(table).items():
        halves[row] = (path[-1] - path[0]).round(12) / 2
    return halves


def sizes_in_words(table: Any, metres: Callable[[float], str]) -> dict[int, str]:
    """By row, for all but the points: words such as "1.5 m long". `metres` writes a length."""
    return {
        row: kind.describe(values, metres)
        for kind, rows, own in shaped(table)
        for row, values in zip(rows.tolist(), own, strict=True)
    }


def parameters_in_words(table: Any) -> dict[int, str]:
    """By row, for all but the points: words such as "line, length 1.500 m, heading 92.00°"."""
    words = {}
    for kind, rows, own in shaped(table):
        for row, values in zip(rows.tolist(), own, strict=True):
            parts = [
                f"{label(parameter.name.removesuffix('_deg'))} {value:#.4g} {parameter.units}"
                for parameter, value in zip(kind.parameters, values, strict=True)
            ]
            words[row] = ", ".join([label(kind.name), *parts]).replace(" degree", "°")
    return words
