"""What the report's script draws, as plain values that go into the page as JSON."""

from base64 import b64encode
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.colors import to_hex
from numpy.typing import ArrayLike

from sarsparse.grid import AXES
from sarsparse.render.images import VIEWS
from sarsparse.render.mesh import Mesh
from sarsparse.render.style import (
    ICONS,
    OPACITY,
    SCALES,
    framing,
    layer_title,
    view_images,
    view_names,
)
from sarsparse.results.ambiguity import Ambiguity, fused_probabilities
from sarsparse.results.explanations import Member
from sarsparse.results.hypotheses import ranked_hypotheses
from sarsparse.results.shapes import outlines, parameters_in_words
from sarsparse.results.tables import TIERS, cloud_table, has_probabilities, is_fused, scatterer_table

MOST_AMBIGUITIES = 1000  # the table has them all
MOST_HYPOTHESES = 10  # of a look

_DIGITS = {
    **dict.fromkeys(("x", "y", "z", "probability", "sigma_x", "sigma_y", "sigma_z"), 4),
    **dict.fromkeys(("snr_db", "azimuth_deg"), 1),
    **dict.fromkeys(("look", "looks"), 0),
}


def page_data(result: xr.Dataset, found: list[Ambiguity], mesh: Mesh | None) -> dict[str, Any]:
    """Everything under the name `data` in the page's scripts."""
    fused = fused_probabilities(result)
    return {
        "weighted": has_probabilities(result),
        "radius": float(np.median(result["match_radius"].values)),
        "rows": _cloud(result, scatterer_table(result), mesh),
        "fused": _cloud(result, cloud_table(result), mesh) if is_fused(result) else None,
        "mesh": None if mesh is None else [_plain(array.T) for array in mesh],
        "ambiguities": [_ambiguity(ambiguity, fused) for ambiguity in found[:MOST_AMBIGUITIES]],
        "looks": _looks(result),
        "images": _images(result),
        "tiers": [{"name": name, "least": least, "opacity": OPACITY[name]} for name, least in TIERS.items()],
        "icons": {bounce: icon._asdict() for bounce, icon in ICONS.items()},
        "scales": {name: scale._asdict() | {"stops": _stops(scale.cmap)} for name, scale in SCALES.items()},
    }


def _plain(values: ArrayLike, digits: int = 4) -> Any:
    """Rounded numbers in nested lists, with None for what is not finite."""
    array = np.asarray(values, float).round(digits)
    return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()


def _cloud(result: xr.Dataset, table: pd.DataFrame, mesh: Mesh | None) -> dict[str, Any]:
    numbers = {name: _plain(table[name], digits) for name, digits in _DIGITS.items() if name in table}
    position = table[AXES].to_numpy(float)
    return numbers | {
        "bounce": table["bounce"].tolist(),
        "paths": {row: _plain(position[row] + path) for row, path in outlines(table).items()},
        "shapes": parameters_in_words(table),
        "box": _plain(framing(result, table, mesh).T),
    }


def _stops(cmap: str) -> list[tuple[float, str]]:
    places = np.linspace(0, 1, 17)
    return list(zip(places.tolist(), map(to_hex, colormaps[cmap](places)), strict=True))


def _member(member: Member) -> list[Any]:
    """x, y, z, and then its outline if it has one."""
    paths = [] if member.outline is None else [_plain(member.position + member.outline)]
    return [*(round(value, 4) for value in member.position), *paths]


def _ambiguity(ambiguity: Ambiguity, fused: np.ndarray) -> dict[str, Any]:
    lead = ambiguity.marks[0]
    assert lead is not None
    options = [
        {
            "probability": round(option.probability, 4),
            "members": list(map(_member, option.members)),
        }
        for option in ambiguity.explanations
    ]
    coherences = [option.coherence for option in ambiguity.explanations[1:] if option.members]
    coherence, snr_db, together = _plain([[*coherences, np.nan][0], lead.snr_db, fused[lead.component]])
    return {
        "words": ambiguity.description,
        "cause": ambiguity.causes[0],
        "look": ambiguity.sight.look,
        "place": ambiguity.sight.metres(*lead.position),
        "snr_db": snr_db,
        "coherence": coherence,
        "fused": together,
        "options": options,
    }


def _looks(result: xr.Dataset) -> list[dict[str, Any]]:
    ranked = ranked_hypotheses(result, MOST_HYPOTHESES)
    names = ("look", "look_azimuth", "explained", "residual_is_noise")
    return [
        {
            "look": look,
            "azimuth": azimuth,
            "explained": _plain(explained),
            "noisy": noisy,
            "hypotheses": [vars(one) | {"probability": _plain(one.probability, 9)} for one in ranked[look]],
        }
        for look, azimuth, explained, noisy in zip(
            *(result[name].values.tolist() for name in names), strict=True
        )
    ]


def _images(result: xr.Dataset) -> dict[str, Any]:
    """The views as (up, across) bytes that span the colour scale."""
    names, views = view_names(result), []
    images, (low, _) = view_images(result, names)
    for name, image in zip(names, images, strict=True):
        magnitude = image.transpose("layer", ..., *VIEWS[name][::-1]).values
        levels = 20 * np.log10(np.fmax(magnitude, 10 ** (low / 20)))
        shades = np.clip(255 * (1 - levels / low), 0, 255).round().astype(np.uint8)
        across, up = ({"name": axis, "values": _plain(image[axis].values, 6)} for axis in VIEWS[name])
        layers = [b64encode(layer.tobytes()).decode() for layer in shades]
        views.append({"name": name, "across": across, "up": up, "layers": layers})
    titles = [layer_title(result, layer) for layer in result["layer"].values]
    return {"views": views, "titles": titles, "depth": -low, "stops": _stops("magma")}
