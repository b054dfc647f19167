"""A result as flat tables, and the few facts about it that every table and picture needs."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sarsparse.errors import InputError
from sarsparse.geodesy import Origin
from sarsparse.grid import AXES
from sarsparse.model.scatterers import KIND_NAMES
from sarsparse.results.migrations import is_result, upgraded
from sarsparse.results.schema import CSV_COLUMNS, LISTED
from sarsparse.results.selection import own_rows, with_dimensions

GEOGRAPHIC = ("latitude_deg", "longitude_deg", "ellipsoid_height")  # on WGS 84
TIERS = {"certain": 1 - LISTED, "likely": 0.5, "doubtful": 0.0}  # the least probability of each


def check_result(result: Any) -> xr.Dataset:
    """`result` in today's schema, with the rows of its own looks only. Anything but a result is refused.

    A selection of looks loses its fused cloud here; `fusion.queries.with_own_cloud` also makes a new one.
    """
    if not is_result(result):
        raise InputError("expected a result of sarsparse.reconstruct, or one read by sarsparse.read_netcdf")
    return own_rows(upgraded(with_dimensions(result)))


def settings(result: xr.Dataset) -> dict[str, Any]:
    """The options of the run."""
    return json.loads(result.attrs["settings"])


def has_probabilities(result: xr.Dataset) -> bool:
    """False for the L1 method, whose rows all read 1."""
    return settings(result)["method"] != "l1"


def is_fused(result: xr.Dataset) -> bool:
    """Whether several looks were joined into one cloud."""
    return "fused_x" in result


def is_selection(result: xr.Dataset) -> bool:
    """Whether some of the looks that were solved have been left out. The views still show them all."""
    return result.sizes["look"] < result.attrs.get("solved_looks", 0)


def planes(result: xr.Dataset) -> np.ndarray:
    """(look, 3) the x, y or z of the plane that each look was solved on, m. The others are NaN."""
    return np.column_stack([result[f"plane_{axis}"].values for axis in "xyz"])


def box(result: xr.Dataset) -> np.ndarray:
    """(2, 3) lowest and highest corner of the box, m. It is flat where no look holds height."""
    chosen, places = settings(result), planes(result)
    corners = chosen["center"] + np.outer([-0.5, 0.5], chosen["size"])
    flat = np.isfinite(places).all(axis=0)
    corners[:, flat] = places[0, flat]
    return corners


def is_flat(result: xr.Dataset) -> bool:
    """Whether every scatterer is at one height."""
    return not np.ptp(box(result)[:, 2])


def look_place(result: xr.Dataset, look: int | None) -> int:
    """Position along the look dimension of look number `look`. None stands for the only one."""
    numbers = result["look"].values.tolist()
    if look is None and len(numbers) == 1:
        return 0
    if look not in numbers:
        span = f"{min(numbers)} to {max(numbers)}" + (" with gaps" if np.ptp(numbers) >= len(numbers) else "")
        raise InputError(f"look must be one of the result's looks, {span}, not {look}")
    return numbers.index(look)


def scatterer_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each candidate scatterer and look, as in scatterers.csv."""
    result = check_result(result)
    columns = {name: result["look_index" if name == "look" else name].values for name in CSV_COLUMNS}
    return _located(pd.DataFrame(columns), result)


def _located(table: pd.DataFrame, result: xr.Dataset) -> pd.DataFrame:
    """`table`, with the `GEOGRAPHIC` columns last if the result knows where on Earth it is."""
    if (origin := Origin.of(result.attrs)) is None:
        return table
    places = origin.locate(table[AXES].to_numpy(float))
    return table.assign(**dict(zip(GEOGRAPHIC, places.T, strict=True)))


def cloud_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each scatterer: the fused cloud of several looks, or else the rows of the only one."""
    result = check_result(result)
    if not is_fused(result):
        return scatterer_table(result)
    columns = {
        str(name).removeprefix("fused_"): variable.values
        for name, variable in result.data_vars.items()
        if variable.dims == ("point",)
    }
    return _located(pd.DataFrame(columns), result)


def tiers(probability: np.ndarray) -> np.ndarray:
    """The name in `TIERS` of each probability."""
    return np.select([probability >= least for least in TIERS.values()], list(TIERS), "")


def overview(result: xr.Dataset) -> dict[str, Any]:
    """One target in a few numbers. The L1 method leaves the counts by probability blank."""
    cloud = cloud_table(result)
    names = tiers(cloud["probability"].to_numpy())
    counts = {tier: int((names == tier).sum()) if has_probabilities(result) else np.nan for tier in TIERS}
    center = _located(pd.DataFrame([settings(result)["center"]], columns=AXES), result)
    return {
        **{name: result.attrs[name] for name in ("target_type", "target_azimuth") if name in result.attrs},
        **center.iloc[0].to_dict(),
        "looks": result.sizes["look"],
        "scatterers": len(cloud),
        **counts,
        **{f"{kind}s": int((cloud["kind"] == kind).sum()) for kind in KIND_NAMES[1:]},
        "explained": float(np.median(result["explained"].values)),
        **{str(name): result[name].item() for name in result if str(name).startswith("footprint_")},
    }
