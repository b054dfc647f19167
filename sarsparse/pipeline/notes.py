"""Sentences that the user of a result must see."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import xarray as xr
from scipy.spatial.distance import pdist

from sarsparse.errors import InputError
from sarsparse.geometry import Look
from sarsparse.io.selection import passes_in_words
from sarsparse.io.summary import coverage_gaps
from sarsparse.pipeline import causes
from sarsparse.results.tables import planes
from sarsparse.results.wording import counted

_MOST_NAMED = 8  # looks in a sentence
_ROUND = 2.0  # cells within which scatterers count toward a crowd
_CROWDED = 0.16  # `crowding` beyond which simulated looks come out wrong


@contextmanager
def naming(target: str) -> Iterator[None]:
    """Put the name of the target, if it has one, in front of an error."""
    try:
        yield
    except InputError as error:
        if not target:
            raise
        raise InputError(f"target {target!r}: {error}") from None


def gaps(ph: xr.Dataset) -> list[str]:
    """What the data lacks, and what its reader had to assume."""
    missing, assumed = coverage_gaps(ph), ph.attrs.get("remarks", "").splitlines()
    return [f"Missing from the data: {'; '.join(missing)}.", *assumed] if missing else assumed


def dead_pulses(ph: xr.Dataset, dead: np.ndarray) -> list[str]:
    """How many of the (pulse,) flags `dead` are set, and in which passes."""
    if not dead.any():
        return []
    passes = passes_in_words(np.unique(ph["pass_id"].values[dead]).tolist())
    return [f"Left out for being zero or not a number: {counted(int(dead.sum()), 'pulse')} of {passes}."]


def about_look(look: Look, remark: str) -> str:
    """A sentence with the look, by number and azimuth, for its subject."""
    span = f"{look.start:.1f}–{(look.start + look.width) % 360 or 360:.1f}°"
    return f"Look {look.index} ({look.angle} {span}) {remark}."


def no_height(result: xr.Dataset) -> list[str]:
    """That looks were solved on a plane."""
    heights = result["plane_z"].values
    flat = np.isfinite(heights)
    if not flat.any():
        return []
    where = in_looks(result, flat)
    return [
        f"The data holds no height{where}, since that takes passes at well-spread elevations. "
        f"Scatterers{' there' if where else ''} were placed on the plane z = {heights[flat][0]:g} m, and "
        "those that stand above it appear nearer the radar."
    ]


def _upright_planes(result: xr.Dataset) -> list[str]:
    """That looks were solved on a plane of fixed x or y."""
    return [
        f"A track that rises or passes overhead tells nothing of {axis}, which takes several side by side. "
        f"Scatterers were placed on the plane {axis} = {places[np.isfinite(places)][0]:g} m."
        for axis in "xy"
        if np.isfinite(places := result[f"plane_{axis}"].values).any()
    ]


def findings(result: xr.Dataset) -> list[str]:
    """What came up in the solving."""
    said = [*no_height(result), *_upright_planes(result)]
    said += [
        text.format(looks=named_looks(result, failed)) for text, failed in causes.failures(result).items()
    ]
    said += causes.radians(result)
    if (unsettled := ~result["settled"].values).any():
        said.append(
            f"The search did not settle in {named_looks(result, unsettled)}: scatterers may be missing "
            "there, and probabilities are less reliable."
        )
    if (crowded := crowding(result) > _CROWDED).any():
        said.append(
            f"In {named_looks(result, crowded)} more scatterers share each range and cross-range than the "
            "passes can tell apart: heights may be wrong there, and probabilities too high."
        )
    return said


def crowding(result: xr.Dataset) -> np.ndarray:
    """(look,) scatterers round each one, to a cell of range and cross-range and a pass; 0 without height."""
    position, owner = result["component_position"].values, result["component_look"].values
    likely, density = result["component_inclusion"].values >= 0.5, []
    names = "look", "look_frame", "resolution", "pass_used"
    solid = np.isnan(planes(result)).all(axis=1)
    for look, frame, cell, passes, is_solid in zip(
        *(result[name].values for name in names), solid, strict=True
    ):
        places = position[likely & (owner == look)] @ frame[:2].T / cell[:2]
        others = 2 * np.count_nonzero(pdist(places) < _ROUND) / max(len(places), 1)
        density.append(is_solid * others / (np.pi * _ROUND**2) / passes.sum())
    return np.array(density)


def named_looks(result: xr.Dataset, chosen: np.ndarray) -> str:
    numbers = result["look"].values[chosen].tolist()
    more = f" and {len(numbers) - _MOST_NAMED} more" if len(numbers) > _MOST_NAMED else ""
    return f"look{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:_MOST_NAMED]))}{more}"


def in_looks(result: xr.Dataset, chosen: np.ndarray) -> str:
    """The words " in looks 2, 5" for the (look,) flags `chosen`, or none if every look is chosen."""
    return "" if chosen.all() else f" in {named_looks(result, chosen)}"
