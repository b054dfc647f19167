"""A line: a straight, level reflector such as the foot of a wall, which flashes when it is seen broadside.

Its echo is the mean of the spherical waves from along its length L. At an angle θ from broadside that is
sinc(k L sin θ / 2) times the echo of its middle, so its amplitude is that of its flash.
"""

from collections.abc import Callable
from functools import cache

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
    parameters = (
        Parameter("length", "m", "of a line; 0 for a point", blank=0.0),
        Parameter("heading_deg", "degree", "of a line, from +x, 0 to 180; NaN for a point", period=180.0),
    )
    mistaken_for = 3

    def nodes(self, own: np.ndarray, view: Aperture) -> Nodes:
        """A Gauss–Legendre rule, with two nodes to a cell and a few to spare."""
        counts = (2 * own[:, 0] / view.resolution[1] + 6).astype(int)
        owner = np.repeat(np.arange(len(own)), counts)
        place, weight = np.hstack([_rule(count) for count in counts.tolist()])
        heading = np.radians(own[:, 1:])
        east, north = view.frame.T[:2]
        along = np.cos(heading) * east + np.sin(heading) * north
        square = np.cos(heading) * north - np.sin(heading) * east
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
        """In the image along v, a line that flashes at time t₀ is a box times exp(−jπ t₀ · place).

        So its matched filter is a running sum of that image, and the search over both ends is cheap.
        """
        view, places, times = signature.view, signature.places, signature.times
        step = places[1] - places[0]
        start, end, flash = _best_span(signature.image[:, None] * _ramps(len(places), step))
        cells, middle = step * (end - start), (places[start] + places[end - 1]) / 2
        if cells < SHORTEST:
            return None
        pattern = np.sinc(cells * (times - flash) / 2) * np.exp(1j * np.pi * middle * times)
        skirt = int(_SKIRT / step)
        present = step * (abs(signature.image[:, max(start - skirt, 0) : end + skirt]) ** 2).sum()

        # The line is square to the line of sight at the time of its flash.
        cell = view.resolution[1]
        aside = flash * np.pi / (view.wavenumber * cell) - signature.bearing
        east, north, _ = np.array([1, aside, 0]) @ view.frame
        heading = np.degrees(np.arctan2(east, -north))
        along = view.frame @ direction(heading, 0)
        own = cells * cell / abs(along[1]), heading
        return Match(along * middle * cell / along[1], own, float(signature.energy(pattern) / present))

    def outline(self, own: np.ndarray, azimuth_deg: np.ndarray) -> np.ndarray:
        half = own[:, :1] / 2 * direction(own[:, 1], 0)
        return np.stack([-half, half], axis=1)

    def describe(self, own: np.ndarray, metres: Callable[[float], str]) -> str:
        return f"{metres(own[0])} long"

    def between(self, span: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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


def _best_span(boxes: np.ndarray) -> tuple[int, int, float]:
    """Start, end and time that maximise |Σ boxes[channel, flash, start:end]|² / length, round the middle.

    Each end in turn is moved to its best place while the other is held.
    """
    sums = np.pad(boxes.cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
    index, flashes = np.arange(sums.shape[2]), np.arange(sums.shape[1])
    middle = boxes.shape[2] // 2
    held = np.full(len(flashes), middle)
    for side in (index > middle, index <= middle) * 2:
        totals = sums[:, :, side] - sums[:, flashes, held][..., None]
        scores = (abs(totals) ** 2).sum(axis=0) / abs(index[side] - held[:, None])
        other, held = held, index[side][scores.argmax(axis=1)]
    flash = scores.max(axis=1).argmax()
    return held[flash], other[flash], _FLASHES[flash]
