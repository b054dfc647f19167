"""The result Dataset: its variables, and how the results of single looks join into one.

`scatterer` runs over the rows that are reported, all inside the box. `component` runs over everything in
the model: those, their unlisted rivals, and the returns round the box. Components that could explain one
return share a `group`, and each `rival` is one explanation of a group, with probabilities that sum to one.
`point` runs over the cloud that `fusion` makes of several looks, likeliest first.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import xarray as xr

from sarsparse.grid import AXES
from sarsparse.model.scatterers import KIND_NAMES, PARAMETERS
from sarsparse.phase_history import POLARIZATIONS

LAYERS = ["backprojection", "model", "residual"]
LISTED = 0.05  # the least probability of a row
GOOD = "good"  # the verdict on a look that passes every check
_TOLD = 0.8  # probability at which a bounce is named
CSV_COLUMNS = [
    *("look", "azimuth_deg", "group", "x", "y", "z", "probability", "sigma_x", "sigma_y", "sigma_z"),
    *("snr_db", "bounce", "length", "heading_deg", "sigma_length", "sigma_heading_deg", "odd_probability"),
    *("role", "kind"),
]
CSV_COLUMNS += [name for p in PARAMETERS for name in (p.name, f"sigma_{p.name}") if name not in CSV_COLUMNS]

_S, _C, _L, _R, _P = "scatterer", "component", "look", "rival", "polarization"
_F = "point"
_MATRIX = ("axis", "other_axis")


def _shapes(prefix: str, dim: str, errors: bool) -> dict[str, tuple[tuple[str, ...], str, str]]:
    """The variables that give the kind of each scatterer, and that kind's own parameters."""
    values = {p.name: (p.units, p.meaning) for p in PARAMETERS}
    sigmas = {
        f"sigma_{p.name}": (p.units, "standard error; NaN for other kinds") for p in PARAMETERS if errors
    }
    about = {"kind": ("", ", ".join(KIND_NAMES)), **values, **sigmas}
    return {prefix + name: ((dim,), *rest) for name, rest in about.items()}


