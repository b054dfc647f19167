"""The point cloud as a matplotlib picture: an icon for each scatterer, weighted by its probability."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, MultipleLocator
from mpl_toolkits.mplot3d import Axes3D
from mpl_toolkits.mplot3d.art3d import Line3DCollection, Poly3DCollection

from sarsparse.errors import InputError
from sarsparse.grid import AXES
from sarsparse.render.images import VIEWS, draw_view
from sarsparse.render.mesh import Mesh
from sarsparse.render.style import ICONS, OPACITY, SCALES, framing, layer_title, view_images, view_names
from sarsparse.results.shapes import POINT, label, outlines
from sarsparse.results.tables import cloud_table, has_probabilities, is_flat, tiers

_INK = "#39424a"
_THINNEST = 0.08  # of the longest edge: the least thickness at which a box is drawn


def draw_cloud(
    result: xr.Dataset,
    ax: Axes3D,
    color: str = "height",
    min_probability: float = 0.0,
    mesh: Mesh | None = None,
) -> ScalarMappable | None:
    """Draw the cloud at true aspect, and return its colour scale unless it is coloured by bounce."""
    if color not in (*SCALES, "bounce"):
        raise InputError(f"color must be one of {', '.join(SCALES)} or bounce, not {color!r}")
    if not 0 <= min_probability <= 1:
        raise InputError(f"min_probability must lie between 0 and 1, not {min_probability}")
    cloud = cloud_table(result)
    area = float(np.clip(900 / np.sqrt(len(cloud) + 1), 9, 44))  # of a certain point's icon, pt²
    cloud = cloud[cloud["probability"] >= min_probability]
    _frame(ax, framing(result, cloud, mesh))
    colours, scale = _colours(cloud, color)
    ax.computed_zorder = False  # the floor and the mesh stay behind the icons
    if mesh:
        vertices, faces = mesh
        ax.add_collection3d(Poly3DCollection(vertices[faces], facecolors="0.7", alpha=0.16, shade=True, lw=0))
    for bounce, icon in ICONS.items():
        own = (cloud["bounce"] == bounce).to_numpy()
        _draw_icons(ax, cloud[own], colours[own], icon.marker, area)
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
    """A marker for each point. Any other scatterer is its outline, with a marker at either end."""
    ends, probability = cloud[AXES].to_numpy(float, copy=True), cloud["probability"].to_numpy()
    paths = {row: ends[row] + path for row, path in outlines(cloud).items()}
    if drawn := list(paths):
        widths = 0.55 * np.sqrt(area * probability[drawn])
        ax.add_collection3d(Line3DCollection(list(paths.values()), colors=colours[drawn], linewidths=widths))
        ends[drawn] = [path[0] for path in paths.values()]
        ends = np.vstack([ends, [path[-1] for path in paths.values()]])
    if len(cloud):
        owner = [*range(len(cloud)), *drawn]
        sizes = area * (0.15 + 0.85 * probability[owner]) * (1 if marker == "o" else 0.75)
        ax.scatter(*ends.T, s=sizes, c=colours[owner], marker=marker, linewidths=0, depthshade=False)


def _frame(ax: Axes3D, corners: np.ndarray) -> None:
    """Axes at true aspect over a ruled floor."""
    size = np.ptp(corners, axis=0)
    size = np.maximum(size, _THINNEST * (size.max() or 1))
    low, high = corners.mean(axis=0) + np.outer([-0.5, 0.5], size)
    rules = []
    for index, (name, axis) in enumerate(zip(AXES, (ax.xaxis, ax.yaxis, ax.zaxis), strict=True)):
        locator = MaxNLocator(max(round(7 * size[index] / size.max()), 3), steps=[1, 2, 5, 10])
        ticks = np.array(locator.tick_values(low[index], high[index]))
        ticks = ticks[(ticks >= low[index]) & (ticks <= high[index])]
        if corners[0, index] == corners[1, index]:
            ticks = corners[:1, index]
        axis.set_ticks(ticks)
        ax.set(**{f"{name}lim": (low[index], high[index]), f"{name}label": f"{name} (m)"})
        axis.set_pane_color("#f6f6f2" if name == "z" else "white", 1)
        axis.line.set_color("0.6")
        for tick in ticks if name != "z" else []:
            rules.append(np.array([low, [*high[:2], low[2]]]))
            rules[-1][:, index] = tick
    ax.add_collection3d(Line3DCollection(rules, colors="0.86", linewidths=0.6, zorder=0.5))
    ax.grid(False)
    ax.tick_params(colors=_INK, labelsize="small", pad=1)
    ax.set_box_aspect(size)
    ax.view_init(20, -62)


def _legend(ax: Axes3D, cloud: pd.DataFrame, by_bounce: bool, weighted: bool) -> None:
    def entry(words: str, **look: Any) -> Line2D:
        plain: dict[str, Any] = {"color": _INK, "ls": "", "marker": "o", "mew": 0}
        return Line2D([], [], label=words, **plain | look)

    entries = [
        entry(icon.label, marker=icon.marker, color=icon.colour if by_bounce else _INK)
        for bounce, icon in ICONS.items()
        if (cloud["bounce"] == bounce).any()
    ]
    if kinds := sorted(set(cloud["kind"]) - {POINT}):
        entries.append(entry(" or ".join(map(label, kinds)), ls="-", lw=3, marker=""))
    if weighted and (tiers(cloud["probability"].to_numpy()) != "certain").any():
        entries.append(entry("less probable", ms=4, alpha=OPACITY["doubtful"]))
    entries = entries or [entry("no scatterers", marker="")]
    spacing = {"ncols": 5, "columnspacing": 1.2, "handletextpad": 0.6, "handlelength": 1.4}
    ax.legend(
        handles=entries, loc="center", bbox_to_anchor=(0.5, 0.93), frameon=False, fontsize="small", **spacing
    )


def cloud_figure(result: xr.Dataset) -> Figure:
    """Backprojection from the top and the side, beside the cloud."""
    figure, views = Figure((12, 5.8), dpi=120), view_names(result)[:2]
    images, limits = view_images(result, views)
    heights = [image.sizes[VIEWS[view][1]] for view, image in zip(views, images, strict=True)]
    grid = figure.add_gridspec(
        len(views), height_ratios=heights, left=0.06, right=0.33, bottom=0.09, top=0.89, hspace=0.28
    )
    for place, (view, image) in enumerate(zip(views, images, strict=True)):
        ax = figure.add_subplot(grid[place], anchor="E")
        drawn = draw_view(image.sel(layer="backprojection"), view, ax, limits)
    middle = ax.get_position().intervalx.mean()
    figure.colorbar(
        drawn, figure.add_axes((0.34, 0.28, 0.008, 0.4)), label="magnitude (dB)", ticks=MultipleLocator(10)
    )
    color = "strength" if is_flat(result) else "height"
    if scale := draw_cloud(result, figure.add_axes((0.375, -0.02, 0.51, 0.95), projection="3d"), color):
        figure.colorbar(scale, figure.add_axes((0.94, 0.28, 0.008, 0.4)), label=SCALES[color].label)
    title = "Scatterers, weighted by probability" if has_probabilities(result) else "Scatterers found by L1"
    for across, words in ((middle, layer_title(result, "backprojection")), (0.63, title)):
        figure.text(across, 0.93, words, ha="center", size="x-large", color=_INK)
    return figure
