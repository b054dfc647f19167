"""An arc: a level reflector that bows toward the radar or away from it, such as the foot of a bulging door.

Only the part that is square to the line of sight returns, so its glint slides along it during the look. In
the image it is a streak with a quadratic phase. A point that accelerates during the look leaves the same
streak, so a mover is told as one arc too.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from sarsparse._trig import phasor
from sarsparse.geometry import Aperture, direction
from sarsparse.model.scatterers.kind import Limits, Match, Nodes, Parameter, Signature
from sarsparse.model.scatterers.line import Line, best_span, level_axes, square_to_sight

_LEAST_BOW = 1.5  # rad between the middle and the ends; a flatter arc is proposed as a line
_BOWS = 40.0  # rad; the prior of that phase is flat within ± this
_CHIRPS = np.linspace(-0.4, 0.4, 321)  # rad / cell² that are proposed; the greatest fills a look in 8 cells
_WINDOW = 12.0  # cells either side of a seed from which the chirp is judged


class Arc(Line):
    """θ is a line's, and how far its ends lie to one side of the tangent at its middle."""

    name = "arc"
    parameters = (
        *Line.parameters,
        Parameter("sag", "m", "of an arc's ends, toward 90° left of its heading", mirrored=True),
    )
    mistaken_for = 5

    def nodes(self, own: np.ndarray, view: Aperture) -> Nodes:
        line = super().nodes(own, view)
        along, square = (axis[line.owner] for axis in level_axes(own[:, 1], view))
        by_sag = (2 * np.linalg.norm(line.offset_slope[:, 0], axis=1, keepdims=True)) ** 2
        sag = own[line.owner, 2:] * by_sag
        slopes = np.concatenate([line.offset_slope, (by_sag * square)[:, None]], axis=1)
        slopes[:, 1] -= np.radians(sag) * along
        return Nodes(line.owner, line.offset + sag * square, line.weight, slopes)

    def limits(self, view: Aperture, reach: np.ndarray) -> list[Limits]:
        radian = 1 / view.wavenumber
        return [*super().limits(view, reach), Limits(-2 * _BOWS * radian, 2 * _BOWS * radian, 3 * radian)]

    def log_prior(self, own: np.ndarray, energy: np.ndarray, view: Aperture) -> np.ndarray:
        information = 2 * energy * 4 / 45  # on the phase of the bow; 4/45 is the variance of x² over ±1
        return super().log_prior(own, energy, view) + np.log(np.sqrt(2 * np.pi / information) / (2 * _BOWS))

    def propose(self, signature: Signature) -> Match | None:
        """The image's phase step over a cell rises evenly along an arc. With that undone, it is a line."""
        view, places, image = signature.view, signature.places, signature.image
        step = places[1] - places[0]
        lag = round(1 / step)
        near = np.flatnonzero(abs(places[:-lag]) <= _WINDOW)
        turns = (image[:, near + lag] * image[:, near].conj()).sum(axis=0)
        chirp = _CHIRPS[abs(_steps(len(near), step) @ turns).argmax()]
        if abs(chirp) * _WINDOW**2 < _LEAST_BOW:
            return None
        span = best_span(image * phasor(-chirp * places**2), places)
        bow = chirp * (span.cells / 2) ** 2
        if abs(bow) < _LEAST_BOW:
            return None

        cell = view.resolution[1]
        at_seed = view.frame @ direction(square_to_sight(signature, span.flash), 0)
        heading = square_to_sight(signature, span.flash - 2 * chirp * span.middle / np.pi) % 180
        along, square = (axis[0] for axis in level_axes(np.array([heading]), view))
        per_radian = 1 / (view.wavenumber * square[0])  # of sag
        offset = at_seed * span.middle * cell / at_seed[1] + square * chirp * span.middle**2 * per_radian
        own = span.cells * cell / abs(along[1]), heading, bow * per_radian
        return Match(offset, own, span.energy / span.present)

    def outline(self, own: np.ndarray, azimuth_deg: np.ndarray) -> np.ndarray:
        place = np.linspace(-1, 1, 9)[:, None]
        half = own[:, :1] / 2 * direction(own[:, 1], 0)
        sag = own[:, 2:] * direction(own[:, 1] + 90, 0)
        return place * half[:, None] + place**2 * sag[:, None]

    def describe(self, own: np.ndarray, metres: Callable[[float], str]) -> str:
        return f"{metres(own[0])} long and bowed by {metres(abs(own[2]))}"

    def between(self, span: np.ndarray, covariance: np.ndarray) -> None:
        """Two ends do not say how it bows."""


@cache
def _steps(count: int, step: float) -> np.ndarray:
    """(chirp, place) the phases that undo each chirp in the image's step over one cell."""
    return phasor(-2 * np.outer(_CHIRPS, step * np.arange(count)))
