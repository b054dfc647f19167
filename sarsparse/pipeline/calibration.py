"""Calibration from reference reflectors, made once and used for any target of the collection.

Without ground in view, self-calibration cannot tell pass phases that rise with elevation from height, nor
the phase between HH and VV from its opposite. A reference of known height and bounce settles both. Its ground
position is taken from the data, so a survey that is off by decimetres does no harm.
"""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import scipy
import xarray as xr
from numpy.typing import ArrayLike

from sarsparse._progress import Progress, progress_function
from sarsparse._trig import phasor
from sarsparse.coverage import BoxError, Windows
from sarsparse.errors import InputError
from sarsparse.geometry import aperture, direction, split_looks
from sarsparse.grid import Grid
from sarsparse.imaging.repair import repaired
from sarsparse.inference.search import solve
from sarsparse.phase_history import SPEED_OF_LIGHT, Outline, as_slice, tracks
from sarsparse.pipeline.summary import PLACES, gain_tables
from sarsparse.spotlight.aiming import Aim, aim
from sarsparse.spotlight.offsets import Offsets
from sarsparse.spotlight.pass_images import PassImages
from sarsparse.spotlight.registration import FINE, image_lags
from sarsparse.spotlight.samples import Spotlight, spotlight_tracks

_SEARCH = 4.0  # resolution cells either side of a stated position within which the reference is sought
# Cells across the box round it. The first holds the echoes of the passband's ripple; the data may hold less.
_BOXES = (36.0, 28.0, 20.0, 14.0, 8.0, 4.0)
_LEAST_SNR_DB = 15.0  # in one pass: about 0.13 rad of phase error
_LAGS = ("range_offset", "cross_range_offset")  # see `Offsets`
_PASSBAND_LOOKS = 3  # the strongest sightings, from which the passband is fitted


@dataclass(frozen=True)
class _Sighting:
    """One reference in one look."""

    spot: Spotlight  # with `lags` taken out
    box: Grid
    lags: np.ndarray  # (2, pass) see `image_lags`
    sums: np.ndarray  # (channel, pass) its matched filter over the noise, with its bounce taken out

    @property
    def snr_db(self) -> float:
        return float(10 * np.log10(np.mean(abs(self.sums[self.sums != 0]) ** 2)))


