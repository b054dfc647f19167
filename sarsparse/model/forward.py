"""What returns add to the samples of a look, as exact spherical waves, and the adjoint of that."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import roots_legendre

from sarsparse.model import _waves
from sarsparse.model._waves import LANES
from sarsparse.model.scatterers.table import CURVE, HEADING, LENGTH, SHAPES, SLOPE, Returns
from sarsparse.spotlight.samples import Spotlight, Stack

Samples = list[np.ndarray]  # one (channel, frequency, pass, node) complex64 array for each stack
Folded = list[np.ndarray]  # the same, weighted and laid out for the kernels, by pairs of channels

_BATCH = 128  # points whose waves fit the processor's cache together
_SYMMETRY = 1e-6  # rad/m within which two frequencies mirror each other


@dataclass(frozen=True)
class Points:
    """Returns spread into points: one for a point, and the nodes of a quadrature rule for a line."""

    returns: Returns
    owner: np.ndarray  # (point,) ascending
    place: np.ndarray  # (point,) −½ to ½ along the line
    weight: np.ndarray  # (point,)
    table: np.ndarray  # (point, 4) true offset from the centre, m, and the turns that bring it to baseband
    envelopes: list[np.ndarray]  # (return, pulse) for each stack


class StackResponse:
    """The geometry of one stack, laid out for the kernels."""

    def __init__(self, stack: Stack, spot: Spotlight) -> None:
        self.stack, self.carrier = stack, spot.view.wavenumber
        frequencies, _, nodes = stack.weights.shape
        self.time = stack.sights[..., 1] * self.carrier * spot.view.resolution[1] / np.pi  # (pass, node)
        self.pairs = [slice(first, first + 2) for first in range(0, len(stack.channels), 2)]
        self._weights = stack.weights.reshape(frequencies, -1)

        middle = (stack.wavenumber[0] + stack.wavenumber[-1]) / 2
        offsets, index = stack.wavenumber - middle, np.arange(frequencies)
        row = np.minimum(index, index[::-1]) if abs(offsets + offsets[::-1]).max() < _SYMMETRY else index
        self._mirror = np.array([row, np.where(row == index, 1, -1)])
        rates = np.repeat(offsets[: row.max() + 1], nodes, axis=1) / (2 * np.pi)
        middle, antenna = np.repeat(middle, nodes), stack.antenna.reshape(-1, 3)
        track = np.vstack([antenna.T, np.linalg.norm(antenna, axis=1), middle / (2 * np.pi)])
        self._geometry = _in_blocks(track), _in_blocks(rates.astype(np.float32))

        # What each pulse's sum is weighted by, to give the matched filter and its derivatives.
        bends = np.array([self.time, self.time**2 - 1 / 3]).reshape(2, -1)
        sights = stack.sights.reshape(-1, 3)
        waves = middle[:, None] * sights - [self.carrier, 0, 0]
        self.bends = _padded(bends).astype(np.float32)
        moments = np.vstack([np.ones(len(sights)), waves.T, bends, 2 * np.pi * sights.T])
        self._moments = _padded(moments).T.astype(np.float32)

    def _empty_folded(self) -> np.ndarray:
        return np.zeros((len(self.pairs), *self._geometry[1].shape[:2], 8 * LANES), np.float32)

    def _planes(self, samples: np.ndarray) -> np.ndarray:
        return samples.view(np.float32).reshape(len(samples), len(self._weights), -1)

    def echo(self, points: Points, envelope: np.ndarray) -> np.ndarray:
        """(channel, frequency, pass, node)."""
        amplitude = np.zeros((len(points.owner), 2 * len(self.pairs)), np.complex64)
        own = points.returns.amplitude[points.owner[:, None], self.stack.channels]
        amplitude[:, : own.shape[1]] = own * points.weight[:, None]
        echo = np.empty(self.stack.samples.shape, np.complex64)
        for pair, folded in zip(self.pairs, self._empty_folded(), strict=True):
            parts = np.ascontiguousarray(amplitude[:, pair]).view(np.float32)
            for batch in (slice(start, start + _BATCH) for start in range(0, len(parts), _BATCH)):
                sources = points.table[batch], points.owner[batch], envelope, parts[batch]
                _waves.synthesize(*self._geometry, *sources, folded)
            _waves.unfold(folded, self._mirror, self._weights, self._planes(echo)[pair])
        return echo

    def fold(self, samples: np.ndarray) -> np.ndarray:
        """(pair, block, row, 8 · LANES); see `_waves.fold`."""
        folded, planes = self._empty_folded(), self._planes(np.ascontiguousarray(samples))
        for pair, out in zip(self.pairs, folded, strict=True):
            _waves.fold(planes[pair], self._mirror, self._weights, out)
        return folded

    def _compressed(self, points: Points, envelope: np.ndarray, folded: np.ndarray) -> np.ndarray:
        """(pair, point, 8, pulse); see `_waves.compress`."""
        sums = np.empty((len(folded), len(points.owner), 8, len(self._moments)), np.float32)
        for pair, out in zip(folded, sums, strict=True):
            _waves.compress(*self._geometry, points.table, points.owner, envelope, pair, out)
        return sums

    def _by_channel(self, parts: np.ndarray) -> np.ndarray:
        """(point, channel, column) complex values from (pair, point, 4, column) parts."""
        values = (parts[:, :, ::2] + 1j * parts[:, :, 1::2]).swapaxes(0, 1)
        return values.reshape(len(values), 2 * len(parts), parts.shape[-1])[:, : len(self.stack.channels)]

    def pulse_sums(self, points: Points, envelope: np.ndarray, folded: np.ndarray) -> np.ndarray:
        """(point, channel, pass, node) each pulse's matched filter."""
        sums = self._by_channel(self._compressed(points, envelope, folded)[:, :, :4, : self.time.size])
        return sums.reshape(*sums.shape[:2], *self.time.shape)

    def correlate(self, points: Points, envelope: np.ndarray, folded: np.ndarray) -> np.ndarray:
        """(point, channel, 6) the matched filter, and its derivatives by position, slope and curve."""
        pulses = self._compressed(points, envelope, folded)
        moments = (pulses.reshape(-1, len(self._moments)) @ self._moments).reshape(*pulses.shape[:3], 9)
        sums = self._by_channel(moments[:, :, :4, :6])
        sums[..., 1:4] = self._by_channel(moments[:, :, 4:, 6:]) - 1j * sums[..., 1:4]
        return sums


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

    def spread(self, returns: Returns) -> Points:
        """`returns` as the other methods take them."""
        count, lengths = len(returns), returns.length
        owner, place, weight = np.arange(count), np.zeros(count), np.ones(count)
        table = np.empty((count, 4))
        table[:, :3] = self.spot.true_offsets(returns.position)
        table[:, 3] = -self.spot.view.wavenumber / (2 * np.pi) * returns.shape[:, 0]
        if lengths.any():
            counts = np.where(lengths > 0, 2 * lengths / self.spot.view.resolution[1] + 6, 1).astype(int)
            owner = np.repeat(owner, counts)
            place, weight = np.hstack([_line_rule(nodes) for nodes in counts.tolist()])
            table = table[owner]
            table[:, :3] += place[:, None] * (self.bearings(returns)[0] * lengths[:, None])[owner]
        bends = returns.shape[:, SLOPE : CURVE + 1].astype(np.float32)
        return Points(returns, owner, place, weight, table, [np.exp(bends @ s.bends) for s in self.stacks])

    def echo(self, points: Points) -> Samples:
        """The samples that the returns give."""
        return [part.echo(points, own) for part, own in zip(self.stacks, points.envelopes, strict=True)]

    def fold(self, samples: Samples) -> Folded:
        """`samples` as `correlate` and `pulse_sums` take them."""
        return [part.fold(values) for part, values in zip(self.stacks, samples, strict=True)]

    def correlate(self, points: Points, folded: Folded) -> np.ndarray:
        """(return, channel, 1 + SHAPES) inner products with each unit response and its derivatives."""
        returns, sums = points.returns, np.zeros((len(points.owner), self.channels, 1 + SHAPES), complex)
        for part, envelope, values in zip(self.stacks, points.envelopes, folded, strict=True):
            sums[:, part.stack.channels, :6] += part.correlate(points, envelope, values)
        if len(sums) == len(returns):
            return sums
        pull = sums[..., 1:4] - 1j * self.spot.view.wavenumber * sums[..., :1] * [1, 0, 0]
        along, square = self.bearings(returns)
        for column, axis in (LENGTH, along), (HEADING, square * returns.shape[:, LENGTH, None]):
            sums[..., 1 + column] = np.matvec(pull, axis[points.owner] * points.place[:, None])
        starts = np.searchsorted(points.owner, np.arange(len(returns)))
        return np.add.reduceat(sums * points.weight[:, None, None], starts)

    def pulse_sums(self, points: Points, folded: Folded) -> list[np.ndarray]:
        """Each point's matched filter in each pulse: (point, channel, pass, node) for each stack."""
        sums = []
        for part, envelope, values in zip(self.stacks, points.envelopes, folded, strict=True):
            sums.append(np.zeros((len(points.owner), self.channels, *part.time.shape), np.complex64))
            sums[-1][:, part.stack.channels] = part.pulse_sums(points, envelope, values)
        return sums


@cache
def _line_rule(nodes: int) -> np.ndarray:
    """(2, nodes) places from −½ to ½, and weights that sum to one."""
    return np.array(roots_legendre(nodes)) / 2


def _padded(values: np.ndarray) -> np.ndarray:
    """(row, pulse) values with zeros up to a whole number of blocks."""
    return np.hstack([values, np.zeros((len(values), -values.shape[1] % LANES), values.dtype)])


def _in_blocks(values: np.ndarray) -> np.ndarray:
    """(row, pulse) values as (block, row, LANES)."""
    return _padded(values).reshape(len(values), -1, LANES).swapaxes(0, 1).copy()