# name: (dimensions, units, meaning)
VARIABLES: dict[str, tuple[tuple[str, ...], str, str]] = {
    "look_index": ((_S,), "", "the look that saw it"),
    "azimuth_deg": ((_S,), "degree", "azimuth of that look"),
    "group": ((_S,), "", "shared by rival places for one return"),
    "source": ((_S,), "", "its position along the component dimension"),
    **dict.fromkeys(AXES, ((_S,), "m", "position")),
    "probability": ((_S,), "1", "that the look has a scatterer within match_radius"),
    **{f"sigma_{axis}": ((_S,), "m", "standard error; NaN if not measured") for axis in AXES},
    "covariance": ((_S, *_MATRIX), "m2", "of the position, without shared_sigma_z"),
    "snr_db": ((_S,), "dB", "over the receiver noise, mean of the channels; a line's is at its flash"),
    "amplitude": ((_S, _P), "1", "complex, on the scale of the data, in the middle of the look"),
    "bounce": ((_S,), "", "odd, even, or empty where it cannot be told"),
    "role": ((_S,), "", "ground for a bright spot of the clutter, or else empty"),
    "odd_probability": ((_S,), "1", "of an odd bounce; NaN where it cannot be told"),
    **_shapes("", _S, errors=True),
    "energy_share": ((_S,), "1", "its part of the look's energy in and round the box"),
    "misfit": ((_S,), "1", "residual power within a cell of it, over the noise; about 1 or less if it fits"),
    "member": ((_S, "hypothesis"), "", "whether it is in each ranked hypothesis of its look"),
    "fused_point": ((_S,), "", "its position along the point dimension, or -1"),
    **{f"fused_{axis}": ((_F,), "m", "position") for axis in AXES},
    "fused_probability": ((_F,), "1", "that it is a scatterer of its own, within match_radius"),
    **{f"fused_sigma_{axis}": ((_F,), "m", "standard error; NaN if not measured") for axis in AXES},
    "fused_snr_db": ((_F,), "dB", "in the look where it is strongest"),
    "fused_bounce": ((_F,), "", "odd, even, or empty where it cannot be told"),
    **_shapes("fused_", _F, errors=True),
    "fused_role": ((_F,), "", "ground if most of its rows are, or else empty"),
    "fused_looks": ((_F,), "", "how many looks saw it"),
    "fused_azimuth_deg": ((_F,), "degree", "of the look where it is strongest"),
    "fused_persistence_deg": ((_F,), "degree", "azimuth that the looks which saw it cover"),
    **{
        f"footprint_{name}{end}": ((), units, f"{what}: {which}")
        for name, units, what in (
            ("length", "m", "longer side of the target's outline"),
            ("width", "m", "shorter side of the target's outline"),
            ("heading_deg", "degree", "of the longer side, from +x"),
        )
        for end, which in (("", "median"), ("_low", "2.5% quantile"), ("_high", "97.5% quantile"))
    },
    **{f"footprint_{axis}": ((), "m", "middle of the target's outline") for axis in "xy"},
    "component_look": ((_C,), "", "the look that saw it"),
    "component_group": ((_C,), "", "shared by rival places for one return"),
    "component_position": ((_C, "axis"), "m", "may lie outside the box"),
    "component_covariance": ((_C, *_MATRIX), "m2", "of the position"),
    "component_inclusion": ((_C,), "1", "probability that it is real"),
    "component_amplitude": ((_C, _P), "1", "complex, on the scale of the data, given that it is real"),
    "component_amplitude_sigma": ((_C, _P), "1", "rms error of the amplitude at a fixed position"),
    "component_snr_db": ((_C,), "dB", "as snr_db"),
    **_shapes("component_", _C, errors=False),
    "component_slope": ((_C,), "1", "the amplitude varies as exp(slope t + curve (t^2 - 1/3)), t = -1..1"),
    "component_curve": ((_C,), "1", "see component_slope"),
    "component_member": ((_C, "hypothesis"), "", "whether it is in each ranked hypothesis of its look"),
    "rival_look": ((_R,), "", "the look that it belongs to"),
    "rival_group": ((_R,), "", "the group that it explains; likeliest first within a group"),
    "rival_probability": ((_R,), "1", "of this explanation"),
    "rival_members": ((_R, "slot"), "", "its components, padded with -1; none means no scatterer"),
    "rival_coherence": ((_R,), "1", "of its echo with that of the likeliest non-empty rival; NaN if empty"),
    "hypothesis_probability": ((_L, "hypothesis"), "1", "of each ranked hypothesis; NaN past the last"),
    "hypothesis_log_odds": ((_L, "hypothesis"), "1", "ln odds against the best"),
    "look_azimuth": ((_L,), "degree", "mean direction of the antenna from the box centre"),
    "look_elevation": ((_L,), "degree", "mean direction of the antenna from the box centre"),
    "look_frame": ((_L, "look_axis", "axis"), "1", "unit vectors: to the antenna, along its track, normal"),
    "look_range": ((_L,), "m", "mean distance to the antenna"),
    "look_wavenumber": ((_L,), "rad m-1", "mean of 4 pi f / c"),
    "resolution": ((_L, "look_axis"), "m", "along each axis of look_frame"),
    "match_radius": ((_L,), "m", "to which probability refers"),
    "plane_x": ((_L,), "m", "the plane of fixed x that an upright or overhead track was solved on; else NaN"),
    "plane_y": ((_L,), "m", "likewise, if of fixed y"),
    "plane_z": ((_L,), "m", "the plane that was solved on, where the look holds no height; else NaN"),
    "height_sidelobe_db": ((_L,), "dB", "highest sidelobe within the heights searched; NaN if none"),
    "height_sidelobe_offset": ((_L,), "m", "rise from a scatterer to that sidelobe"),
    "shared_sigma_z": ((_L,), "m", "rms error of all heights together, over every mode of the common height"),
    "mode_sigma_z": ((_L,), "m", "the same within the mode that was taken"),
    "height_probability": ((_L,), "1", "of that mode: that the common height is right to within a cell"),
    "height_rival_offset": ((_L,), "m", "rise of the whole look to the next likeliest mode"),
    "height_rival_probability": ((_L,), "1", "of that rival"),
    "range_offset": ((_L, "pass_id"), "m", "by which each pass saw the scene further away than the others"),
    "pass_used": ((_L, "pass_id"), "", "whether the look has this pass"),
    "dead_pulses": ((_L,), "", "left out for being zero or not a number"),
    "noise": ((_L, _P), "1", "rms receiver noise in a backprojected image, on the scale of the data"),
    "clutter_db": ((_L,), "dB", "ground clutter over noise in one pass; NaN if none was told from noise"),
    "ground_z": ((_L,), "m", "height of that clutter"),
    "explained": ((_L,), "1", "share of the backprojected energy in the box that the model removes"),
    "residual_kurtosis": ((_L,), "1", "of the residual image; 1 for noise"),
    "residual_is_noise": ((_L,), "", "whether the residual image looks like noise, and the verdict is good"),
    "verdict": ((_L,), "", "good, or the check that the look failed; empty if none was made"),
    "settled": ((_L,), "", "false if a limit stopped the search, or its sampler did not converge"),
    "channel_phase": ((_L,), "rad", "of VV over HH for an odd bounce"),
    "channel_phase_sigma": ((_L,), "rad", "its standard error"),
    "channel_phase_probability": ((_L,), "1", "that it is not 180 degrees out, with odd and even swapped"),
    "band_gain": ((_L, "pass_id", "place"), "1", "fitted ln gain from the lowest frequency to the highest"),
    "track_gain": ((_L, _P, "pass_id", "place"), "1", "fitted ln gain from the first pulse to the last"),
    "track_shift": (
        (_L, "pass_id", "place"),
        "m",
        "range error found by autofocus; its phase is in track_gain",
    ),
    "view_top": (("layer", "view_x", "view_y"), "1", "magnitude, largest over z, channels and looks"),
    "view_side": (("layer", "view_x", "view_z"), "1", "magnitude, largest over y, channels and looks"),
    "view_front": (("layer", "view_y", "view_z"), "1", "magnitude, largest over x, channels and looks"),
}
VIEW_VARIABLES = [name for name, (dims, *_) in VARIABLES.items() if "layer" in dims]
_FIXED_LABELS = {
    "axis": AXES,
    "other_axis": AXES,
    "look_axis": ["range", "cross_range", "normal"],
    "layer": LAYERS,
}
_FILL = {"b": False, "i": -1, "U": ""}
# A variable that a stored result lacks reads NaN if it has units, and else empty text, unless it is listed
# here, as a new flag or count must be.
BLANKS: dict[str, Any] = {
    **dict.fromkeys(("member", "component_member", "pass_used", "residual_is_noise", "settled"), False),
    **dict.fromkeys(("look_index", "component_look", "rival_look", "source", "rival_members"), -1),
    **dict.fromkeys(("group", "component_group", "rival_group", "fused_point"), -1),
    **dict.fromkeys(("fused_looks", "dead_pulses"), 0),
}