def calibrate(
    ph: xr.Dataset,
    reflectors: ArrayLike,
    radius: float = 0.0,
    bounce: str | None = None,
    progress: Progress | bool | None = None,
) -> xr.Dataset:
    """Pass phases and ranges, channel phases and the passband, from references in `ph`, for `reconstruct`.

    Args:
        reflectors: (3,) or (reflector, 3) positions, m. For a top hat, the middle of its base.
        radius: of a top hat, m, whose return comes from the nearest point of its rim.
        bounce: "odd" or "even". The default is odd (a trihedral), or even with a radius.
        progress: called with (looks done, looks in all).

    Returns:
        `phase` (azimuth, polarization, pass_id) in radians, `range_offset` and `cross_range_offset`
        (azimuth, pass_id) in metres, `passband` (frequency) as ln gain, and `reference_snr_db` (azimuth).
        Each azimuth is that of a look that saw a reference.
    """
    progress = progress_function(progress)
    places, sign = _checked(reflectors, radius, bounce)
    outline = Outline.of(ph)
    looks, names, passes = (
        split_looks(outline, center=places[0]),
        outline.polarizations,
        np.unique(outline.pass_id),
    )
    seen: dict[float, list[_Sighting]] = {}
    obstacle, searched = "", False
    for done, look in enumerate(looks, 1):
        part, found = ph.isel(pulse=look.pulses).compute(), []
        for place in places:
            try:
                found += _sight(part, place, radius, sign)
            except BoxError as error:
                obstacle = f"the reference at {place.tolist()} needs a box round it, and {error.cause}"
        searched |= bool(found)
        if clear := [sighting for sighting in found if sighting.snr_db > _LEAST_SNR_DB]:
            seen[look.azimuth] = clear
        if progress:
            progress(done, len(looks))
    if obstacle and not searched:
        raise InputError(f"{obstacle}: check its position against an image, or take another reflector")
    if not seen:
        raise InputError(
            f"no reference stands {_LEAST_SNR_DB:g} dB above its surroundings in any look: "
            "check the positions and the radius against an image"
        )

    phase = np.array([_phases(sightings, names, passes) for sightings in seen.values()])
    lags = np.stack([_lags(sightings, passes) for sightings in seen.values()], axis=1)
    everything = sorted((s for sightings in seen.values() for s in sightings), key=lambda s: -s.snr_db)
    frequency, passband = _passband(everything[:_PASSBAND_LOOKS])
    strongest = [max(sighting.snr_db for sighting in sightings) for sightings in seen.values()]
    return xr.Dataset(
        {
            "phase": (("azimuth", "polarization", "pass_id"), phase, {"units": "rad"}),
            **{name: (("azimuth", "pass_id"), lags[axis], {"units": "m"}) for axis, name in enumerate(_LAGS)},
            "passband": ("frequency", passband, {"long_name": "ln gain"}),
            "reference_snr_db": ("azimuth", strongest, {"units": "dB", "long_name": "in one pass"}),
        },
        {
            "azimuth": ("azimuth", list(seen), {"units": "degree"}),
            "frequency": ("frequency", frequency, {"units": "Hz"}),
            "polarization": names,
            "pass_id": passes,
        },
        {"reflectors": str(places.tolist()), "radius": float(radius), "inputs": ph.attrs.get("inputs", "")},
    )


def _checked(reflectors: ArrayLike, radius: float, bounce: str | None) -> tuple[np.ndarray, int]:
    """Positions, and the sign of VV over HH."""
    places = np.array(
        [Grid(place, (0, 0, 0)).center for place in np.atleast_2d(np.asarray(reflectors, object))]
    )
    if not 0 <= radius < np.inf:
        raise InputError(f"radius must be 0 or more metres, not {radius}")
    if bounce not in (None, "odd", "even"):
        raise InputError(f"bounce must be 'odd' or 'even', not {bounce!r}")
    return places, -1 if bounce == "even" or (bounce is None and radius) else 1


def _box_round(look: Outline, center: np.ndarray, cell: float) -> tuple[Grid, np.ndarray, Aim]:
    """The largest box that loses no pulse and passes no limit, the pulses that hold it, and its aim."""
    windows = Windows.of(look, center)
    *larger, smallest = (Grid(center, (cells * cell, cells * cell, 0)) for cells in _BOXES)
    held = windows.holding(smallest)
    pulses = np.flatnonzero(held)
    for box in larger:
        with suppress(BoxError):
            if (windows.holding(box) == held).all():
                return box, pulses, aim(look.take(pulses), box)
    return smallest, pulses, aim(look.take(pulses), smallest)


