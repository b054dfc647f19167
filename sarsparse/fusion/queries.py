"""The tables and queries that read the fused cloud, which a selection of looks must first have made anew."""

import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from sarsparse.fusion.cloud import fuse
from sarsparse.results import ambiguity, query, tables


def with_own_cloud(result: xr.Dataset) -> xr.Dataset:
    """`result` as `check_result` gives it, and fused again if looks were selected from it."""
    checked = tables.check_result(result)
    return fuse(checked) if tables.is_selection(checked) and not tables.is_fused(checked) else checked


def cloud_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each scatterer: the fused cloud of several looks, or else the rows of the only one."""
    return tables.cloud_table(with_own_cloud(result))


def ambiguities(result: xr.Dataset) -> pd.DataFrame:
    """A row for each return that is in doubt, most important first, as in ambiguities.csv.

    `probability`, `count` (of scatterers) and `x, y, z` describe the likeliest explanation that has a
    scatterer, and the `rival_` columns the likeliest other one, which may be that nothing is there.
    `description` also names any further explanations.
    """
    result = with_own_cloud(result)
    return ambiguity.tabulate(result, ambiguity.find_ambiguities(result))


def probability_in(
    result: xr.Dataset,
    center: ArrayLike,
    size: ArrayLike | None = None,
    *,
    radius: float | None = None,
    look: int | None = None,
) -> float:
    """The probability of at least one scatterer in a box of `size`, or a ball of `radius`, at `center` (m).

    It takes in rival explanations and the uncertainty of positions. A line counts where any of it lies.

    Args:
        look: the number of one look. None asks the fused cloud if there are several looks.
    """
    return query.region_probability(with_own_cloud(result), center, size, radius, look)