LookResult = dict[str, np.ndarray]  # the variables of one look, and the labels of its dimensions


def described(name: str, values: Any) -> xr.Variable:
    """`values` with the dimensions, units and meaning of `name`."""
    dims, units, meaning = VARIABLES[name]
    return xr.Variable(dims, np.asarray(values), {"long_name": meaning} | ({"units": units} if units else {}))


def named_bounce(odd_probability: np.ndarray) -> np.ndarray:
    """Each as odd or even, or empty where it cannot be told."""
    return np.select([odd_probability > _TOLD, odd_probability < 1 - _TOLD], ["odd", "even"], "")


def look_result(index: int, values: dict[str, Any], coords: dict[str, Any]) -> LookResult:
    """One look's result. The look's own values come without its dimension; those not given are NaN."""
    sizes = {"axis": 3, "other_axis": 3, "hypothesis": 1}
    given = {name: np.asarray(value) for name, value in values.items()}
    given |= {name: value[None] for name, value in given.items() if VARIABLES[name][0][0] == _L}
    for name, value in given.items():
        sizes |= zip(VARIABLES[name][0], value.shape, strict=True)
    for name, (dims, *_) in VARIABLES.items():
        if name not in given and dims[:1] in ((_S,), (_C,), (_L,), (_R,)) and not name.startswith("fused"):
            given[name] = np.full([sizes[dim] for dim in dims], np.nan)
    return given | {name: np.asarray(labels) for name, labels in ({_L: [index]} | coords).items()}


def join_looks(looks: Sequence[LookResult]) -> xr.Dataset:
    """One Dataset from the results of single looks, with groups and components numbered through."""
    channels = {name for look in looks for name in look[_P]}
    labels: dict[str, Any] = {
        _P: [name for name in POLARIZATIONS if name in channels],
        "pass_id": np.unique(np.concatenate([look["pass_id"] for look in looks])),
    }
    places = [
        {dim: np.flatnonzero(np.isin(full, look[dim])) for dim, full in labels.items()} for look in looks
    ]
    sizes = {dim: len(full) for dim, full in labels.items()}
    for dim, name in (("slot", "rival_members"), ("hypothesis", "hypothesis_probability")):
        sizes[dim] = max(look[name].shape[1] for look in looks)
    components = np.cumsum([0, *(len(look["component_group"]) for look in looks)])
    groups = np.cumsum([0, *(look["component_group"].max(initial=-1) + 1 for look in looks)])
    shifts = dict.fromkeys(("source", "rival_members"), components)
    shifts |= dict.fromkeys(("group", "component_group", "rival_group"), groups)

    variables = {}
    for name in filter(looks[0].__contains__, VARIABLES):
        dims = VARIABLES[name][0]
        parts = [_widened(look[name], dims, sizes, own) for look, own in zip(looks, places, strict=True)]
        if name in shifts:
            parts = [
                np.where(part < 0, part, part + shift)
                for part, shift in zip(parts, shifts[name], strict=False)
            ]
        joined = reduce(np.maximum, parts) if name in VIEW_VARIABLES else np.concatenate(parts)
        variables[name] = described(name, joined)
    own = {
        name: (name, values, {"units": "m"} if name.startswith("view_") else {})
        for name, values in looks[0].items()
        if name not in VARIABLES
    }
    numbers = np.concatenate([look[_L] for look in looks])
    return xr.Dataset(variables, own | labels | _FIXED_LABELS | {_L: numbers})


def _widened(
    values: np.ndarray, dims: Sequence[str], sizes: dict[str, int], places: dict[str, np.ndarray]
) -> np.ndarray:
    """`values` padded to `sizes`, with what it has put at `places` or else first."""
    shape = tuple(sizes.get(dim, count) for dim, count in zip(dims, values.shape, strict=True))
    if shape == values.shape:
        return values
    wide = np.full(shape, _FILL.get(values.dtype.kind, np.nan), values.dtype)
    wide[
        np.ix_(*(places.get(dim, np.arange(count)) for dim, count in zip(dims, values.shape, strict=True)))
    ] = values
    return wide
