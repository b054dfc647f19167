"""Whether a solved look can be believed.

Enough points can fit anything, so a residual that looks like noise proves little. These checks ask instead
whether the samples are those of a sound radar: that no pulse, frequency or pass stands out from the others,
and that no error shared by the bright peaks is left once the fitted gains are taken out. Each allows what
real targets do, such as flash, fade and curve.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter

from sarsparse._trig import phasor
from sarsparse.imaging.repair import phase_error
from sarsparse.imaging.repair.proof import GAIN, Trial
from sarsparse.pipeline.summary import PLACES
from sarsparse.results.schema import GOOD
from sarsparse.spotlight.samples import Spotlight, Stack

TRUST = 0.6  # what is left of a probability in a look that fails

_LOUD = 15.0  # power of a node over the median
_SPREAD = 0.25  # median over mean of a range profile that is no flash; noise has 0.7
_NOISY_PASS = 5.0  # residual power over that of the quietest pass
_FAINT = 0.01  # of the data's power; a residual below it may be the misfit of the targets alone
_BRIGHT = 8.0  # power of a peak over the median pixel
_FEWEST_PEAKS, _MOST_PEAKS = 4, 12
_COHERENT = 0.65  # share of the way from unrelated passes to one scatterer for each peak
_PHASE_GAIN = 0.08  # in that share, from other pass phases; errors of 0.3 rad rms give as much
_LAG = 0.3  # cells by which a pass may see a peak off the others
_FEWEST_BELOW = 6  # scatterers under the ground
_PIXELS = 1.5  # to a cell

Values = dict[str, Any]


def with_verdict(
    spot: Spotlight, residual: list[np.ndarray], values: Values, ground_z: float | None = None
) -> Values:
    """A look's `values` with its `verdict`, and with lower probabilities unless that is good.

    Args:
        spot: its samples.
        residual: what the solver left of them, an array for each stack.
        values: its result variables, whose `band_gain` and `track_gain` must still be in those samples.
        ground_z: the ground's height, if the user stated it. Otherwise it is that of the clutter, or 0.
    """
    look = _Look(spot, residual, values, np.nan_to_num(values["ground_z"]) if ground_z is None else ground_z)
    verdict = next((name for name, fails in _CHECKS.items() if fails(look)), GOOD)
    if verdict == GOOD:
        return values | {"verdict": verdict}
    return values | {"verdict": verdict, "residual_is_noise": False, **_doubted(values)}


def _doubted(values: Values) -> Values:
    """The probabilities, if there is only the chance `TRUST` that each group of rivals holds anything."""
    group, members = values["rival_group"], values["rival_members"]
    empty = (members < 0).all(axis=1)
    lacking = np.setdiff1d(group, group[empty])  # groups that were sure to hold something
    rivals = {
        "rival_group": np.append(group, lacking),
        "rival_members": np.vstack([members, np.full((len(lacking), members.shape[1]), -1)]),
        "rival_coherence": np.append(values["rival_coherence"], np.full(len(lacking), np.nan)),
        "rival_probability": np.append(
            TRUST * values["rival_probability"] + (1 - TRUST) * empty, np.full(len(lacking), 1 - TRUST)
        ),
    }
    order = np.lexsort([-rivals["rival_probability"], rivals["rival_group"]])
    return {
        "probability": TRUST * values["probability"],
        "component_inclusion": TRUST * values["component_inclusion"],
        **{name: column[order] for name, column in rivals.items()},
    }


class _Look:
    """What the checks share. Its lists hold a (channel, pass, frequency, node) array for each stack."""

    def __init__(self, spot: Spotlight, residual: list[np.ndarray], values: Values, ground_z: float) -> None:
        self.spot, self.values, self.ground_z = spot, values, ground_z
        self.data = [stack.shielded(stack.samples / self._gain(stack)) for stack in spot.stacks]
        self.rest = [stack.shielded(rest) for stack, rest in zip(spot.stacks, residual, strict=True)]

    def _gain(self, stack: Stack) -> np.ndarray:
        """(channel, frequency, pass, node) the phase of the fitted gains."""
        view, rows = self.spot.view, self.spot.rows_of(stack)
        places, times = view.place_in_band(stack.wavenumber.T), view.place_in_look(stack.sights)
        band = [
            np.interp(at, PLACES, table)
            for at, table in zip(places, self.values["band_gain"][rows].imag, strict=True)
        ]
        track = [
            [np.interp(at, PLACES, table) for at, table in zip(times, tables[rows].imag, strict=True)]
            for tables in self.values["track_gain"][stack.channels]
        ]
        return phasor(np.transpose(band))[..., None] * phasor(np.array(track))[:, None]

    def axis(self, index: int, reach: np.ndarray) -> np.ndarray:
        """Pixels along u or v, m."""
        step = self.spot.view.resolution[index] / _PIXELS
        return step * np.arange(-(reach[index] // step), reach[index] // step + 1)

    def profiles(self, stack: Stack, samples: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """(channel, pass, u, node) tapered range profiles out to `reach`."""
        taper = 1 + 0.6 * np.cos(np.pi * self.spot.view.place_in_band(stack.wavenumber))
        waves = phasor(-self.axis(0, reach)[:, None] * stack.wavenumber.T[:, None])
        return waves * (taper * stack.range_weights).T[:, None].astype(np.float32) @ samples

    @cached_property
    def peaks(self) -> np.ndarray:
        """(peak, 2) u and v of the brightest ones in the box, with the passes added in power."""
        u, v = (self.axis(index, self.spot.inner) for index in (0, 1))
        image = np.zeros((len(u), len(v)))
        for stack, data in zip(self.spot.stacks, self.data, strict=True):
            waves = phasor(-self.spot.view.wavenumber * stack.sights[..., 1, None] * v)
            waves *= stack.track_weights[..., None].astype(np.float32)
            image += (abs(self.profiles(stack, data, self.spot.inner) @ waves) ** 2).sum(axis=(0, 1))
        least = max(_BRIGHT * np.median(image), _FAINT * image.max())
        rows, columns = np.nonzero((image == maximum_filter(image, 3)) & (image > least))
        brightest = np.argsort(-image[rows, columns])[:_MOST_PEAKS]
        return np.column_stack([u[rows[brightest]], v[columns[brightest]]])

    @cached_property
    def histories(self) -> list[np.ndarray]:
        """(half of the band, channel, pass, peak, node) the terms of each peak's matched filter.

        Migration through range is left out, which only tapers the ends of the look.
        """
        found, u, middle = [], self.peaks[:, :1], self.spot.view.wavenumber
        for stack, data in zip(self.spot.stacks, self.data, strict=True):
            band = stack.wavenumber.T[:, None]
            in_range = phasor(-band * u) * stack.range_weights.T[:, None].astype(np.float32)
            in_track = phasor(-middle * (self.peaks @ stack.sights[..., :2].mT - u))
            in_track *= stack.track_weights[:, None].astype(np.float32)
            halves = np.array([in_range * (band <= middle), in_range * (band > middle)])
            found.append(halves[:, None] @ data * in_track)
        return found

    @cached_property
    def sums(self) -> np.ndarray:
        """(peak, channel, pass, half of the band) each peak's matched filter; zero for a missing track."""
        total = np.zeros((len(self.spot.polarizations), len(self.spot.pass_ids), 2, len(self.peaks)), complex)
        for stack, terms in zip(self.spot.stacks, self.histories, strict=True):
            total[np.ix_(stack.channels, self.spot.rows_of(stack))] += terms.sum(axis=4).transpose(1, 2, 0, 3)
        return np.moveaxis(total, -1, 0)

    @cached_property
    def coherence(self) -> tuple[np.ndarray, np.ndarray]:
        """(peak,) how well one scatterer at its best height explains its passes, from 0 to 1.

        The first is with the fitted gains, and the second with the pass phases that suit all the peaks best.
        """
        view, sums = self.spot.view, self.sums.sum(axis=-1)
        response, rises = np.zeros(sums.shape[1:]), np.zeros(sums.shape[2])
        for stack in self.spot.stacks:
            response[np.ix_(stack.channels, self.spot.rows_of(stack))] += (stack.weights**2).sum(axis=(0, 2))
            rises[self.spot.rows_of(stack)] = stack.rises
        depth = min(2 * self.spot.inner.max(), 48 * view.resolution[2])
        heights = np.linspace(-depth, depth, 2 * int(8 * depth / view.resolution[2]) + 3)
        waves = phasor(view.wavenumber * np.outer(rises, heights))
        totals = response.sum(axis=1, keepdims=True)
        energy = (abs(sums) ** 2 / np.maximum(response, 1e-30)).sum(axis=(1, 2), keepdims=True)
        sums = sums / np.sqrt(energy * totals)
        chance = np.mean(response.max(axis=1, keepdims=True) / totals)  # with unrelated passes

        shares, turns, every = [], np.ones(len(rises)), np.arange(len(sums))
        for _ in range(5):
            beams = (sums * turns.conj()).astype(np.complex64) @ waves.conj()
            power = (abs(beams) ** 2).sum(axis=1)
            best = power.argmax(axis=1)
            shares.append((power[every, best] - chance) / max(1 - chance, 1e-9))
            model = beams[every, :, best, None] * waves.T[best, None]
            turns = phasor(np.angle((model.conj() * sums).sum(axis=(0, 1))))
        return shares[0], shares[-1]

    @cached_property
    def compares_passes(self) -> bool:
        """Whether there are passes of like weight, and enough peaks to compare them on."""
        weights = np.concatenate([(stack.weights**2).sum(axis=(0, 2)) for stack in self.spot.stacks])
        return len(self.spot.pass_ids) > 1 and weights.max() < 0.7 and len(self.peaks) >= _FEWEST_PEAKS


