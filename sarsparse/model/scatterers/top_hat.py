"""A top hat: an upright cylinder on a plate, which returns from the nearest point of its rim.

That point slides round the rim as the antenna passes. The scatterer's position is where it lies in the middle
of the look. With s the unit vector to the antenna, and m the level one toward the middle of the look, a rim
of radius R is nearer than that position by R · (|level part of s| − s · m).
"""

from collections.abc import Callable

import numpy as np

from sarsparse.geometry import Aperture, direction
from sarsparse.model.scatterers.kind import Advance, Kind, Limits, Match, Parameter, Signature

_SHARE = 0.01  # prior odds of a top hat against a point
_LARGEST = 10.0  # m; the prior of the radius is flat up to this
_RADII = np.linspace(0, _LARGEST, 41)[1:]  # that are proposed


class TopHat(Kind):
    """θ is the radius of its rim."""

    name = "top_hat"
    parameters = (Parameter("rim_radius", "m", "of a top hat, whose axis lies this far behind its position"),)

    def advance(self, own: np.ndarray, sights: np.ndarray, view: Aperture) -> Advance:
        level = (sights @ view.frame)[:, :2]
        per_metre = np.linalg.norm(level, axis=1) - level @ direction(view.azimuth, 0)[:2]
        return Advance(own * per_metre, np.broadcast_to(per_metre, (*own.shape, len(sights))))

    def limits(self, view: Aperture, reach: np.ndarray) -> list[Limits]:
        return [Limits(0, _LARGEST, 1 / _phase_at_edge(view))]

    def log_prior(self, own: np.ndarray, energy: np.ndarray, view: Aperture) -> np.ndarray:
        information = 2 * energy * _phase_at_edge(view) ** 2 * 4 / 45  # 4/45 is the variance of t²
        return np.log(_SHARE * np.minimum(np.sqrt(2 * np.pi / information) / _LARGEST, 1))

    def propose(self, signature: Signature) -> Match:
        patterns = np.exp(1j * _phase_at_edge(signature.view) * np.outer(_RADII, signature.times**2))
        energy = signature.energy(patterns)
        step = signature.places[1] - signature.places[0]
        present = step * (abs(signature.image[:, abs(signature.places) < 2]) ** 2).sum()
        return Match(np.zeros(3), (_RADII[energy.argmax()],), energy.max() / present)

    def outline(self, own: np.ndarray, azimuth_deg: np.ndarray) -> np.ndarray:
        rim = direction(azimuth_deg[:, None] + np.linspace(0, 360, 37), 0)
        return own[:, :, None] * (rim - rim[:, :1])

    def describe(self, own: np.ndarray, metres: Callable[[float], str]) -> str:
        return f"{metres(own[0])} in radius"


def _phase_at_edge(view: Aperture) -> float:
    """The advance at the look's edge, t = ±1, in radians of phase for each metre of radius."""
    aside = np.pi / (view.wavenumber * view.resolution[1])
    return view.wavenumber * aside**2 / (2 * np.hypot(*view.frame[0, :2]))
