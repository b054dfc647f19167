"""A selection of looks, such as `result.sel(look=[1, 2])`, made into a result of those looks alone.

xarray cuts only the variables that have the dimension `look`. Scatterers, components and rivals each run
along a dimension of their own, and name their look in a variable, so they are cut here.
"""

import numpy as np
import xarray as xr

from sarsparse.errors import InputError
from sarsparse.results.schema import VARIABLES

# For each dimension whose rows belong to a look, the variable that says which.
_OWNERS = {"scatterer": "look_index", "component": "component_look", "rival": "rival_look"}
_COMPONENT_POSITIONS = ("source", "rival_members")  # along the component dimension, or -1


def with_dimensions(result: xr.Dataset) -> xr.Dataset:
    """`result` with any dimension that a single label took away, as `sel(look=1)` does, put back."""
    if "look" not in result.variables or not result["look"].size:
        raise InputError("the selection holds no look: select with result.sel(look=[...]), without drop=True")
    restored = {}
    for name in filter(result.variables.__contains__, VARIABLES):
        variable, dims = result.variables[name], VARIABLES[name][0]
        if not set(variable.dims) <= set(dims):
            raise InputError(
                f"the result's {name} has gained a dimension, as where() and concat() make it do: "
                "select with sel or isel, such as result.isel(look=result['look_azimuth'] < 90)"
            )
        if variable.dims != dims:
            restored[name] = variable.set_dims(dims)
    if not restored:
        return result
    lost = {dim for variable in restored.values() for dim in variable.dims} - set(result.dims)
    labels = {dim: result[dim].values[None] for dim in lost if dim in result.coords}
    return result.drop_vars(labels).assign(restored).assign_coords(labels)


def own_rows(result: xr.Dataset) -> xr.Dataset:
    """`result` without the rows of looks that it no longer has, or the cloud that was fused from them.

    Looks and groups keep their numbers. The views cannot be cut: they stay those of all `solved_looks`.
    """
    if not result.indexes["look"].is_unique:
        result = result.drop_duplicates("look")
    looks = result["look"].values
    if len(looks) == result.attrs.get("selected_looks", result.attrs["solved_looks"]):
        return result

    kept = {dim: np.isin(result[owner].values, looks) for dim, owner in _OWNERS.items()}
    fused = [
        name
        for name, variable in result.data_vars.items()
        if name in VARIABLES and (not variable.dims or "point" in variable.dims or name == "fused_point")
    ]
    selected = result.drop_vars(fused).isel(kept)
    new_position = np.append(kept["component"].cumsum() - 1, -1)  # the last entry is for -1
    moved = {
        name: selected[name].copy(data=new_position[selected[name].values]) for name in _COMPONENT_POSITIONS
    }
    return selected.assign(moved).assign_attrs(selected_looks=len(looks))
