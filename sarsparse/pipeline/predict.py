"""From a result back to phase history, and to whole scenes drawn from its posterior."""

import numpy as np
import pandas as pd
import xarray as xr

from sarsparse.errors import InputError
from sarsparse.geometry import Aperture, unit
from sarsparse.grid import AXES, Grid
from sarsparse.model.forward import Pulses, Sources
from sarsparse.model.scatterers import KINDS, PARAMETERS
from sarsparse.model.scatterers.table import CURVE, OWN, SLOPE, Scatterers
from sarsparse.phase_history import Outline, wavenumber
from sarsparse.results.shapes import shaped
from sarsparse.results.tables import check_result, settings

_OVERHANG = 1.25  # half-looks from a look's middle beyond which it says nothing of a pulse


def _box(result: xr.Dataset) -> Grid:
    return Grid(settings(result)["center"], settings(result)["size"])


def predict(result: xr.Dataset, ph: xr.Dataset) -> xr.Dataset:
    """`ph` with its signal replaced by the posterior mean of `result`, fitted gains included.

    Only the pulses and frequencies of `ph` are used, so they may be ones that the fit never saw. Each
    pulse is predicted by its nearest look. The model holds the box and the scatterers just round it.
    """
    result = check_result(result)
    center, outline = np.array(_box(result).center), Outline.of(ph)
    frames = result["look_frame"].values
    sights = unit(outline.antenna - center)
    nearest = (sights @ frames[:, 0].T).argmax(axis=1)
    half_look = np.pi / (result["look_wavenumber"] * result["resolution"][:, 1]).values
    time = np.vecdot(sights, frames[nearest, 1]) / half_look[nearest]
    if (far := (abs(time) > _OVERHANG) | (np.vecdot(sights, frames[nearest, 0]) < 0)).any():
        raise InputError(f"the result has no look at azimuth {outline.azimuth[far][0]:.1f}°")

    signal = np.zeros((ph.sizes["pulse"], ph.sizes["sample"]), np.complex64)
    for index in np.unique(nearest):
        look = result.isel(look=index, component=result["component_look"] == result["look"].values[index])
        for track in outline.track_pulses:
            if len(pulses := track[nearest[track] == index]):
                echo = _echo(look, outline.take(pulses), center)
                signal[np.ix_(pulses, outline.samples_of(pulses[0]))] = echo
    predicted = ph.assign(signal=(("pulse", "sample"), signal, ph["signal"].attrs))
    return predicted.drop_attrs(deep=False).assign_attrs(source="predicted")


def _echo(look: xr.Dataset, track: Outline, center: np.ndarray) -> np.ndarray:
    """(pulse, sample) of one track."""
    name, pass_id = track.polarization[0], track.pass_id[0]
    if name not in look["polarization"].values:
        raise InputError(f"the result has no polarization {name}")
    frame, carrier = look["look_frame"].values, look["look_wavenumber"].item()
    view = Aperture(frame, look["resolution"].values, np.empty(0), carrier)
    band, antenna = wavenumber(track.frequency(0)), (track.antenna - center) @ frame.T
    pulses = Pulses(
        view, band[:, None], antenna[None], np.ones((len(band), 1, len(antenna)), "f4"), np.array([0])
    )

    offsets = (look["component_position"].values - center) @ frame.T
    amplitude = look["component_amplitude"].sel(polarization=name).fillna(0) * look["component_inclusion"]
    baseband = amplitude.values * np.exp(1j * carrier * offsets[:, 0])
    scale = abs(baseband).max(initial=0) or 1.0
    scatterers = _components(look, offsets).with_amplitude(baseband[:, None] / scale)
    echo = pulses.echo(Sources.of(scatterers, offsets, view))[0, :, 0].T

    log_gain = -1j * np.outer(np.linalg.norm(antenna, axis=1) - track.reference_range, band)
    if pass_id in look["pass_id"].values:
        own, places = look.sel(pass_id=pass_id, polarization=name), look["place"].values
        log_gain += np.interp(view.place_in_band(band), places, np.nan_to_num(own["band_gain"].values))
        log_gain += np.interp(pulses.time[0], places, np.nan_to_num(own["track_gain"].values))[:, None]
        shift = np.interp(pulses.time[0], places, np.nan_to_num(own["track_shift"].values))
        log_gain -= 1j * np.outer(shift, band - view.wavenumber)
    return echo * np.exp(log_gain) * scale


def _components(look: xr.Dataset, offsets: np.ndarray) -> Scatterers:
    """Those of a look, with no amplitude, at (component, 3) `offsets`."""
    scatterers = Scatterers.at(offsets, 1)
    scatterers.shape[:, SLOPE] = look["component_slope"].values
    scatterers.shape[:, CURVE] = look["component_curve"].values
    table = {name: look[f"component_{name}"].values for name in ("kind", *(p.name for p in PARAMETERS))}
    for kind, rows, own in shaped(table):
        scatterers.kind[rows] = KINDS.index(kind)
        scatterers.shape[rows, OWN : OWN + own.shape[1]] = own
    return scatterers


def draw_scenes(result: xr.Dataset, count: int = 1, seed: int = 0) -> pd.DataFrame:
    """`count` whole scenes inside the box, drawn from the posterior of each look.

    Returns:
        A row per scatterer, with columns draw, look, x, y, z, the kinds' parameters and a complex amplitude
        for each polarization. The rows of one draw and look are a scene for `simulate`. Groups are drawn
        independently of each other, and so are the errors of their members.
    """
    result = check_result(result)
    box, rng = _box(result), np.random.default_rng(seed)
    group, members = result["rival_group"].values, result["rival_members"].values
    # Probabilities sum to one in each group, so a group's rivals tile one unit of their running sum.
    ends = result["rival_probability"].values.cumsum()
    first = np.flatnonzero(np.diff(group, prepend=-1))
    picks = np.searchsorted(ends, np.arange(len(first)) + rng.random((count, len(first))))
    picks = np.clip(picks, first, np.append(first, len(group))[1:] - 1)
    draw, slot = np.nonzero((chosen := members[picks].reshape(count, -1)) >= 0)
    part = result.isel(component=chosen[draw, slot])

    variances, axes = np.linalg.eigh(np.nan_to_num(part["component_covariance"].values))
    error = np.matvec(axes, np.sqrt(abs(variances)) * rng.normal(size=variances.shape))
    look = result[["look_frame", "look_wavenumber"]].sel(look=part["component_look"].values)
    turn = look["look_wavenumber"].values * np.vecdot(error, look["look_frame"].values[:, 0])
    sigma = np.nan_to_num(part["component_amplitude_sigma"].values)
    amplitude = part["component_amplitude"].values + sigma * (
        rng.normal(size=(*sigma.shape, 2)) @ [1, 1j]
    ) / np.sqrt(2)
    position = part["component_position"].values + error
    scenes = pd.DataFrame(
        {
            "draw": draw,
            "look": part["component_look"].values,
            **dict(zip(AXES, position.T, strict=True)),
            **{p.name: part[f"component_{p.name}"].values for p in PARAMETERS},
            **dict(
                zip(result["polarization"].values.tolist(), amplitude.T * np.exp(-1j * turn), strict=True)
            ),
        }
    )
    margin = np.where(np.array(box.size) > 0, 0, 2 * result["match_radius"].values.max())
    return scenes[Grid(box.center, box.size + margin).contains(position)].reset_index(drop=True)
