"""Quick, rough images of a spotlight on any lattice, for finding peaks and for pictures.

Samples are spread onto a grid of wavenumbers that just covers them, and each axis is then transformed by
matrix products. Grid and lattice are both symmetric, so even and odd parts go separately, by real cosines and
sines. That is over twice as quick as FINUFFT, whose padded FFT would add a fifth or more to the time of a
look. The error is about 1% of the peak.
"""

from itertools import product

import numpy as np

from sarsparse._trig import phasor
from sarsparse.spotlight import _kernels
from sarsparse.spotlight.samples import Spotlight

_TAPS = 4
_OVERSAMPLING = 1.35
_SHARPNESS = 7.7  # β of the kernel exp(β (√(1 − z²) − 1)), for these taps and oversampling


def _window(taps: np.ndarray) -> np.ndarray:
    """The spreading kernel at distances in grid steps."""
    circle = np.sqrt(np.maximum(1 - (taps * np.float32(2 / _TAPS)) ** 2, 0))
    return np.exp(np.float32(_SHARPNESS) * (circle - 1))


def _plan(waves: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One axis, for (sample,) wavenumbers from zero up and the lattice's offsets from its middle.

    Returns:
        The (sample,) first node that each is spread to, its (_TAPS, sample) weights, and the (cosine or sine,
        node, place) transform from the first half of the grid to that of the lattice, less the kernel's blur.
    """
    step = 2 * np.pi / _OVERSAMPLING / max(np.ptp(offsets), 1e-9)
    place = (waves / step).astype(np.float32)
    first = place.astype(np.int32)
    taps = _window(np.arange(_TAPS, dtype=np.float32)[:, None] - (place - np.floor(place) + 1))

    rates = step * offsets[: (len(offsets) + 1) // 2]  # rad a node
    fine = np.linspace(-_TAPS / 2, _TAPS / 2, 32 * _TAPS + 1)
    blur = np.cos(np.outer(rates, fine)) @ _window(fine) * (fine[1] - fine[0])
    half = (first.max() + _TAPS + 1) // 2  # so that the grid holds every tap: nothing else checks that
    angles = np.outer(rates, np.arange(half) + 0.5 - half).T
    return first, taps, (np.array([np.cos(angles), np.sin(angles)]) / blur).astype(np.float32)


class Imager:
    """|Σ weight · sample · exp(−j k · q)|² at q = Σ_i axes[i] · directions[i].

    Args:
        directions: (3, 3) rows in the look's frame.
        axes: evenly spaced coordinates along each, m from the centre of the spotlight.
    """

    def __init__(self, spot: Spotlight, directions: np.ndarray, axes: list[np.ndarray]) -> None:
        self.spot, self.shape = spot, tuple(len(axis) for axis in axes)
        waves = np.hstack([directions @ stack.wavevectors.reshape(-1, 3).T for stack in spot.stacks])
        middle = np.array([(axis[0] + axis[-1]) / 2 for axis in axes])
        waves -= waves.min(axis=1, keepdims=True)
        weights = np.concatenate([stack.weights.ravel() for stack in spot.stacks]) * phasor(-middle @ waves)

        offsets = [axis - centre for axis, centre in zip(axes, middle, strict=True)]
        first, taps, self._transforms = zip(*map(_plan, waves, offsets), strict=True)
        halves = [transform.shape[1] for transform in self._transforms]
        self._grid = np.empty([2 * half for half in halves], np.complex64)
        self._parities = np.empty((8, 2, *halves), np.float32)
        corners = 2 * np.ravel_multi_index(list(first), self._grid.shape)
        ends = np.cumsum([0, *(stack.weights.size for stack in spot.stacks)])
        self._spreading = [
            (weights[own], corners[own], np.array(taps)[..., own].copy())
            for own in map(slice, ends, ends[1:])
        ]

    def transform(self, samples: list[np.ndarray], channel: int) -> np.ndarray:
        """A linear function of one channel of `samples`, which has an array for each stack, for `power`."""
        grid, parts = self._grid, self._parities
        grid.fill(0)
        for stack, values, spreading in zip(self.spot.stacks, samples, self._spreading, strict=True):
            weights, corners, taps = spreading
            for plane in values[stack.channels == channel]:
                _kernels.spread(plane.ravel() * weights, corners, taps, grid.view(np.float32))
        _kernels.split_parities(grid, parts)
        out = np.empty((8, 2, *(transform.shape[2] for transform in self._transforms)), np.float32)
        for part, target, transforms in zip(parts, out, product(*self._transforms), strict=True):
            for transform in transforms:  # each product also moves its axis to the back
                part = part.reshape(2, len(transform), -1).mT @ transform
            target[:] = part.reshape(target.shape)
        return out

    def power(self, transformed: np.ndarray) -> np.ndarray:
        """The float32 image on the lattice, from the result of `transform`."""
        power = np.empty(self.shape, np.float32)
        _kernels.joined_power(transformed, power)
        return power
