"""What returns add to the samples of a look: exactly, and in a separable approximation.

Residuals and gradients use exact spherical waves, so estimates carry no approximation. Inner products
between responses only steer the fit and weigh close rivals, and use

    response[frequency, pass, node] ≈ range_factor[frequency, pass] · track_factor[node],

which turns a Gram matrix into the elementwise product of two small ones.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import roots_legendre

from sarsparse._trig import phasor
from sarsparse.dictionary import _kernels
from sarsparse.dictionary.spotlight import Spotlight, Stack
from sarsparse.imaging.look.returns import CURVE, HEADING, LENGTH, SHAPES, SLOPE, Returns, V

Samples = list[np.ndarray]  # one (channel, frequency, pass, node) complex64 array for each stack

# The factors of the response itself, then of its derivative by each shape parameter.
RANGE_VARIANT = np.array([0, 1, 0, 2, 0, 0, 0, 0])
TRACK_VARIANT = np.array([0, 0, 1, 0, 2, 3, 4, 5])
_BLOCK = 512  # points whose delays are held at once

_line_rule = cache(roots_legendre)


@dataclass(frozen=True)
class _Points:
    """Returns spread into points: one for a point, and the nodes of a quadrature rule for a line."""

    owner: np.ndarray  # (point,) ascending
    place: np.ndarray  # (point,) −½ to ½ along the line
    weight: np.ndarray  # (point,)
    offset: np.ndarray  # (point, 3) true offset from the centre, m
    phase: np.ndarray  # (point,) turns that bring the owner to baseband


class StackResponse:
    """The geometry of one stack, laid out for the kernels and for the separable approximation."""

    def __init__(self, stack: Stack, spot: Spotlight) -> None:
        carrier = spot.view.wavenumber
        frequencies, passes, nodes = stack.weights.shape
        self.stack, self.carrier = stack, carrier
        self.rates = np.repeat((stack.wavenumber - carrier) / (2 * np.pi), nodes, axis=1).astype(np.float32)
        self.antenna = np.ascontiguousarray(stack.antenna.reshape(-1, 3).T)
        self.time = stack.sights[..., 1] * carrier * spot.view.resolution[1] / np.pi  # (pass, node)
        self.bends = np.stack([self.time, self.time**2 - 1 / 3]).reshape(2, -1).astype(np.float32)

        power = stack.track_weights**2
        middle = (power[..., None] * stack.sights).sum(axis=1) / power.sum(axis=1)[:, None] * [1, 0, 1]
        self.range_waves = (stack.wavenumber[..., None] * middle - [carrier, 0, 0]).reshape(-1, 3)
        self.range_weights = (stack.range_weights * np.sqrt(power.sum(axis=1))).astype(np.float32).ravel()
        self.track_sights = stack.sights.mean(axis=0)
        self.track_waves = carrier * (self.track_sights - middle.mean(axis=0))
        self.track_weights = np.sqrt(power.sum(axis=0) / power.sum()).astype(np.float32)
        self.track_bends = self.bends.reshape(2, passes, nodes).mean(axis=1)
        # What each variant multiplies the plain factor by.
        ones = np.ones(nodes)
        self.range_scales = (1j * self.range_waves[:, [0, 0, 2]]).astype(np.complex64)
        self.range_scales[:, 0] = 1
        track_scales = [ones, 1j * self.track_waves[:, 1], *self.track_bends, ones, ones]
        self.track_scales = np.column_stack(track_scales).astype(np.complex64)

        sights = stack.sights.reshape(-1, 3)
        plain = np.column_stack([np.ones(len(sights)), -1j * carrier * (sights - [1, 0, 0]), self.bends.T])
        self.plain_sums = plain.astype(np.complex64)
        self.moment_sums = (-2j * np.pi * sights).astype(np.complex64)

    def delays(self, points: _Points, block: slice) -> tuple[np.ndarray, np.ndarray]:
        offset = points.offset[block]
        delay, turns = np.empty((2, len(offset), self.antenna.shape[1]), np.float32)
        _kernels.delays(offset, points.phase[block], self.antenna, self.carrier / (2 * np.pi), delay, turns)
        return delay, turns

    def envelopes(self, returns: Returns) -> np.ndarray:
        """(return, pulse) float32."""
        return np.exp(returns.shape[:, SLOPE : CURVE + 1].astype(np.float32) @ self.bends)


class Response:
    """The response of the samples of `spot` to any returns."""

    def __init__(self, spot: Spotlight) -> None:
        self.spot = spot
        self.channels = len(spot.polarizations)
        self.stacks = [StackResponse(stack, spot) for stack in spot.stacks]

    def bearings(self, returns: Returns) -> tuple[np.ndarray, np.ndarray]:
        """(return, 3) level unit vectors along each line and square to it, in the look's frame."""
        east, north = self.spot.view.frame.T[:2]
        cos, sin = np.cos(returns.shape[:, HEADING, None]), np.sin(returns.shape[:, HEADING, None])
        return cos * east + sin * north, cos * north - sin * east

    def _spread(self, returns: Returns) -> _Points:
        lengths = returns.shape[:, LENGTH]
        counts = np.where(lengths > 0, 2 * lengths / self.spot.view.resolution[1] + 6, 1).astype(int)
        owner = np.repeat(np.arange(len(returns)), counts)
        place, weight = np.zeros(len(owner)), np.ones(len(owner))
        for line in np.flatnonzero(lengths):
            place[owner == line], weight[owner == line] = np.array(_line_rule(counts[line])) / 2
        offset = self.spot.true_offsets(returns.position)[owner]
        if lengths.any():
            offset += place[:, None] * (self.bearings(returns)[0] * lengths[:, None])[owner]
        phase = -self.spot.view.wavenumber / (2 * np.pi) * returns.shape[owner, 0]
        return _Points(owner, place, weight, offset, phase)

    def echo(self, returns: Returns) -> Samples:
        """The exact samples that `returns` give."""
        points, echoes = self._spread(returns), []
        amplitude = returns.amplitude[points.owner] * points.weight[:, None]
        for part in self.stacks:
            stack, envelopes = part.stack, part.envelopes(returns)
            gains = _to_parts(amplitude[:, stack.channels].T[..., None])[..., 0].copy()
            planes = np.zeros((len(gains), len(part.rates), 4, part.rates.shape[1]), np.float32)
            for block in _blocks(len(amplitude)):
                geometry = part.rates, *part.delays(points, block), envelopes[points.owner[block]]
                for pair, out in zip(gains, planes, strict=True):
                    _kernels.synthesize(*geometry, pair[block], out)
            echo = _from_parts(planes, len(stack.channels)).reshape(stack.samples.shape)
            echo *= stack.weights
            echoes.append(echo)
        return echoes

    def _compressed(self, part: StackResponse, points: _Points, samples: np.ndarray) -> np.ndarray:
        """(channel, point, 2, pulse) matched filter of each pulse, plain and weighted by frequency."""
        planes = _to_parts((samples * part.stack.weights).reshape(len(samples), len(part.rates), -1))
        count, pulses = len(points.owner), planes.shape[-1]
        sums = np.zeros((len(planes), count, 8, pulses), np.float32)
        for block in _blocks(count):
            geometry = part.rates, *part.delays(points, block)
            for pair, out in zip(planes, sums, strict=True):
                _kernels.compress(*geometry, pair, out[block])
        values = _from_parts(sums.reshape(len(sums), 2 * count, 4, pulses), len(samples))
        return values.reshape(len(samples), count, 2, pulses)

    def correlate(self, returns: Returns, samples: Samples) -> np.ndarray:
        """(return, channel, 1 + SHAPES) inner products with each unit response and its derivatives."""
        points = self._spread(returns)
        sums = np.zeros((len(points.owner), self.channels, 1 + SHAPES), complex)
        for part, values in zip(self.stacks, samples, strict=True):
            pulses = self._compressed(part, points, values)
            pulses *= part.envelopes(returns)[points.owner, None]
            plain, moment = pulses.reshape(-1, 2, pulses.shape[-1]).swapaxes(0, 1)
            products = plain @ part.plain_sums
            products[:, 1:4] += moment @ part.moment_sums
            sums[:, part.stack.channels, :6] += products.reshape(len(values), -1, 6).swapaxes(0, 1)
        if not returns.is_line.any():
            return sums
        pull = sums[..., 1:4] - 1j * self.spot.view.wavenumber * sums[..., :1] * [1, 0, 0]
        along, square = self.bearings(returns)
        for column, axis in (LENGTH, along), (HEADING, square * returns.shape[:, LENGTH, None]):
            sums[..., 1 + column] = np.einsum("pci,pi,p->pc", pull, axis[points.owner], points.place)
        starts = np.searchsorted(points.owner, np.arange(len(returns)))
        return np.add.reduceat(sums * points.weight[:, None, None], starts)

    def pulse_sums(self, returns: Returns, samples: Samples) -> list[np.ndarray]:
        """Each point's matched filter in each pulse: (return, channel, pass, node) for each stack."""
        points, sums = self._spread(returns), []
        for part, values in zip(self.stacks, samples, strict=True):
            pulses = np.zeros((len(returns), self.channels, part.time.size), np.complex64)
            pulses[:, part.stack.channels] = self._compressed(part, points, values)[:, :, 0].swapaxes(0, 1)
            sums.append(pulses.reshape(*pulses.shape[:2], *part.time.shape))
        return sums

    def factors(
        self, part: StackResponse, returns: Returns, origin: np.ndarray, owner: np.ndarray, kind: np.ndarray
    ) -> "Factors":
        """Separable columns: each `owner`'s response (kind 0) or derivative (1 + shape parameter)."""
        offsets = (returns.position - origin).T
        count = max(len(returns), 1)
        in_range, range_index = np.unique(RANGE_VARIANT[kind] * count + owner, return_inverse=True)
        in_track, track_index = np.unique(TRACK_VARIANT[kind] * count + owner, return_inverse=True)

        steady = phasor(part.range_waves @ offsets) * part.range_weights[:, None]
        range_factor = steady.take(in_range % count, axis=1) * part.range_scales.take(
            in_range // count, axis=1
        )

        envelope = np.exp(part.track_bends.T @ returns.shape[:, SLOPE : CURVE + 1].T)
        whole = phasor(part.track_waves @ offsets) * (envelope * part.track_weights[:, None]).astype(
            np.float32
        )
        variant, column = np.divmod(in_track, count)
        track_factor = whole.take(column, axis=1) * part.track_scales.take(variant, axis=1)
        if (on_line := returns.is_line[column]).any():
            track_factor[:, on_line] *= self._flashes(part, returns[column[on_line]], variant[on_line])
        return Factors(range_factor, track_factor, range_index, track_index)

    def _flashes(self, part: StackResponse, lines: Returns, variant: np.ndarray) -> np.ndarray:
        """(node, line) sinc(k · length / 2 · sight · bearing), or its derivative by length or heading."""
        along, square = self.bearings(lines)
        parallax = lines.shape[:, V] * along[:, 1] / self.spot.standoff
        rate = part.carrier / 2 * (part.track_sights @ along.T - parallax)
        turn = part.carrier / 2 * (part.track_sights @ square.T) * lines.length
        angle = rate * lines.length
        sinc = np.sinc(angle / np.pi)
        slope = (np.cos(angle) - sinc) / np.where(angle == 0, 1, angle)
        by_length, by_heading = variant == TRACK_VARIANT[1 + np.array([[LENGTH], [HEADING]])]
        return np.select([by_length, by_heading], [slope * rate, slope * turn], sinc)


