"""The spotlights of a target's looks as one Dataset, which `save` writes and `reconstruct` takes for data.

Looks differ in size, so each field of `Spotlight` is one flat variable, with its shapes as an attribute.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import fields
from math import prod
from typing import Any

import numpy as np
import xarray as xr

from sarsparse.errors import InputError
from sarsparse.geometry import Aperture
from sarsparse.pipeline.checkpoints import digest
from sarsparse.spotlight.samples import Spotlight, Stack

VERSION = (
    1  # if a field of Spotlight changes its name or meaning, raise it and convert older files in `unpack`
)
VERSION_ATTRIBUTE = "spotlight_version"


def flatten(item: Spotlight | Aperture | Stack) -> Iterator[tuple[str, np.ndarray]]:
    """Every array of a spotlight, with its name."""
    for field in fields(item):
        name, value = f"{type(item).__name__.lower()}_{field.name}", getattr(item, field.name)
        if field.name == "view":
            yield from flatten(value)
        elif field.name == "stacks":
            yield name, np.asarray(len(value))
            for stack in value:
                yield from flatten(stack)
        else:
            yield name, np.asarray(value)


def _build(kind: type, columns: Mapping[str, Iterator[np.ndarray]]) -> Any:
    """The inverse of `flatten`. A field that is newer than the file keeps its default."""
    values: dict[str, Any] = {}
    for field in fields(kind):
        if field.name == "view":
            values["view"] = _build(Aperture, columns)
            continue
        name = f"{kind.__name__.lower()}_{field.name}"
        if name not in columns:
            continue
        array = next(columns[name])
        if field.name == "stacks":
            values["stacks"] = tuple(_build(Stack, columns) for _ in range(int(array)))
        elif field.name == "polarizations":
            values["polarizations"] = tuple(array.tolist())
        else:
            values[field.name] = array if array.ndim else array.item()
    return kind(**values)


def pack(spots: Mapping[int, Spotlight], attrs: dict[str, Any]) -> xr.Dataset:
    """One Dataset of the spotlights, which are keyed by the number of their look."""
    columns = defaultdict(list)
    for index in sorted(spots):
        for name, array in flatten(spots[index]):
            columns[name].append(array)
    variables = {
        name: (
            f"{name}_value",
            np.concatenate([array.ravel() for array in arrays]),
            {"shapes": json.dumps([array.shape for array in arrays])},
        )
        for name, arrays in columns.items()
    }
    packed = xr.Dataset(variables, {"look": sorted(spots)}, attrs | {VERSION_ATTRIBUTE: VERSION})
    return packed.assign_attrs(checksum=_checksum(packed))


def check_intact(packed: xr.Dataset) -> None:
    """Refuse spotlights of another version, or that fail their checksum."""
    if (version := packed.attrs[VERSION_ATTRIBUTE]) != VERSION:
        raise InputError(
            f"the spotlights have version {version} and this sarsparse reads version {VERSION}: "
            "make them again from the phase history"
        )
    if packed.attrs.get("checksum") != _checksum(packed):
        raise InputError("the spotlights are damaged or were edited: make them again from the phase history")


def unpack(packed: xr.Dataset) -> dict[int, Spotlight]:
    """The inverse of `pack`."""
    check_intact(packed)
    columns = {str(name): _pieces(variable) for name, variable in packed.data_vars.items()}
    return {index: _build(Spotlight, columns) for index in packed["look"].values.tolist()}


def is_packed(data: Any) -> bool:
    """Whether `data` holds spotlights."""
    return isinstance(data, xr.Dataset) and VERSION_ATTRIBUTE in data.attrs


def _pieces(variable: xr.DataArray) -> Iterator[np.ndarray]:
    shapes = json.loads(variable.attrs["shapes"])
    parts = np.split(variable.values, np.cumsum([prod(shape) for shape in shapes]))
    return (part.reshape(shape) for part, shape in zip(parts, shapes, strict=False))


def _checksum(packed: xr.Dataset) -> str:
    variables = [packed.variables[name] for name in sorted(map(str, packed.variables))]
    layout = [packed.attrs.get("settings", ""), *(variable.attrs.get("shapes", "") for variable in variables)]
    return digest([*layout, *(variable.values for variable in variables)])
