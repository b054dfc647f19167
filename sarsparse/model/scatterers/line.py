"""A line: a straight, level reflector such as the foot of a wall, which flashes when it is seen broadside.

Its echo is the mean of the spherical waves from along its length L. At an angle θ from broadside that is
sinc(k L sin θ / 2) times the echo of its middle, so its amplitude is that of its flash.
"""

from collections.abc import Callable
from functools import cache
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import roots_legendre

from sarsparse._trig import phasor
from sarsparse.geometry import Aperture, direction
from sarsparse.model.scatterers.kind import Kind, Limits, Match, Nodes, Parameter, Signature

SHORTEST = 2.5  # cells; the data cannot tell a shorter line from two points, and the prior rules it out
_VOLUME = 0.01  # prior share of lines, times the Laplace volume of length and heading at unit energy
_RULED_OUT = -48.0  # ln prior odds
_FLASHES = np.linspace(-1, 1, 61)  # the times at which a proposed line may flash
_SKIRT = 0.75  # cells past its ends over which a line's image falls to its first null


class Line(Kind):
    """θ is its length and its heading."""

    name = "line"
    parameters: ClassVar[tuple[Parameter, ...]] = (
        Parameter("length", "m", "of a line or an arc; 0 for other kinds", blank=0.0),
        Parameter("heading_deg", "degree", "of a line or an arc, from +x, 0 to 180", period=180.0),
    )
    mistaken_for = 3

    def nodes(self, own: np.ndarray, view: Aperture) -> Nodes:
        """A Gauss–Legendre rule, with two nodes to a cell and a few to spare."""
        counts = (2 * own[:, 0] / view.resolution[1] + 6).astype(int)
        owner = np.repeat(np.arange(len(own)), counts)
        place, weight = np.hstack([_rule(count) for count in counts.tolist()])
        along, square = level_axes(own[:, 1], view)
        by_length = place[:, None] * along[owner]
        by_heading = place[:, None] * (np.radians(own[:, :1]) * square)[owner]
        return Nodes(owner, by_length * own[owner, :1], weight, np.stack([by_length, by_heading], axis=1))

    def extent(self, own: np.ndarray) -> np.ndarray:
        return own[:, 0]

    def limits(self, view: Aperture, reach: np.ndarray) -> list[Limits]:
        return [Limits(1e-3, 2 * reach[1], 2 * view.resolution[1]), Limits(-np.inf, np.inf, 6.0)]

    def log_prior(self, own: np.ndarray, energy: np.ndarray, view: Aperture) -> np.ndarray:
        return np.log(_VOLUME / energy) + _RULED_OUT * (own[:, 0] < SHORTEST * view.resolution[1])

    def propose(self, signature: Signature) -> Match | None:
        view, times = signature.view, signature.times
        span = best_span(signature.image, signature.places)
        if span.cells < SHORTEST:
            return None
        # Part of the flash may lie outside the look, which the pulses show better than the image does.
        pattern = np.sinc(span.cells * (times - span.flash) / 2) * np.exp(1j * np.pi * span.middle * times)
        heading = square_to_sight(signature, span.flash)
        along, cell = view.frame @ direction(heading, 0), view.resolution[1]
        own = span.cells * cell / abs(along[1]), heading
        return Match(
            along * span.middle * cell / along[1], own, float(signature.energy(pattern) / span.present)
        )

    def outline(self, own: np.ndarray, azimuth_deg: np.ndarray) -> np.ndarray:
        half = own[:, :1] / 2 * direction(own[:, 1], 0)
        return np.stack([-half, half], axis=1)

    def describe(self, own: np.ndarray, metres: Callable[[float], str]) -> str:
        return f"{metres(own[0])} long"

    def between(self, span: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        length = np.hypot(*span[:2])
        heading = np.degrees(np.arctan2(span[1], span[0])) % 180
        axes = direction(heading + np.array([0, 90]), 0)
        along, across = np.sqrt(np.vecdot(axes @ covariance, axes))
        return np.array([length, heading]), np.array([along, np.degrees(across / length)])


@cache
def _rule(nodes: int) -> np.ndarray:
    """(2, nodes) places from −½ to ½, and weights that sum to one."""
    return np.array(roots_legendre(nodes)) / 2


@cache
def _ramps(count: int, step: float) -> np.ndarray:
    """(flash, place) the phases that undo each time of flash."""
    return phasor(np.pi * np.outer(_FLASHES, step * (np.arange(count) - count // 2)))


def level_axes(heading_deg: np.ndarray, view: Aperture) -> tuple[np.ndarray, np.ndarray]:
    """(heading, 3) level unit vectors along each heading and 90° to its left, in the look's frame."""
    east, north = view.frame.T[:2]
    heading = np.radians(heading_deg)[:, None]
    cos, sin = np.cos(heading), np.sin(heading)
    return cos * east + sin * north, cos * north - sin * east


def square_to_sight(signature: Signature, time: float) -> float:
    """The heading, in degrees, that is broadside to the antenna at that time."""
    view = signature.view
    aside = time * np.pi / (view.wavenumber * view.resolution[1]) - signature.bearing
    east, north, _ = np.array([1, aside, 0]) @ view.frame
    return float(np.degrees(np.arctan2(east, -north)))


class Span(NamedTuple):
    """A stretch of an image along v, with an even phase ramp."""

    middle: float  # cells
    cells: float  # its length
    flash: float  # the time t₀ that gives its ramp
    energy: float  # of that even part
    present: float  # all the energy along it


def best_span(image: np.ndarray, places: np.ndarray) -> Span:
    """The line that best explains the (channel, place) `image` round its middle.

    A line that flashes at time t₀ images as a box times exp(−jπ t₀ · place). So its matched filter is a
    running sum, and the search over both ends is cheap: each in turn moves to its best place.
    """
    step = places[1] - places[0]
    sums = np.pad((image[:, None] * _ramps(len(places), step)).cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
    index, flashes = np.arange(sums.shape[2]), np.arange(sums.shape[1])
    held = np.full(len(flashes), len(places) // 2)
    for side in (index > held[0], index <= held[0]) * 2:
        totals = sums[:, :, side] - sums[:, flashes, held][..., None]
        scores = (abs(totals) ** 2).sum(axis=0) / abs(index[side] - held[:, None])
        other, held = held, index[side][scores.argmax(axis=1)]
    flash = scores.max(axis=1).argmax()
    start, end, skirt = held[flash], other[flash], int(_SKIRT / step)
    present = step * (abs(image[:, max(start - skirt, 0) : end + skirt]) ** 2).sum()
    middle = (places[start] + places[end - 1]) / 2
    return Span(middle, step * (end - start), _FLASHES[flash], step * scores.max(), present)
