"""The point cloud as a matplotlib picture: an icon for each scatterer, weighted by its probability."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.mplot3d import Axes3D
from mpl_toolkits.mplot3d.art3d import Line3DCollection, Poly3DCollection

from sarsparse.errors import InputError
from sarsparse.imaging.result import AXES
from sarsparse.imaging.tables import box, cloud_table, half_lines, has_probabilities, tiers
from sarsparse.render.images import draw_view
from sarsparse.render.style import ICONS, OPACITY, SCALES, mesh_arrays, view_image, view_limits, view_names

_INK = "#39424a"
_THINNEST = 0.08  # of the longest edge: the least thickness at which a box is drawn


def draw_cloud(
    result: xr.Dataset, ax: Axes3D, color: str = "height", min_probability: float = 0.0, mesh: Any = None
) -> ScalarMappable | None:
    """Draw the cloud at true aspect, and return its colour scale unless it is coloured by bounce."""
    if color not in (*SCALES, "bounce"):
        raise InputError(f"color must be one of {', '.join(SCALES)} or bounce, not {color!r}")
    if not 0 <= min_probability <= 1:
        raise InputError(f"min_probability must lie between 0 and 1, not {min_probability}")
    cloud = cloud_table(result)
    area = float(np.clip(900 / np.sqrt(len(cloud) + 1), 9, 44))  # of a certain point's icon, pt²
    cloud = cloud[cloud["probability"] >= min_probability]
    colours, scale = _colours(cloud, color)
    ax.computed_zorder = False  # the mesh stays behind the icons
    if mesh is not None:
        vertices, faces = mesh_arrays(mesh)
        ax.add_collection3d(Poly3DCollection(vertices[faces], facecolors="0.7", alpha=0.16, shade=True, lw=0))
    for bounce, icon in ICONS.items():
        own = (cloud["bounce"] == bounce).to_numpy()
        _draw_icons(ax, cloud[own], colours[own], icon.marker, area)
    _frame(ax, box(result))
    _legend(ax, cloud, color == "bounce", has_probabilities(result))
    return scale


def _colours(cloud: pd.DataFrame, color: str) -> tuple[np.ndarray, ScalarMappable | None]:
    """(scatterer, 4) RGBA. The scale spans the scatterers that are likelier than not, if there are any."""
    scale, probability = None, cloud["probability"].to_numpy()
    if color == "bounce" or cloud.empty:
        colours = to_rgba_array([ICONS[bounce].colour for bounce in cloud["bounce"]])
    else:
        values = cloud[SCALES[color].column].to_numpy()
        spanned = values[probability >= min(0.5, probability.max())]
        scale = ScalarMappable(Normalize(spanned.min(), spanned.max()), SCALES[color].cmap)
        colours = scale.to_rgba(values)
    colours[:, 3] = [OPACITY[tier] for tier in tiers(probability)]
    return colours, scale


def _draw_icons(ax: Axes3D, cloud: pd.DataFrame, colours: np.ndarray, marker: str, area: float) -> None:
    """A marker for each point, and a bar with a marker at either end for each line."""
    middle, probability = cloud[AXES].to_numpy(), cloud["probability"].to_numpy()
    half = half_lines(cloud["length"].to_numpy(), cloud["heading_deg"].to_numpy())
    lines = np.flatnonzero(half.any(axis=1))
    if len(lines):
        bars = np.stack([middle - half, middle + half], axis=1)[lines]
        widths = 0.55 * np.sqrt(area * probability[lines])
        ax.add_collection3d(Line3DCollection(bars, colors=colours[lines], linewidths=widths))
    if len(cloud):
        owner = np.append(np.arange(len(cloud)), lines)
        ends = np.vstack([middle - half, (middle + half)[lines]])
        sizes = area * (0.15 + 0.85 * probability[owner]) * (1 if marker == "o" else 0.75)
        ax.scatter(*ends.T, s=sizes, c=colours[owner], marker=marker, linewidths=0, depthshade=False)


def _frame(ax: Axes3D, corners: np.ndarray) -> None:
    size = np.ptp(corners, axis=0)
    size = np.maximum(size, _THINNEST * (size.max() or 1))
    for name, axis, middle, edge in zip(
        AXES, (ax.xaxis, ax.yaxis, ax.zaxis), corners.mean(axis=0), size, strict=True
    ):
        ax.set(**{f"{name}lim": (middle - edge / 2, middle + edge / 2), f"{name}label": f"{name} (m)"})
        axis.set_major_locator(MaxNLocator(max(round(6 * edge / size.max()), 2), steps=[1, 2, 5, 10]))
        axis.set_pane_color("#f7f7f5" if name == "z" else "white")
    ax.tick_params(grid_color="0.9", labelsize="small", pad=1)
    ax.set_box_aspect(size)
    ax.view_init(24, -58)


def _legend(ax: Axes3D, cloud: pd.DataFrame, by_bounce: bool, weighted: bool) -> None:
    def entry(label: str, **look: Any) -> Line2D:
        return Line2D([], [], label=label, **{"color": _INK, "ls": "", "marker": "o", "mew": 0} | look)

    entries = [
        entry(icon.label, marker=icon.marker, color=icon.colour if by_bounce else _INK)
        for bounce, icon in ICONS.items()
        if (cloud["bounce"] == bounce).any()
    ]
    if (cloud["length"] > 0).any():
        entries.append(entry("line", ls="-", lw=3, marker=""))
    if weighted and (tiers(cloud["probability"].to_numpy()) != "certain").any():
        entries.append(entry("less probable", ms=4, alpha=OPACITY["doubtful"]))
    entries = entries or [entry("no scatterers", marker="")]
    ax.legend(handles=entries, loc="upper center", ncols=5, frameon=False, fontsize="small", columnspacing=1)


def cloud_figure(result: xr.Dataset) -> Figure:
    """Backprojection from the top and the side, beside the cloud."""
    figure = Figure((12, 5.8), dpi=120)
    views, limits = view_names(result)[:2], view_limits(result)
    images = [view_image(result, view).sel(layer="backprojection", drop=True) for view in views]
    shapes = [
        image.squeeze().shape[-1] / image.squeeze().shape[0] if image.size > 1 else 1 for image in images
    ]
    grid = figure.add_gridspec(
        len(views), height_ratios=shapes, left=0.06, right=0.37, bottom=0.09, top=0.87, hspace=0.28
    )
    for place, (view, image) in enumerate(zip(views, images, strict=True)):
        drawn = draw_view(image, view, figure.add_subplot(grid[place]), limits)
    figure.colorbar(drawn, figure.add_axes((0.375, 0.28, 0.009, 0.4)), label="magnitude (dB)")
    if scale := draw_cloud(result, figure.add_axes((0.42, -0.02, 0.52, 0.93), projection="3d")):
        figure.colorbar(scale, figure.add_axes((0.94, 0.28, 0.009, 0.4)), label=SCALES["height"].label)
    title = "Scatterers, weighted by probability" if has_probabilities(result) else "Scatterers found by L1"
    for place, words in ((0.215, "Backprojection"), (0.68, title)):
        figure.text(place, 0.93, words, ha="center", size="x-large", color=_INK)
    return figure