def _power(stack: Stack, samples: np.ndarray, axis: int) -> np.ndarray:
    """(pass, frequency or node) mean power over the other axis, as it would be without the shields."""
    passed = [(shield**2).sum(axis=2) for shield in (stack.range_shield, stack.track_shield)]
    total = (samples.real**2 + samples.imag**2).sum(axis=(0, 3 - axis))
    return total / passed[1 - axis].sum(axis=1, keepdims=True) / np.maximum(passed[axis], 0.3)


def _loud(power: np.ndarray, axis: int = 1) -> np.ndarray:
    return power > _LOUD * np.median(power, axis=axis, keepdims=True)


def _loud_frequency(look: _Look) -> bool:
    """Scatterers beat across the band, but to no more than a few times their mean."""
    return any(_loud(_power(*pair, 0)).any() for pair in zip(look.spot.stacks, look.data, strict=True))


def _loud_pulse(look: _Look) -> bool:
    """A flash is loud too, but it is gathered in range, and the other passes see it."""
    for stack, data, rest in zip(look.spot.stacks, look.data, look.rest, strict=True):
        power = _power(stack, data, 1)
        if (loud := _loud(power) & _loud(_power(stack, rest, 1))).any():
            profiles = (abs(look.profiles(stack, data, look.spot.inner)) ** 2).sum(axis=0)
            spread = np.median(profiles, axis=1) > _SPREAD * profiles.mean(axis=1)
            if (loud & (spread | _loud(power, axis=0))).any():
                return True
    return False


