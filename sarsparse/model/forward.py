"""The forward model: what scatterers add to the samples of a look, as exact spherical waves, and its adjoint.

`scatterers.kind` gives the equation of one echo. A *unit echo* is that of amplitude 1, whose samples have a
squared sum of 1 in each channel. Its inner product with other samples is their *correlation* with it.
"""

from dataclasses import dataclass

import numpy as np

from sarsparse.geometry import Aperture, unit
from sarsparse.model import _waves
from sarsparse.model._waves import LANES
from sarsparse.model.scatterers.kind import Advance
from sarsparse.model.scatterers.table import FADING, OWN, SHAPES, Scatterers, fading_basis
from sarsparse.spotlight.samples import Spotlight

Samples = list[np.ndarray]  # one (channel, frequency, pass, node) complex64 array for each stack
Folded = list[np.ndarray]  # the same, weighted and laid out for the kernels, by pairs of channels

_BATCH = 128  # sources whose waves fit the processor's cache together
_SYMMETRY = 1e-6  # rad/m within which two frequencies mirror each other


@dataclass(frozen=True)
class Sources:
    """Scatterers spread into the point sources that their kinds ask for."""

    scatterers: Scatterers
    owner: np.ndarray  # (source,) ascending
    weight: np.ndarray  # (source,)
    table: np.ndarray  # (source, 4) true offset from the centre, m, and the turns that bring it to baseband
    offset_slope: np.ndarray | None  # (source, parameter, 3) by the kinds' own parameters, if there are any

    @classmethod
    def of(cls, scatterers: Scatterers, offsets: np.ndarray, view: Aperture) -> "Sources":
        """`offsets` (scatterer, 3) are the true positions about the centre, in the look's frame."""
        count = len(scatterers)
        table = np.column_stack([offsets, -view.wavenumber / (2 * np.pi) * scatterers.position[:, 0]])
        spread = [(rows, kind.nodes(own, view)) for kind, rows, own in scatterers.shaped()]
        if not spread:
            return cls(scatterers, np.arange(count), np.ones(count), table, None)
        counts = np.ones(count, int)
        for rows, nodes in spread:
            counts[rows] = np.bincount(nodes.owner)
        owner = np.repeat(np.arange(count), counts)
        table, weight, slope = table[owner], np.ones(len(owner)), np.zeros((len(owner), SHAPES - OWN, 3))
        for rows, nodes in spread:
            own = scatterers.kind[owner] == scatterers.kind[rows[0]]
            table[own, :3] += nodes.offset
            weight[own] = nodes.weight
            slope[own, : nodes.offset_slope.shape[1]] = nodes.offset_slope
        return cls(scatterers, owner, weight, table, slope)


