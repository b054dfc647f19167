"""Figures for papers. Each draws into `ax`, or else into a new pyplot figure, and returns its axes."""

import re
from textwrap import fill
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from mpl_toolkits.mplot3d import Axes3D

from sarsparse.errors import InputError
from sarsparse.fusion.queries import with_own_cloud
from sarsparse.imaging.psf import check_point_spread
from sarsparse.render.cloud import draw_cloud
from sarsparse.render.images import VIEWS, draw_view
from sarsparse.render.mesh import as_mesh
from sarsparse.render.style import LAYER_TITLES, SCALES, layer_title, view_images, view_names
from sarsparse.results.hypotheses import ranked_hypotheses
from sarsparse.results.tables import box, check_result, has_probabilities, look_place

__all__ = ["comparison", "hypotheses", "point_cloud", "point_spread"]

_ACCENT = "#17607d"
_FLOOR_DB = -30


def point_cloud(
    result: xr.Dataset,
    ax: Axes3D | None = None,
    *,
    color: str = "height",
    min_probability: float = 0.0,
    mesh: Any = None,
) -> Axes3D:
    """The scatterers at true aspect, smaller and paler where less probable. Several looks are fused.

    Odd bounces are discs and even ones squares. A line is a bar with its bounce at either end.

    Args:
        ax: made with ``projection="3d"``.
        color: "height", "strength", "bounce" or "look".
        mesh: a CAD model in the data's frame, m: a file, (vertices, faces), or an object with those two.
    """
    result = with_own_cloud(result)
    if ax is None:
        ax = plt.figure(figsize=(7.5, 5.5)).add_axes((0, 0, 0.92, 1), projection="3d")
    if not isinstance(ax, Axes3D):
        raise InputError('point_cloud needs 3D axes: make them with projection="3d"')
    if scale := draw_cloud(result, ax, color, min_probability, as_mesh(mesh)):
        ax.figure.colorbar(scale, ax=ax, label=SCALES[color].label, shrink=0.45, fraction=0.04, pad=0.1)
    return ax


def comparison(result: xr.Dataset, ax: Any = None, *, view: str | None = None) -> np.ndarray:
    """Backprojection, reconstruction and residual, side by side on one colour scale.

    Args:
        ax: three axes for each view, as ``plt.subplots(3, 3)`` makes them.
        view: "top", "side" or "front". None takes all that have area, or the first if `ax` is three axes.
    """
    result = check_result(result)
    views = [view] if view else view_names(result)[: 1 if np.size(np.array(ax, object)) == 3 else None]
    images, limits = view_images(result, views)
    if ax is None:
        size = dict(zip("xyz", np.ptp(box(result), axis=0) + 1e-9, strict=True))
        shapes = np.clip([size[VIEWS[name][1]] / size[VIEWS[name][0]] for name in views], 0.15, 1.5)
        inches = 10, 2.7 * shapes.sum() + 0.55 * len(views) + 0.3
        ax = plt.subplots(len(views), 3, figsize=inches, height_ratios=shapes, layout="constrained")[1]
    axes = np.array(ax, object)
    if axes.size != 3 * len(views):
        raise InputError(
            f"comparison needs three axes for each view, {3 * len(views)} in all, not {axes.size}"
        )
    axes = axes.reshape(len(views), 3)
    for name, image, row in zip(views, images, axes, strict=True):
        for layer, panel in zip(LAYER_TITLES, row, strict=True):
            drawn = draw_view(image.sel(layer=layer), name, panel, limits)
        row[0].set_ylabel(f"{name} view\n{row[0].get_ylabel()}")
        for panel in row[1:]:
            panel.set_ylabel("")
            panel.tick_params(labelleft=False)
    for layer, panel in zip(LAYER_TITLES, axes[0], strict=True):
        panel.set_title(layer_title(result, layer))
    axes[0, 0].figure.colorbar(drawn, ax=axes, label="magnitude (dB)", shrink=0.7, aspect=30, pad=0.02)
    return axes


def hypotheses(
    result: xr.Dataset, ax: Axes | None = None, *, look: int | None = None, count: int = 8
) -> Axes:
    """The probabilities of the best `count` hypotheses of a look, and how each differs from the best.

    Args:
        look: its number. None takes the look whose best hypothesis is the least probable.
    """
    result = check_result(result)
    if not has_probabilities(result):
        raise InputError("the L1 method ranks no hypotheses: reconstruct with method='fbmp'")
    if count < 1:
        raise InputError(f"count must be 1 or more, not {count}")
    best = result["hypothesis_probability"].values[:, 0]
    place = int(best.argmin()) if look is None else look_place(result, look)
    number, azimuth = result["look"].values[place], result["look_azimuth"].values[place]
    ranked = ranked_hypotheses(result, count)[number]
    ax = ax or plt.subplots(figsize=(8, 1.1 + 0.42 * len(ranked)), layout="constrained")[1]
    chances = [one.probability for one in ranked]
    bars = ax.barh(range(len(ranked)), chances, 0.62, color=_ACCENT)
    ax.bar_label(
        bars,
        [f"{100 * chance:.2g}%" if chance < 0.1 else f"{chance:.0%}" for chance in chances],
        padding=3,
        size="small",
    )
    ax.set_yticks(range(len(ranked)), [_wrapped(one.difference) for one in ranked], size="small")
    ax.set(xlabel="posterior probability", ylim=(len(ranked) - 0.5, -0.5), xlim=(0, 1.15 * max(chances)))
    ax.set_title(f"Look {number}, azimuth {azimuth:.1f}°")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.tick_params("y", length=0)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _wrapped(words: str) -> str:
    """In short lines that keep each position and its unit together."""
    return fill(re.sub(r"(?<=\d,) | (?=m\b)", "\N{NO-BREAK SPACE}", words).replace("-", "−"), 60)


def point_spread(psf: xr.Dataset, ax: Axes | None = None, *, view: str = "height") -> Axes:
    """What `sarsparse.point_spread` returns: its "height" profile, or its "top", "side" or "front" view."""
    check_point_spread(psf)
    if view not in ("height", *VIEWS):
        raise InputError(f"view must be one of height, {', '.join(VIEWS)}, not {view!r}")
    ax = ax or plt.subplots(figsize=(6.4, 3.8), layout="constrained")[1]
    if view in VIEWS:
        drawn = draw_view(psf["spread"], view, ax, (_FLOOR_DB, 0))
        ax.set(xlabel=f"Δ{ax.get_xlabel()}", ylabel=f"Δ{ax.get_ylabel()}")
        ax.figure.colorbar(drawn, cax=ax.inset_axes((1.03, 0, 0.03, 1)), label="coherence (dB)")
        return ax
    ax.plot(psf["rise"], 20 * np.log10(psf["height_profile"].clip(min=1e-6)), color=_ACCENT)
    level, offset = psf["height_sidelobe_db"].item(), psf["height_sidelobe_offset"].item()
    if np.isfinite(level):
        ax.plot(offset, level, "o", color=_ACCENT, ms=4)
        words = f"{level:.1f} dB at {offset:.2f} m".replace("-", "−")
        ax.annotate(words, (offset, level), (0, 6), textcoords="offset points", ha="center", size="small")
    ax.set(xlabel="difference in height (m)", ylabel="coherence (dB)", ylim=(_FLOOR_DB, 2), xmargin=0)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
