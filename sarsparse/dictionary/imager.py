"""Quick, rough images of a spotlight on any lattice, for finding peaks and for pictures.

Samples are spread onto a grid of wavenumbers that just covers them, and each axis is then transformed by
one matrix product. Lattices oversample the resolution and passes fill little of the third axis, so this
does about a third of the work of a padded FFT. The error is about 1% of the peak.
"""

import numpy as np

from sarsparse._trig import phasor
from sarsparse.dictionary import _kernels
from sarsparse.dictionary.spotlight import Spotlight

_TAPS = 4
_OVERSAMPLING = 1.35
_SHARPNESS = 7.7  # β of the kernel exp(β (√(1 − z²) − 1)), for these taps and oversampling


def _window(taps: np.ndarray) -> np.ndarray:
    """The spreading kernel at distances in grid steps."""
    return np.exp(
        np.float32(_SHARPNESS) * (np.sqrt(np.maximum(1 - (taps * np.float32(2 / _TAPS)) ** 2, 0)) - 1)
    )


class Imager:
    """Σ weight · sample · exp(−j k · q), up to a phase, at q = Σ_i axes[i] · directions[i].

    Args:
        directions: (3, 3) rows in the look's frame.
        axes: coordinates along each, m from the centre of the spotlight.
    """

    def __init__(self, spot: Spotlight, directions: np.ndarray, axes: list[np.ndarray]) -> None:
        self.spot, self.shape = spot, tuple(len(axis) for axis in axes)
        waves = np.hstack([directions @ stack.wavevectors.reshape(-1, 3).T for stack in spot.stacks])
        middle = np.array([(axis[0] + axis[-1]) / 2 for axis in axes])
        waves -= waves.min(axis=1, keepdims=True)
        weights = np.concatenate([stack.weights.ravel() for stack in spot.stacks]) * phasor(-middle @ waves)

        first, taps, self._transforms = [], [], []
        fine = np.linspace(-_TAPS / 2, _TAPS / 2, 32 * _TAPS + 1)
        for wave, axis, centre in zip(waves, axes, middle, strict=True):
            step = 2 * np.pi / _OVERSAMPLING / max(np.ptp(axis), 1e-9)
            place = (wave / step).astype(np.float32)
            first.append(place.astype(np.int32))
            taps.append(_window(np.arange(_TAPS, dtype=np.float32)[:, None] - (place - np.floor(place) + 1)))
            turns = step * (axis - centre)
            response = np.cos(np.outer(turns, fine)) @ _window(fine) * (fine[1] - fine[0])
            nodes = np.arange(first[-1].max() + _TAPS) - 1
            self._transforms.append(phasor(-np.outer(turns, nodes)) / response[:, None].astype(np.float32))
        ends = np.cumsum([0, *(stack.weights.size for stack in spot.stacks)])
        self._parts = [
            (weights[own], np.array(first)[:, own].copy(), np.array(taps)[..., own].copy())
            for own in map(slice, ends, ends[1:])
        ]

    def image(self, samples: list[np.ndarray], channel: int) -> np.ndarray:
        """Complex64 image of one channel of `samples`, which has an array for each stack."""
        first, second, third = self._transforms
        grid = np.zeros([transform.shape[1] for transform in self._transforms], np.complex64)
        for stack, values, (weights, corners, taps) in zip(
            self.spot.stacks, samples, self._parts, strict=True
        ):
            for plane in values[stack.channels == channel]:
                _kernels.spread(plane.ravel() * weights, corners, taps, grid.view(np.float32))
        grid = second @ (first @ grid.reshape(len(grid), -1)).reshape(len(first), *grid.shape[1:])
        return (grid.reshape(-1, grid.shape[2]) @ third.T).reshape(self.shape)