class Pulses:
    """Pulses of some passes, laid out for the kernels.

    Args:
        wavenumber: (frequency, pass) rad/m.
        antenna: (pass, node, 3) m from the centre, in the look's frame.
        weights: (frequency, pass, node) float32, by which each sample is multiplied.
        channels: (channel,) the columns of the scatterers' amplitudes that these pulses carry.
    """

    def __init__(
        self,
        view: Aperture,
        wavenumber: np.ndarray,
        antenna: np.ndarray,
        weights: np.ndarray,
        channels: np.ndarray,
    ) -> None:
        self.view, self.channels, self._shape = view, channels, weights.shape
        frequencies, _, nodes = weights.shape
        self.time = view.place_in_look(unit(antenna))  # (pass, node)
        self._pairs = [slice(first, first + 2) for first in range(0, len(channels), 2)]
        self._weights = weights.reshape(frequencies, -1)

        middle = (wavenumber[0] + wavenumber[-1]) / 2
        offsets, index = wavenumber - middle, np.arange(frequencies)
        row = np.minimum(index, index[::-1]) if abs(offsets + offsets[::-1]).max() < _SYMMETRY else index
        self._mirror = np.array([row, np.where(row == index, 1, -1)])
        rates = np.repeat(offsets[: row.max() + 1], nodes, axis=1) / (2 * np.pi)
        self._middle, antenna = np.repeat(middle, nodes), antenna.reshape(-1, 3)
        track = np.vstack([antenna.T, np.linalg.norm(antenna, axis=1), self._middle / (2 * np.pi)])
        self._geometry = _in_blocks(track), _in_blocks(rates.astype(np.float32))

        # What each pulse's sum is weighted by, to give the correlation and its derivatives.
        self._sights, fading = unit(antenna), fading_basis(self.time.ravel())
        waves = self._middle[:, None] * self._sights - [view.wavenumber, 0, 0]
        self._fading = _padded(fading).astype(np.float32)
        moments = np.vstack([np.ones(len(antenna)), waves.T, fading, 2 * np.pi * self._sights.T])
        self._moments = _padded(moments).T.astype(np.float32)

    def _advances(self, scatterers: Scatterers) -> list[tuple[np.ndarray, Advance]]:
        """The rows and the advance of each kind that has one."""
        every = (
            (rows, kind.advance(own, self._sights, self.view)) for kind, rows, own in scatterers.shaped()
        )
        return [(rows, advance) for rows, advance in every if advance]

    def _modulation(self, scatterers: Scatterers) -> np.ndarray:
        """(scatterer, 2, pulse) the fading of each, and its advance in metres."""
        modulation = np.zeros((len(scatterers), 2, len(self._moments)), np.float32)
        modulation[:, 0] = np.exp(scatterers.shape[:, FADING].astype(np.float32) @ self._fading)
        for rows, advance in self._advances(scatterers):
            modulation[rows, 1, : self.time.size] = advance.distance
        return modulation

    def _empty_folded(self) -> np.ndarray:
        return np.zeros((len(self._pairs), *self._geometry[1].shape[:2], 8 * LANES), np.float32)

    def _planes(self, samples: np.ndarray) -> np.ndarray:
        return samples.view(np.float32).reshape(len(samples), len(self._weights), -1)

    def echo(self, sources: Sources) -> np.ndarray:
        """(channel, frequency, pass, node) samples."""
        amplitude = np.zeros((len(sources.owner), 2 * len(self._pairs)), np.complex64)
        own = sources.scatterers.amplitude[sources.owner[:, None], self.channels]
        amplitude[:, : own.shape[1]] = own * sources.weight[:, None]
        modulation = self._modulation(sources.scatterers)
        echo = np.empty((len(self.channels), *self._shape), np.complex64)
        for pair, folded in zip(self._pairs, self._empty_folded(), strict=True):
            parts = np.ascontiguousarray(amplitude[:, pair]).view(np.float32)
            for batch in (slice(start, start + _BATCH) for start in range(0, len(parts), _BATCH)):
                some = sources.table[batch], sources.owner[batch], modulation, parts[batch]
                _waves.synthesize(*self._geometry, *some, folded)
            _waves.unfold(folded, self._mirror, self._weights, self._planes(echo)[pair])
        return echo

    def fold(self, samples: np.ndarray) -> np.ndarray:
        """(pair, block, row, 8 · LANES); see `_waves.fold`."""
        folded, planes = self._empty_folded(), self._planes(np.ascontiguousarray(samples))
        for pair, out in zip(self._pairs, folded, strict=True):
            _waves.fold(planes[pair], self._mirror, self._weights, out)
        return folded

    def _compressed(self, sources: Sources, folded: np.ndarray) -> np.ndarray:
        """(pair, source, 8, pulse); see `_waves.compress`."""
        modulation = self._modulation(sources.scatterers)
        sums = np.empty((len(folded), len(sources.owner), 8, len(self._moments)), np.float32)
        for pair, out in zip(folded, sums, strict=True):
            _waves.compress(*self._geometry, sources.table, sources.owner, modulation, pair, out)
        return sums

    def _by_channel(self, parts: np.ndarray) -> np.ndarray:
        """(source, channel, column) complex values from (pair, source, 4, column) parts."""
        values = (parts[:, :, ::2] + 1j * parts[:, :, 1::2]).swapaxes(0, 1)
        return values.reshape(len(values), 2 * len(parts), parts.shape[-1])[:, : len(self.channels)]

    def pulse_sums(self, sources: Sources, folded: np.ndarray) -> np.ndarray:
        """(source, channel, pass, node) each pulse's part of the correlation."""
        sums = self._by_channel(self._compressed(sources, folded)[:, :, :4, : self.time.size])
        return sums.reshape(*sums.shape[:2], *self.time.shape)

    def correlate(self, sources: Sources, folded: np.ndarray) -> np.ndarray:
        """(source, channel, 1 + SHAPES) the correlation, and its derivatives with the nodes held in place."""
        pulses = self._compressed(sources, folded)
        moments = (pulses.reshape(-1, len(self._moments)) @ self._moments).reshape(*pulses.shape[:3], 9)
        sums = np.zeros((len(sources.owner), len(self.channels), 1 + SHAPES), np.complex64)
        sums[..., : 1 + OWN] = self._by_channel(moments[:, :, :4, :6])
        sums[..., 1:4] = self._by_channel(moments[:, :, 4:, 6:]) - 1j * sums[..., 1:4]
        for rows, advance in self._advances(sources.scatterers):
            own = np.isin(sources.owner, rows)
            plain, by_delay = map(self._by_channel, np.split(pulses[:, own, :, : self.time.size], 2, axis=2))
            by_advance = 2 * np.pi * by_delay - 1j * self._middle * plain
            slope = advance.slope[np.searchsorted(rows, sources.owner[own])]
            sums[own, :, 1 + OWN : 1 + OWN + slope.shape[1]] = by_advance @ slope.mT
        return sums


