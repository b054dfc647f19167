"""Self-calibration: smooth complex gains over frequency, pulse, pass and channel.

ln gain is a sum of terms, each a function of (frequency, pass) or of (pass, node). Terms come in families
with a Gaussian prior whose variance is learned, and is zero until the evidence asks for it. Terms that would
only move or turn the whole scene are left out, since the data cannot tell them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.linalg import null_space

from sarsparse._trig import phasor
from sarsparse.model.forward import Samples
from sarsparse.model.gram import Factors
from sarsparse.spotlight.samples import Spotlight

_ORDERS = 36  # half-cycles of ripple across the band or the look


@dataclass(frozen=True)
class Family:
    """Terms whose prior variances are learned together. Term (i, j) is of_pass[pass, i] · curve j."""

    name: str
    over_band: bool  # its curves run over frequency, and otherwise along the track
    of_pass: np.ndarray  # (pass, i)
    curves: np.ndarray  # (place, j) on an even grid from −1 to 1
    of_channel: np.ndarray  # (channel,) 1 for a level, j for a phase
    largest: float  # rms level, nepers or radians, that a radar might have

    @cached_property
    def orders(self) -> np.ndarray:
        """(term,) 1 for the smoothest curve, 2 for the next, and so on."""
        return np.tile(np.arange(self.curves.shape[1]) + 1, self.of_pass.shape[1])


def _families(rises: np.ndarray, channels: int, cells: np.ndarray) -> list[Family]:
    """Those over the band first. `cells` (2,) in range and along the track limit the order of ripples."""
    place = np.linspace(-1, 1, 512)
    flat, tilt, _ = legvander(place, 2).T[:, :, None] * np.sqrt([1, 3, 5])[:, None, None]
    waves = np.sqrt(2) * np.cos(np.pi / 2 * np.outer(place + 1, np.arange(1, _ORDERS + 1)))
    ripples = (waves - tilt * (tilt * waves).mean(axis=0))[:, 1:]
    in_band, in_track = (ripples[:, : int(count)] for count in cells)
    passes = len(rises)
    common, each = np.ones((passes, 1)), np.eye(passes)
    unlike = null_space(common.T)
    level, phase = np.ones(channels, complex), np.full(channels, 1j)
    families = [
        Family("passband level", True, common, np.hstack([tilt, in_band]), level, 0.3),
        Family("passband phase", True, common, in_band, phase, 0.5),
        Family("pulse phase", False, each, in_track, phase, 0.4),
        Family("pass phase", False, null_space(np.vander(rises, 2).T), flat, phase, 1.5),
        Family("pass level", False, unlike, flat, level, 0.3),
        Family("pass range", True, unlike, tilt, phase, 0.5),
        Family("pass cross-range", False, unlike, tilt, phase, 0.5),
    ]
    for channel in range(1, channels):
        apart = 1j * (np.eye(channels)[channel] - 1 / channels)
        families.append(Family("channel pass phase", False, unlike, flat, apart, 1.5))
        families.append(Family("channel drift", False, each, np.hstack([tilt, in_track[:, :4]]), apart, 0.5))
    useful = [family for family in families if len(family.orders)]
    return sorted(useful, key=lambda family: not family.over_band)


class Gains:
    """The terms of one look, as functions of its samples.

    A "margin" is an array's sums over nodes, (frequency · pass), followed by its sums over frequency,
    (pass · node). Every term is a vector in that space. Those over the band come first.
    """

    def __init__(self, spot: Spotlight, like: "Gains | None" = None) -> None:
        """The terms are those of `like`, if it is given."""
        self.spot = spot
        self.pass_ids = spot.pass_ids
        self.rises = np.zeros(len(self.pass_ids))  # mean k_w of each pass, rad/m
        for stack in spot.stacks:
            self.rises[self._passes(stack.pass_ids)] = spot.view.wavenumber * stack.rises
        cells = 2 * spot.reach / spot.view.resolution[:2]
        self.families: list[Family] = (
            like.families if like else _families(self.rises, len(spot.polarizations), cells)
        )
        self.family = np.repeat(np.arange(len(self.families)), [len(f.orders) for f in self.families])
        self.of_channel = np.array([family.of_channel for family in self.families])[self.family]
        self._over_band = np.array([family.over_band for family in self.families])[self.family]
        self.terms = [
            self.evaluate(stack.pass_ids, stack.wavenumber, spot.view.place_in_look(stack.sights))
            for stack in spot.stacks
        ]

    @cached_property
    def _squares(self) -> list[np.ndarray]:
        return [terms**2 for terms in self.terms]

    def _passes(self, pass_ids: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.pass_ids, pass_ids)

    def evaluate(self, pass_ids: np.ndarray, wavenumber: np.ndarray, time: np.ndarray) -> np.ndarray:
        """(margin, term) at (frequency, pass) wavenumbers and (pass, node) times from −1 to 1."""
        band = self.spot.view.place_in_band(wavenumber)
        terms = np.zeros((band.size + time.size, len(self.family)), np.float32)
        for index, family in enumerate(self.families):
            of_pass = family.of_pass[self._passes(pass_ids)].astype(np.float32)
            rows, place = (terms[: band.size], band) if family.over_band else (terms[band.size :], time)
            scaled = np.clip((place + 1) / 2, 0, 1) * (len(family.curves) - 1)
            below = np.minimum(scaled.astype(int), len(family.curves) - 2)
            share = (scaled - below)[..., None]
            curves = family.curves[below] * (1 - share) + family.curves[below + 1] * share
            of_pass = of_pass[None] if family.over_band else of_pass[:, None]
            first = np.searchsorted(self.family, index)
            block = (of_pass[..., None] * curves[:, :, None].astype(np.float32)).reshape(len(rows), -1)
            rows[:, first : first + block.shape[1]] = block
        return terms

    def logarithm(self, terms: np.ndarray, values: np.ndarray) -> np.ndarray:
        """(channel, margin) complex ln gain."""
        weights = (values[:, None] * self.of_channel).astype(np.complex64)
        return (terms @ weights.view(np.float32)).view(np.complex64).T

    def factors(self, values: np.ndarray) -> Samples | None:
        """The gain on each sample, or None if there is none."""
        if not values.any():
            return None
        gains = []
        for stack, terms in zip(self.spot.stacks, self.terms, strict=True):
            log = self.logarithm(terms, values)[stack.channels]
            in_band, in_track = _split(phasor(log.imag) * np.exp(log.real), stack.weights.shape)
            gains.append(in_band[..., None] * in_track[:, None])
        return gains

    def gradient(self, model: Samples, whitened: Samples, precision: np.ndarray) -> np.ndarray:
        """(term,) 2 · precision · Re ⟨∂model/∂term, whitened⟩."""
        total = np.zeros(len(self.family))
        for stack, terms, echo, pull in zip(self.spot.stacks, self.terms, model, whitened, strict=True):
            margins = np.ascontiguousarray(_margins(echo.conj() * pull).T)
            sums = (terms.T @ margins.view(np.float32)).view(np.complex64)
            channels = stack.channels
            total += 2 * (self.of_channel[:, channels].conj() * sums).real @ precision[channels]
        return total

    def information(self, model: Samples, precision: np.ndarray) -> np.ndarray:
        """(term,) the diagonal of the Hessian."""
        total = np.zeros(len(self.family))
        for stack, squares, echo in zip(self.spot.stacks, self._squares, model, strict=True):
            channels = stack.channels
            sums = (_margins(abs(echo) ** 2) @ squares).T
            total += 2 * (sums * abs(self.of_channel[:, channels]) ** 2) @ precision[channels]
        return total

    def _halves(self, index: int, active: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The active terms over (frequency · pass), and the rest of them over (pass · node)."""
        cut, of_band = self.spot.stacks[index].wavenumber.size, self._over_band[active]
        return self.terms[index][:cut, active[of_band]], self.terms[index][cut:, active[~of_band]]

    def normal(self, index: int, active: np.ndarray, model: np.ndarray, precision: np.ndarray) -> np.ndarray:
        """The active terms' block of the Hessian from stack `index`. W is bounded by the identity."""
        in_band, in_track = self._halves(index, active)
        channels = self.spot.stacks[index].channels
        frequencies, passes, nodes = model.shape[1:]
        total = np.zeros((len(active),) * 2, np.float32)
        for channel, power in zip(channels, abs(model) ** 2, strict=True):
            across = power.transpose(1, 2, 0) @ in_band.reshape(frequencies, passes, -1).swapaxes(0, 1)
            mixed = in_track.T @ across.reshape(passes * nodes, -1)
            band = in_band * np.sqrt(power.sum(axis=2)).reshape(-1, 1)
            track = in_track * np.sqrt(power.sum(axis=0)).reshape(-1, 1)
            products = np.block([[band.T @ band, mixed.T], [mixed, track.T @ track]])
            # Levels are real and phases imaginary, so a level and a phase do not interact.
            kinds = self.of_channel[active, channel, None].astype(np.complex64).view(np.float32)
            total += (np.float32(2 * precision[channel]) * kinds) @ kinds.T * products
        return total

    def overlaps(
        self,
        index: int,
        active: np.ndarray,
        model: np.ndarray,
        whitened: Factors,
        columns: np.ndarray,
        weights: np.ndarray,
    ) -> np.ndarray:
        """(column, active term) block of the Hessian from stack `index`.

        Args:
            columns: (2, column) each one's range factor and track factor in `whitened`.
            weights: (column, channel).
        """
        band_terms, track_terms = self._halves(index, active)
        channels = self.spot.stacks[index].channels
        frequencies, passes, nodes = model.shape[1:]
        in_range, in_track = whitened.in_range.conj(), whitened.in_track.conj()
        pairs = columns[0].astype(int) * in_track.shape[1] + columns[1]
        distinct, column = np.unique(pairs, return_inverse=True)  # a scatterer's amplitudes share one pair
        ranges, tracks = np.divmod(distinct, in_track.shape[1])
        total = np.zeros((len(active), len(column)), np.float32)
        for channel, echo in zip(channels, model, strict=True):
            by_band = (echo.reshape(-1, nodes) @ in_track).take(tracks, axis=1)
            by_band *= in_range.take(ranges, axis=1)
            by_node = echo.transpose(1, 2, 0) @ in_range.reshape(frequencies, passes, -1).swapaxes(0, 1)
            by_node = by_node.take(ranges, axis=2) * in_track.take(tracks, axis=1)
            by_node = by_node.reshape(passes * nodes, -1)
            sums = np.vstack(
                [band_terms.T @ by_band.view(np.float32), track_terms.T @ by_node.view(np.float32)]
            )
            sums = sums.view(np.complex64) * self.of_channel[active, channel, None].astype(np.complex64)
            total += (sums.take(column, axis=1) * (2 * weights[:, channel].conj()).astype(np.complex64)).real
        return total.T


def _margins(values: np.ndarray) -> np.ndarray:
    """(channel, margin) of (channel, frequency, pass, node) values."""
    by_band = values.reshape(-1, values.shape[3]) @ np.ones(values.shape[3], values.dtype)
    return np.hstack([sums.reshape(len(values), -1) for sums in (by_band, values.sum(axis=1))])


def _split(margins: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """(channel, margin) as (channel, frequency, pass) and (channel, pass, node)."""
    frequencies, passes, nodes = shape
    cut = frequencies * passes
    return margins[:, :cut].reshape(-1, frequencies, passes), margins[:, cut:].reshape(-1, passes, nodes)
