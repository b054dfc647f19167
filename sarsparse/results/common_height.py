"""The one ambiguity that belongs to a whole look: the height that all its scatterers share."""

from typing import Any

import numpy as np
import xarray as xr

from sarsparse.geometry import Aperture
from sarsparse.grid import AXES
from sarsparse.results.schema import LISTED
from sarsparse.results.wording import percent

COMMON_HEIGHT = "common height"


def in_doubt(result: xr.Dataset) -> np.ndarray:
    """(look,) whether it has rows, and their common height is short of certain."""
    has_rows = np.isin(result["look"].values, result["look_index"].values)
    return has_rows & (result["height_probability"].values < 1 - LISTED)


def _level_axis(look: xr.Dataset) -> int:
    return Aperture(look["look_frame"].values, np.empty(0), np.empty(0), 0.0).level_axis


def rival_in_words(look: xr.Dataset) -> str:
    """Such as "all the scatterers are where they are shown (61%), or together 0.52 m lower (24%)"."""
    offset, chance, rival = (
        look[f"height_{name}"].item() for name in ("rival_offset", "probability", "rival_probability")
    )
    axis = _level_axis(look)
    way = ("lower", "higher")[offset > 0] if axis == 2 else f"along {'−+'[offset > 0]}{AXES[axis]}"
    rest = f", or elsewhere ({percent(1 - chance - rival)})" * (1 - chance - rival >= LISTED)
    return (
        f"all the scatterers are as shown ({percent(chance)}), or together {abs(offset):.2g} m "
        f"{way} ({percent(rival)}){rest}"
    )


def ambiguity_rows(result: xr.Dataset) -> list[dict[str, Any]]:
    """A row of `ambiguities` for each look in doubt. Its place is the look's strongest scatterer."""
    rows = []
    for place in np.flatnonzero(in_doubt(result)):
        look = result.isel(look=place)
        own = np.flatnonzero(result["look_index"].values == look["look"].item())
        strongest = own[result["snr_db"].values[own].argmax()]
        count = int((result["probability"].values[own] >= 0.5).sum())
        normal, words = look["look_frame"].values[2], rival_in_words(look)
        step = look["height_rival_offset"].item() * normal / normal[_level_axis(look)]
        position = {axis: result[axis].values[strongest] for axis in AXES}
        rows.append(
            {
                "look": look["look"].item(),
                "azimuth_deg": look["look_azimuth"].item(),
                "group": -1,
                "cause": COMMON_HEIGHT,
                "probability": look["height_probability"].item(),
                "count": count,
                **position,
                "snr_db": result["snr_db"].values[strongest],
                "rival_probability": look["height_rival_probability"].item(),
                "rival_count": count,
                **{f"rival_{axis}": position[axis] + move for axis, move in zip(AXES, step, strict=True)},
                "coherence": 1.0,
                "description": f"The whole look: {words}",
            }
        )
    return rows