class ForwardModel:
    """The samples of `spot` as a function of any scatterers."""

    def __init__(self, spot: Spotlight) -> None:
        self.spot = spot
        self.channels = len(spot.polarizations)
        self.pulses = [Pulses(spot.view, s.wavenumber, s.antenna, s.weights, s.channels) for s in spot.stacks]

    def spread(self, scatterers: Scatterers) -> Sources:
        """`scatterers` as the other methods take them."""
        return Sources.of(scatterers, self.spot.true_offsets(scatterers.position), self.spot.view)

    def echo(self, sources: Sources) -> Samples:
        """The samples that the scatterers give."""
        return [part.echo(sources) for part in self.pulses]

    def fold(self, samples: Samples) -> Folded:
        """`samples` as `correlate` and `pulse_sums` take them."""
        return [part.fold(values) for part, values in zip(self.pulses, samples, strict=True)]

    def correlate(self, sources: Sources, folded: Folded) -> np.ndarray:
        """(scatterer, channel, 1 + SHAPES) inner products with each unit echo and with its derivatives."""
        sums = np.zeros((len(sources.owner), self.channels, 1 + SHAPES), complex)
        for part, values in zip(self.pulses, folded, strict=True):
            sums[:, part.channels] += part.correlate(sources, values)
        if sources.offset_slope is None:
            return sums
        # Unlike the scatterer's own position, a node's offset turns the phase at baseband.
        by_offset = sums[..., 1:4] - 1j * self.spot.view.wavenumber * sums[..., :1] * [1, 0, 0]
        sums[..., 1 + OWN :] += by_offset @ sources.offset_slope.mT
        starts = np.searchsorted(sources.owner, np.arange(len(sources.scatterers)))
        return np.add.reduceat(sums * sources.weight[:, None, None], starts)

    def pulse_sums(self, sources: Sources, folded: Folded) -> list[np.ndarray]:
        """Each pulse's part of the correlation: (source, channel, pass, node) for each stack."""
        sums = []
        for part, values in zip(self.pulses, folded, strict=True):
            sums.append(np.zeros((len(sources.owner), self.channels, *part.time.shape), np.complex64))
            sums[-1][:, part.channels] = part.pulse_sums(sources, values)
        return sums


def _padded(values: np.ndarray) -> np.ndarray:
    """(row, pulse) values with zeros up to a whole number of blocks."""
    return np.hstack([values, np.zeros((len(values), -values.shape[1] % LANES), values.dtype)])


def _in_blocks(values: np.ndarray) -> np.ndarray:
    """(row, pulse) values as (block, row, LANES)."""
    return _padded(values).reshape(len(values), -1, LANES).swapaxes(0, 1).copy()