def _noisy_pass(look: _Look) -> bool:
    levels: dict[bytes, list[np.ndarray]] = {}
    for stack, data, rest in zip(look.spot.stacks, look.data, look.rest, strict=True):
        left, given = (np.median(_power(stack, samples, 1), axis=1) for samples in (rest, data))
        levels.setdefault(stack.channels.tobytes(), []).append(left + _FAINT * given.min())
    return any(level.max() > _NOISY_PASS * level.min() for level in map(np.concatenate, levels.values()))


def _unrelated_passes(look: _Look) -> bool:
    return look.compares_passes and bool(np.median(look.coherence[1]) < _COHERENT)


def _misaligned_passes(look: _Look) -> bool:
    """Other pass phases would suit most peaks better, or a pass sees most at another range."""
    if not look.compares_passes:
        return False
    fitted, best = look.coherence
    # An echo that lies one cell further turns by π from the lower half of the band to the upper.
    turns = (look.sums[..., 1] * look.sums[..., 0].conj()).sum(axis=1)
    lags = np.angle(turns * turns.sum(axis=1, keepdims=True).conj()) / np.pi  # (peak, pass)
    agreeing = max((side * lags > _LAG).sum(axis=0).max() for side in (-1, 1))
    return bool(
        np.median(best - fitted) > _PHASE_GAIN or agreeing >= max(2 / 3 * len(lags), _FEWEST_PEAKS + 1)
    )


def _defocused(look: _Look) -> bool:
    """Autofocus could prove an error in the least sharp pass."""
    view = look.spot.view
    if len(look.peaks) < _FEWEST_PEAKS:
        return False
    steps = 2 * int(look.spot.reach[1] / view.resolution[1])
    even = (np.arange(steps) + 0.5) * 2 / steps - 1
    passes = []
    for stack, terms in zip(look.spot.stacks, look.histories, strict=True):
        times = view.place_in_look(stack.sights)
        onto_even = np.sinc((times[..., None] - even) * steps / 2).astype(np.float32)
        rows = terms.sum(axis=0) @ onto_even  # (channel, pass, peak, step)
        rows = rows[(abs(rows) ** 2).sum(axis=(1, 2, 3)).argmax()]
        passes += list(rows[np.ptp(times, axis=1) > 1.8])
    if not passes:
        return False
    sharpness = [phase_error.shared_sharpness(rows) for rows in passes]
    if min(sharpness) > 1 / GAIN:
        return False
    rows = passes[np.argmin(sharpness)]
    rows = rows / np.sqrt((abs(rows) ** 2).mean(axis=1, keepdims=True))
    trial = Trial(rows, look.peaks[:, 1] / view.resolution[1], phase_error.estimate(rows), np.zeros(steps))
    return trial.is_proved(fewest=min(len(passes), 2))


def _underground(look: _Look) -> bool:
    """The box is aimed above the ground, and far more scatterers hang below it than stand on it.

    Mirror images hang below too, but each has its scatterer above.
    """
    spot, values = look.spot, look.values
    if spot.center[2] <= look.ground_z or not np.isfinite(values["sigma_z"]).any():
        return False
    places = values["component_position"][values["component_inclusion"] >= 0.5]
    places = places[(abs(spot.to_apparent(places)[:, :2]) <= spot.inner).all(axis=1)]
    cells = (places[:, 2] - look.ground_z) / spot.view.resolution[0]
    below, above = int((cells < -1).sum()), int((cells > 1).sum())
    return below >= max(_FEWEST_BELOW, 4 * above)


# In this order, since each fault also disturbs the checks after it. `causes` explains each name.
_CHECKS = {
    "loud pulse": _loud_pulse,
    "loud frequency": _loud_frequency,
    "noisy pass": _noisy_pass,
    "defocused": _defocused,
    "unrelated passes": _unrelated_passes,
    "misaligned passes": _misaligned_passes,
    "underground": _underground,
}