def _sight(look: xr.Dataset, place: np.ndarray, radius: float, sign: int) -> list[_Sighting]:
    """Find the reference at its stated height, adding passes in power since their phases are unknown.

    There is no sighting if the look has too few live pulses.
    """
    outline = Outline.of(look)
    view = aperture(outline, place)
    if not np.isfinite(cell := view.resolution[:2].max()):
        return []
    box, pulses, aimed = _box_round(outline, place + radius * direction(view.azimuth, 0), cell)
    if not (loaded := repaired(tracks(look.isel(pulse=as_slice(pulses)), damaged=True), [box]).tracks):
        return []
    spot = spotlight_tracks(aimed, loaded)
    lags = image_lags(PassImages.of(spot, place[view.level_axis]))
    lags *= abs(lags).max(axis=1, keepdims=True) > FINE * view.resolution[:2, None]
    spot = Offsets.of_lags(spot, lags).removed_from(spot)
    level = view.frame.T[:2]  # east and north in the look's frame
    parts = [(stack, stack.wavevectors @ level.T, stack.samples * stack.weights) for stack in spot.stacks]

    def sums(offset: np.ndarray) -> np.ndarray:
        total = np.zeros((len(spot.polarizations), len(spot.pass_ids)), complex)
        for stack, waves, weighted in parts:
            rows = np.ix_(stack.channels, spot.rows_of(stack))
            total[rows] += (weighted * phasor(-waves @ offset)).sum(axis=(1, 3))
        return total

    def power(offset: np.ndarray) -> float:
        return float((abs(sums(offset)) ** 2).sum())

    # A lattice along the ground range and across it, as fine as each is resolved.
    reach, fine = min(_SEARCH * cell, box.size[0] / 2), view.resolution[:2].min()
    axes = direction([view.azimuth, view.azimuth + 90], 0)[:, :2]
    steps = [np.linspace(-reach, reach, 2 * round(1.5 * reach / size) + 1) for size in view.resolution[:2]]
    coarse = np.zeros((len(spot.polarizations), len(spot.pass_ids), *map(len, steps)), complex)
    for stack, waves, weighted in parts:
        for index, row in enumerate(spot.rows_of(stack)):
            rates = (waves[:, index].reshape(-1, 2) @ axes.T).T
            first, second = (phasor(-np.outer(own, rate)) for own, rate in zip(steps, rates, strict=True))
            for channel, samples in zip(stack.channels, weighted[:, :, index], strict=True):
                coarse[channel, row] += first @ (second * samples.ravel()).T
    peak = np.unravel_index((abs(coarse) ** 2).sum(axis=(0, 1)).argmax(), coarse.shape[2:])
    start = np.array([own[index] for own, index in zip(steps, peak, strict=True)]) @ axes
    simplex = start + fine / 4 * np.array([[0, 0], [1, 0], [0, 1]])
    options = {"initial_simplex": simplex, "xatol": fine / 500, "fatol": np.inf}
    best = scipy.optimize.minimize(
        lambda offset: -power(offset), start, method="Nelder-Mead", options=options
    ).x
    floor = np.sqrt(np.median(abs(coarse) ** 2, axis=(2, 3)) / np.log(2)).max(axis=1, keepdims=True)
    signs = np.where(np.array(spot.polarizations) == "VV", sign, 1)[:, None]
    return [_Sighting(spot, box, lags, sums(best) * signs / floor)]


def _phases(sightings: list[_Sighting], names: list[str], passes: np.ndarray) -> np.ndarray:
    """(polarization, pass) phases that a look's sightings share, about their mean in the first channel."""
    total = np.zeros((len(names), len(passes)), complex)
    for sighting in sightings:
        own = np.zeros_like(total)
        channels = np.flatnonzero(np.isin(names, sighting.spot.polarizations))
        own[np.ix_(channels, np.searchsorted(passes, sighting.spot.pass_ids))] = sighting.sums
        total += own * abs(own) * np.exp(-1j * np.angle(np.vdot(total, own)))
    # A reference with no cross-polar return leaves those channels the phases of the first.
    total[np.isin(names, ["HV", "VH"])] = total[0]
    return np.where(total == 0, np.nan, np.angle(total * total[0].sum().conj()))


def _lags(sightings: list[_Sighting], passes: np.ndarray) -> np.ndarray:
    """(2, pass) those of a look's strongest sighting; NaN for a pass that it lacks."""
    best, lags = max(sightings, key=lambda sighting: sighting.snr_db), np.full((2, len(passes)), np.nan)
    lags[:, np.searchsorted(passes, best.spot.pass_ids)] = best.lags
    return lags


