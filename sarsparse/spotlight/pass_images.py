"""Complex images of a level plane, one for each pass and channel, for comparing passes with each other.

The images are flattened: a scatterer on the plane has one phase in all of them, and one that stands h above
it has the phase k · leverage · h, where `leverage` differs from pass to pass. Heights run along the look's
`level_axis`, which is z unless the look is upright or overhead.
"""

from dataclasses import dataclass
from functools import cached_property

import finufft
import numpy as np

from sarsparse._trig import phasor
from sarsparse.spotlight.samples import Spotlight

PIXELS_A_CELL = 1.5
_TAPER = 0.5  # of the window 1 + taper · cos: sidelobes of −24 dB, for a third of the independent cells
_DYNAMIC_RANGE = 1e7  # of the images, below the energy of all the samples
_MARGIN_CELLS = 3  # round the box; further out, the samples mix in the scene beyond their reach


def leverage(spot: Spotlight) -> np.ndarray:
    """(pass,) metres by which each pass's range shortens as a scatterer rises a metre along the normal."""
    rises = np.zeros(len(spot.pass_ids))
    for stack in spot.stacks:
        rises[spot.rows_of(stack)] = stack.rises
    return rises / spot.view.up[2]


def _window(places: np.ndarray) -> np.ndarray:
    return 1 + _TAPER * np.cos(np.pi * np.clip(places, -1, 1))


@dataclass(frozen=True)
class PassImages:
    """Images in which white noise has the same power in every pass."""

    spot: Spotlight
    height: float  # of the plane, m
    values: np.ndarray  # (channel, pass, u, v) complex64; zero where a channel lacks a pass
    response: np.ndarray  # (channel, pass) peak of a scatterer of amplitude 1
    floor: np.ndarray  # (channel, pass) power below which an image holds only sidelobes and rounding

    @classmethod
    def of(cls, spot: Spotlight, height: float, residual: list[np.ndarray] | None = None) -> "PassImages":
        """The plane at `height`, over the ranges and cross-ranges of the box and a little more.

        With `residual`, which has an array for each stack, that is imaged in place of the samples.
        """
        view = spot.view
        up, cell = view.up, view.resolution[:2]
        steps = np.array([[1, 0, -up[0] / up[2]], [0, 1, -up[1] / up[2]]]) * cell[:, None] / PIXELS_A_CELL
        origin = np.array([0, 0, (height - spot.center[view.level_axis]) / up[2]])
        half = np.minimum(spot.inner + _MARGIN_CELLS * cell, spot.reach)
        shape = tuple(2 * np.ceil(half / cell * PIXELS_A_CELL).astype(int))
        carrier = view.wavenumber * steps[:, 0]  # rad a pixel, the same for all passes

        values = np.zeros((len(spot.polarizations), len(spot.pass_ids), *shape), np.complex64)
        response, energy = np.zeros((2, *values.shape[:2]))
        for index, stack in enumerate(spot.stacks):
            weights = stack.weights * _window(view.place_in_band(stack.wavenumber))[..., None]
            weights *= _window(view.place_in_look(stack.sights))
            weights /= np.sqrt((weights**2).sum(axis=(0, 2), keepdims=True))
            focus = phasor(-stack.wavenumber[..., None] * (stack.sights @ origin)) * weights.astype("f4")
            sources = (stack.samples if residual is None else residual[index]) * focus
            passes = spot.rows_of(stack)
            plan = finufft.Plan(1, shape, len(sources), 1e-3, -1, "complex64", nthreads=1, upsampfac=2)
            for own, place in enumerate(passes):
                turns = np.multiply.outer(stack.wavenumber[:, own], stack.sights[own] @ steps.T) - carrier
                plan.setpts(*np.ascontiguousarray(turns.reshape(-1, 2).T, np.float32))
                by_channel = np.ascontiguousarray(sources[:, :, own]).reshape(len(sources), -1)
                values[stack.channels, place] = plan.execute(by_channel)
            rows = np.ix_(stack.channels, passes)
            response[rows] = (weights * stack.weights).sum(axis=(0, 2))
            energy[rows] = np.vecdot(stack.samples, stack.samples).real.sum(axis=1)
        return cls(spot, height, values, response, energy / _DYNAMIC_RANGE)

    @cached_property
    def power(self) -> np.ndarray:
        """(channel, pass, u, v)."""
        return self.values.real**2 + self.values.imag**2

    @cached_property
    def brightness(self) -> np.ndarray:
        """(u, v) power of all passes and channels together, over that of a typical pixel."""
        by_channel = self.power.sum(axis=1)
        typical = np.median(by_channel, axis=(1, 2), keepdims=True)
        return (by_channel / np.maximum(typical, np.finfo(np.float32).tiny)).mean(axis=0)

    @property
    def independence(self) -> float:
        """How much of an independent sample of speckle a pixel is worth."""
        power = _window(np.linspace(-1, 1, 65)) ** 2
        return float((power.mean() ** 2 / (power**2).mean() / PIXELS_A_CELL) ** 2)

    @cached_property
    def overlap(self) -> np.ndarray:
        """(pass, pass) coherence of level, rough ground: the share of ground wavenumbers that both sample."""
        view = self.spot.view
        slide = view.wavenumber * leverage(self.spot) * view.up[0] * view.resolution[0] / np.pi
        places = np.linspace(-1, 1, 65)
        window = _window(places)
        shared = np.correlate(window, window, "full")[len(places) - 1 :] / (window @ window)
        return np.interp(abs(slide[:, None] - slide), places + 1, shared, right=0)
