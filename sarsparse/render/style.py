"""What the figures, the report and the cloud files draw alike."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from sarsparse.errors import InputError
from sarsparse.grid import AXES
from sarsparse.render.images import VIEWS, db_limits, views_of
from sarsparse.render.mesh import Mesh
from sarsparse.results.shapes import outlines
from sarsparse.results.tables import box, is_selection


class Icon(NamedTuple):
    """How one kind of bounce is drawn."""

    label: str
    code: int  # in PLY and LAS files
    colour: str
    marker: str  # matplotlib's name
    symbol: str  # plotly's


class Scale(NamedTuple):
    """A way to colour the cloud."""

    column: str
    label: str
    cmap: str


ICONS = {
    "odd": Icon("odd bounce", 1, "#1f6fb2", "o", "circle"),
    "even": Icon("even bounce", 2, "#dd7014", "s", "square"),
    "": Icon("bounce not told", 0, "#7b848c", "D", "diamond"),
}
SCALES = {
    "height": Scale("z", "height (m)", "viridis"),
    "strength": Scale("snr_db", "SNR (dB)", "plasma"),
    "look": Scale("azimuth_deg", "look azimuth (°)", "turbo"),
}
OPACITY = {"certain": 1.0, "likely": 0.65, "doubtful": 0.3}
LAYER_TITLES = {"backprojection": "Backprojection", "model": "Reconstruction", "residual": "Residual"}


def layer_title(result: xr.Dataset, layer: str) -> str:
    """The title of a layer's views, which tells if they show more looks than were selected."""
    title = LAYER_TITLES[layer]
    return f"{title}, all {result.attrs['solved_looks']} looks" if is_selection(result) else title


def view_names(result: xr.Dataset) -> list[str]:
    """The stored views that have area."""
    shape = [result.sizes[f"view_{axis}"] for axis in AXES]
    return views_of(xr.DataArray(np.broadcast_to(0, shape), dims=AXES))


def view_images(result: xr.Dataset, views: list[str]) -> tuple[list[xr.DataArray], tuple[float, float]]:
    """Stored views as (layer, x, y, z) images one cell deep, and the ends in dB of their colour scale.

    The backprojection sets the scale, and the images are relative to its top.
    """
    low, high = db_limits(_view_image(result, view_names(result)[0]).sel(layer="backprojection"))
    return [_view_image(result, view) / 10 ** (high / 20) for view in views], (low - high, 0)


def _view_image(result: xr.Dataset, view: str) -> xr.DataArray:
    if view not in VIEWS:
        raise InputError(f"view must be one of {', '.join(VIEWS)}, not {view!r}")
    flat = result[f"view_{view}"].rename({f"view_{axis}": axis for axis in VIEWS[view]})
    return flat.expand_dims([axis for axis in AXES if axis not in flat.dims])


def framing(result: xr.Dataset, cloud: pd.DataFrame, mesh: Mesh | None) -> np.ndarray:
    """(2, 3) corners that hold `cloud` and `mesh` with some room, or those of the box if it is empty."""
    corners = box(result)
    middle = cloud[AXES].to_numpy()
    paths = [middle[row] + path for row, path in outlines(cloud).items()]
    held = np.vstack([middle, *paths, *([mesh.vertices] if mesh else [])])
    if not len(held):
        return corners
    room = max(0.05 * np.ptp(corners, axis=0).max(), 2 * result["match_radius"].values.max())
    low, high = held.min(axis=0), held.max(axis=0)
    return np.array([np.clip(corners[0], low - room, low), np.clip(corners[1], high, high + room)])