def _passband(sightings: list[_Sighting]) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies, and the ln gain that self-calibration finds there, averaged over `sightings`."""
    gains = []
    for sighting in sightings:
        spot = _corrected(sighting.spot, 1j * np.angle(sighting.sums), np.zeros(len(PLACES)))
        gains.append(gain_tables(solve(spot, sighting.box).fit)[0].mean(axis=0))
    return _frequencies(sightings[0].spot), np.mean(gains, axis=0)


def _frequencies(spot: Spotlight) -> np.ndarray:
    """Hz, at `PLACES` across the band."""
    return spot.view.wavenumber_at(PLACES) * SPEED_OF_LIGHT / (4 * np.pi)


def _corrected(spot: Spotlight, of_pass: np.ndarray, of_band: np.ndarray) -> Spotlight:
    """`spot` without the ln gains (channel, pass) and (place,)."""
    samples = []
    for stack in spot.stacks:
        across = spot.view.place_in_band(stack.wavenumber)
        passes = of_pass[np.ix_(stack.channels, spot.rows_of(stack))]
        gain = np.exp(-np.interp(across, PLACES, of_band) - passes[:, None])
        samples.append(stack.samples * gain[..., None].astype(np.complex64))
    return spot.with_samples(samples)


def height_error(calibration: xr.Dataset, spot: Spotlight) -> float:
    """Standard error, m, that noise on the reference puts on all heights of a look."""
    snr_db = np.interp(spot.view.azimuth, calibration["azimuth"], calibration["reference_snr_db"], period=360)
    energy = 10 ** (snr_db / 10) * len(spot.pass_ids) * len(spot.polarizations)
    return float(spot.view.height_resolution * np.sqrt(1.5 / energy) / np.pi)


def apply(calibration: xr.Dataset, spot: Spotlight) -> tuple[Spotlight, np.ndarray, np.ndarray]:
    """`spot` corrected, with the ln gains taken out: (channel, pass, place) and (pass, place).

    Those run along the track and across the band. Phases and ranges are interpolated round the circle between
    the looks that saw a reference.
    """
    if not isinstance(calibration, xr.Dataset) or not {"phase", "passband"} <= set(calibration.data_vars):
        raise InputError("expected a calibration from sarsparse.calibrate")
    frequency, known = _frequencies(spot), calibration["frequency"].values
    if not known[0] < frequency.mean() < known[-1]:
        raise InputError(
            f"the calibration is for {known.mean() / 1e9:.3g} GHz, "
            f"and the data for {frequency.mean() / 1e9:.3g} GHz"
        )
    phases = calibration["phase"].reindex(polarization=list(spot.polarizations), pass_id=spot.pass_ids).values
    of_pass = np.zeros(phases.shape[1:], complex)
    for channel, index in np.ndindex(of_pass.shape):
        seen = np.isfinite(phases[:, channel, index])
        if not seen.any():
            raise InputError(
                f"the calibration has nothing for pass {spot.pass_ids[index]} {spot.polarizations[channel]}"
            )
        turns = np.exp(1j * phases[seen, channel, index])
        of_pass[channel, index] = 1j * np.angle(
            np.interp(spot.view.azimuth, calibration["azimuth"].values[seen], turns, period=360)
        )
    of_band = np.interp(frequency, known, calibration["passband"].values)
    offsets = Offsets.of_lags(spot, np.array([_lags_at(calibration, name, spot) for name in _LAGS]))
    in_band, in_track = offsets.as_gains(spot, PLACES)
    corrected = offsets.removed_from(_corrected(spot, of_pass, of_band))
    return corrected, of_pass[..., None] + in_track, of_band + in_band


def _lags_at(calibration: xr.Dataset, name: str, spot: Spotlight) -> np.ndarray:
    """(pass,) m. A calibration of the first release has none."""
    lags = np.zeros(len(spot.pass_ids))
    if name in calibration:
        for index, pass_id in enumerate(spot.pass_ids):
            seen = calibration[name].sel(pass_id=pass_id).dropna("azimuth")
            lags[index] = np.interp(spot.view.azimuth, seen["azimuth"], seen, period=360)
    return lags
