"""Results that an earlier sarsparse stored, brought up to today's schema.

A new variable needs nothing here: a stored result that lacks it gets its blank value (`schema.BLANKS`).
Whatever can be worked out from the stored variables, or has changed its name or meaning, needs a function in
`MIGRATIONS`. These run in order, before the blanks are filled in. Each sees results of every age, so it must
hand back unchanged one that it has nothing to do for.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from sarsparse.io import netcdf
from sarsparse.io.files import PathLike
from sarsparse.results.schema import BLANKS, VARIABLES, described


def _count_solved_looks(result: xr.Dataset) -> xr.Dataset:
    """The first release did not count them. Rows show the looks that a selection has left out."""
    if "solved_looks" in result.attrs or "look" not in result.variables:
        return result
    owners = np.append(result["look_index"].values, result["component_look"].values)
    looks = np.union1d(result["look"].values, owners[owners >= 0])
    return result.assign_attrs(solved_looks=len(looks))


def _name_kinds(result: xr.Dataset) -> xr.Dataset:
    """The first release had points and lines only, and told them apart by their length."""
    prefixes = [
        p for p in ("", "component_", "fused_") if f"{p}length" in result and f"{p}kind" not in result
    ]
    kinds = {f"{p}kind": np.where(result[f"{p}length"].values > 0, "line", "point") for p in prefixes}
    return result.assign({name: described(name, kind) for name, kind in kinds.items()}) if kinds else result


MIGRATIONS: list[Callable[[xr.Dataset], xr.Dataset]] = [_count_solved_looks, _name_kinds]


def is_result(data: Any) -> bool:
    """Whether `data` came from `reconstruct`, of whichever release."""
    return isinstance(data, xr.Dataset) and "rival_group" in data and "settings" in data.attrs


def upgraded(result: xr.Dataset) -> xr.Dataset:
    """`result` with every variable that it would have if it were made today."""
    for migrate in MIGRATIONS:
        result = migrate(result)
    missing = [name for name in VARIABLES if name not in result and _belongs(name, result)]
    return result.assign({name: _blank(name, result) for name in missing}) if missing else result


def read_netcdf(path: PathLike) -> xr.Dataset:
    """Read into memory whatever `save` wrote. A result of an earlier release gains the newer variables."""
    stored = netcdf.read_netcdf(path)
    return upgraded(stored) if is_result(stored) else stored


def _belongs(name: str, result: xr.Dataset) -> bool:
    """Only several looks have a fused cloud, and only a circle has an outline, which the scalars describe."""
    dims = VARIABLES[name][0]
    if not dims:
        return "footprint_length" in result
    if "point" in dims or name.startswith("fused_"):
        return "fused_x" in result
    return True


def _blank(name: str, result: xr.Dataset) -> xr.Variable:
    """The variable with nothing known. A dimension that the result lacks is empty."""
    dims, units, _ = VARIABLES[name]
    shape = [result.sizes.get(dim, 0) for dim in dims]
    return described(name, np.full(shape, BLANKS.get(name, np.nan if units else "")))
