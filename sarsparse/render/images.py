"""Pictures of backprojected images, in metres and decibels."""

from math import ceil
from os import PathLike

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from PIL import Image

from sarsparse.errors import InputError

VIEWS = {"top": ("x", "y"), "side": ("x", "z"), "front": ("y", "z")}  # axes across and up the page
_MOST_CELLS = 800  # along a side; finer images are pooled, so that no bright point drops out on screen
_DEPTH_DB = (20, 40)  # least and greatest span of the colour scale


def project(image: xr.DataArray, view: str = "top") -> xr.DataArray:
    """(up, across) greatest magnitude over every other dimension: depth, polarization and pass."""
    if view not in VIEWS:
        raise InputError(f"view must be one of {', '.join(VIEWS)}, not {view!r}")
    across, up = VIEWS[view]
    magnitude = abs(image) if np.iscomplexobj(image) else image
    flat = magnitude.reduce(np.fmax.reduce, [dim for dim in image.dims if dim not in (across, up)])
    pools = {dim: ceil(size / _MOST_CELLS) for dim, size in flat.sizes.items()}
    return flat.coarsen(pools, boundary="trim").reduce(np.fmax.reduce).transpose(up, across)


def _decibels(magnitude: np.ndarray) -> np.ndarray:
    return 20 * np.log10(np.maximum(magnitude, np.finfo(np.float32).tiny))


def db_limits(image: xr.DataArray) -> tuple[float, float]:
    """Ends of a colour scale in dB that runs from about the background up to the bright targets.

    The top leaves out the brightest 1 in 5,000 pixels, so that one reflector cannot darken a large scene.
    """
    levels = _decibels(project(image, views_of(image)[0]).values)
    background, top = np.nanquantile(levels, [0.25, 0.9998])
    return float(top - np.clip(top - background, *_DEPTH_DB)), float(top)


def views_of(image: xr.DataArray) -> list[str]:
    """The views that have area: all three for a volume, one for a plane."""
    return [view for view, dims in VIEWS.items() if all(image.sizes[dim] > 1 for dim in dims)] or ["top"]


def _edges(image: xr.DataArray, dim: str) -> tuple[float, float]:
    """Outer edges of the cells along `dim`, m. A single cell is drawn 1 m wide."""
    centres = image[dim].values
    half = (centres[1] - centres[0]) / 2 if len(centres) > 1 else 0.5
    return centres[0] - half, centres[-1] + half


def draw_view(
    image: xr.DataArray, view: str, ax: Axes, limits: tuple[float, float] | None = None, cmap: str = "magma"
) -> AxesImage:
    """Draw the "top", "side" or "front" view of `image` at true aspect, and return it for a colour bar.

    Args:
        image: real or complex, with dimensions x, y, z and any others; each line of sight shows its maximum.
        limits: of the colour scale, as 20·log10 of magnitude. None takes `db_limits(image)`.
    """
    flat, (low, high) = project(image, view), limits or db_limits(image)
    across, up = VIEWS[view]
    ax.set(xlabel=f"{across} (m)", ylabel=f"{up} (m)", facecolor="0.85")
    extent = (*_edges(flat, across), *_edges(flat, up))
    return ax.imshow(
        _decibels(flat.values), cmap, vmin=low, vmax=high, origin="lower", extent=extent, aspect=1
    )


def _panels(image: xr.DataArray) -> dict[str, xr.DataArray]:
    """The image of each channel and pass, by title."""
    panels = {"": image}
    for dim, label in (("pass_id", "pass {} "), ("polarization", "{} ")):
        if dim in image.dims:
            panels = {
                title + label.format(value): part.sel({dim: value})
                for title, part in panels.items()
                for value in image[dim].values
            }
    return panels


def image_figure(image: xr.DataArray, title: str | None = None) -> Figure:
    """A figure of the result of `image` or `backproject`: each channel and pass, on one colour scale."""
    panels, views, limits = _panels(image), views_of(image), db_limits(image)
    count = len(panels) * len(views)
    columns = len(views) if len(views) > 1 else min(count, 4)
    rows = ceil(count / columns)
    widths, heights = np.array([[np.ptp(_edges(image, dim)) for dim in VIEWS[view]] for view in views]).T
    shapes = np.resize(np.clip(widths / heights, 0.4, 4), columns)  # width over height of each column
    height = min(8, 12 / shapes.sum())  # of a panel, inches
    size = height * shapes.sum() + 0.7 * columns + 1.2, (height + 0.8) * rows + 0.4
    figure = Figure(size, dpi=130, layout="constrained")
    grid = figure.add_gridspec(rows, columns, width_ratios=shapes)
    for index, (name, panel) in enumerate(panels.items()):
        for place, view in enumerate(views, index * len(views)):
            ax = figure.add_subplot(grid[place])
            drawn = draw_view(panel, view, ax, limits)
            (depth,) = set("xyz") - set(VIEWS[view])
            flat = image.sizes[depth] == 1
            ax.set_title(f"{name}at {depth} = {image[depth].item():g} m" if flat else f"{name}{view} view")
            ax.minorticks_on()
    figure.colorbar(drawn, ax=figure.axes, label="magnitude (dB)", extend="max", aspect=30)
    if title:
        figure.suptitle(title, parse_math=False)
    return figure


class Animation:
    """A GIF that turns through azimuth. Give `add` to `image` as `on_look`; only one flat view is kept."""

    def __init__(self) -> None:
        self._frames: list[xr.DataArray] = []

    def add(self, look: xr.DataArray) -> None:
        """Keep the top view of one look, or the plane itself if it stands upright."""
        flat = project(look, views_of(look)[0])
        self._frames.append(flat.expand_dims([dim for dim in "xyz" if dim not in flat.dims]))

    def save(self, path: str | PathLike[str], frames_per_second: float = 8) -> None:
        """Write the looks in the order that they came, on one colour scale."""
        if not self._frames:
            raise InputError("the animation has no looks: give its add method to image as on_look")
        (view,) = views_of(self._frames[0])
        figure = Figure((6.4, 5.4), dpi=100, layout="constrained")
        canvas, ax = FigureCanvasAgg(figure), figure.add_subplot()
        drawn = draw_view(self._frames[0], view, ax, db_limits(xr.concat(self._frames, "azimuth")))
        figure.colorbar(drawn, label="magnitude (dB)", extend="max", shrink=0.8)
        ax.set_title(" ")
        canvas.draw()
        pictures, blank = [], canvas.copy_from_bbox(figure.bbox)
        for frame in self._frames:
            drawn.set_data(_decibels(project(frame, view).values))
            ax.set_title(f"azimuth {frame['azimuth'].item():.1f}°")
            canvas.restore_region(blank)
            for artist in (ax.patch, drawn, ax.title):
                ax.draw_artist(artist)
            picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
            pictures.append(picture.quantize(method=Image.Quantize.FASTOCTREE))
        pictures[0].save(
            path, "GIF", save_all=True, append_images=pictures[1:], duration=1000 / frames_per_second, loop=0
        )