@dataclass(frozen=True)
class Factors:
    """Column i is in_range[:, range_index[i]] ⊗ in_track[:, track_index[i]]."""

    in_range: np.ndarray  # (frequency · pass, variant) complex64
    in_track: np.ndarray  # (node, variant) complex64
    range_index: np.ndarray
    track_index: np.ndarray

    def products(self, other: "Factors") -> tuple[np.ndarray, np.ndarray]:
        """Inner products of the range factors with the other's, and of the track factors."""
        return self.in_range.conj().T @ other.in_range, self.in_track.conj().T @ other.in_track

    def dots(self, other: "Factors") -> np.ndarray:
        """(column,) inner product of each column with the other's column of the same number."""
        in_range = np.vecdot(self.in_range.T[self.range_index], other.in_range.T[other.range_index])
        in_track = np.vecdot(self.in_track.T[self.track_index], other.in_track.T[other.track_index])
        return in_range * in_track


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + _BLOCK) for start in range(0, count, _BLOCK)]


def _to_parts(values: np.ndarray) -> np.ndarray:
    """(channel, row, pulse) complex values as (pair of channels, row, part, pulse) for the kernels."""
    parts = np.zeros((-(-len(values) // 2), values.shape[1], 4, values.shape[2]), np.float32)
    for channel, plane in enumerate(values):
        pair, first = divmod(2 * channel, 4)
        parts[pair, :, first], parts[pair, :, first + 1] = plane.real, plane.imag
    return parts


def _from_parts(parts: np.ndarray, channels: int) -> np.ndarray:
    """The inverse of `_to_parts`."""
    values = np.empty((channels, parts.shape[1], parts.shape[3]), np.complex64)
    for channel, plane in enumerate(values):
        pair, first = divmod(2 * channel, 4)
        plane.real, plane.imag = parts[pair, :, first], parts[pair, :, first + 1]
    return values
