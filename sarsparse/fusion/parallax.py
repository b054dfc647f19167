"""What neighbouring looks say of their common height, by where they put the same scatterers.

A look that is too high is also too far from the radar. Each look is off in its own direction, so the looks
agree on the ground plan only at the right height. A return that slides round a curved surface of radius ρ
mimics a look that is ρ / tan(elevation) too low, so the typical radius is one more unknown.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sarsparse.fusion.common_height import normalised
from sarsparse.fusion.radar_prior import log_mixture

_BESIDE = 0.25  # height cells by which one scatterer's two places may differ, across the parallax
_LEAST_ERROR = 0.03  # height cells, of a place
_MATCH = 20.0  # how much likelier two places that agree are for one scatterer than by chance
_SLIDES = np.array([0, 0.2, 0.6, 1.5])  # height cells of false rise, as mean and rms; each as likely
_BIAS = 0.15  # height cells: scale of the error that no number of scatterers removes


@dataclass(frozen=True)
class View:
    """The likely points of one look."""

    position: np.ndarray  # (point, 3) m
    sigma: np.ndarray  # (point,) standard error across range, m
    upward: np.ndarray  # (3,) the step of them all for a rise of one metre


def log_parallax(views: Sequence[View], rises: np.ndarray, cell: float) -> np.ndarray:
    """(rise,) ln likelihood that all `views` of one target, in order, belong higher by each of `rises`.

    `rises` are evenly spaced about zero, and `cell` is the height resolution. Both are in metres.
    """
    by_slide = np.zeros((len(_SLIDES), len(rises)))
    slides = cell * _SLIDES[:, None, None]
    for first, second in pairwise(views):
        parallax = second.upward - first.upward
        apart = first.position[:, None] - second.position
        rise = apart @ parallax / (parallax @ parallax)  # that brings each pair closest
        ones, others = np.nonzero(np.linalg.norm(apart - rise[..., None] * parallax, axis=2) < _BESIDE * cell)
        own = (first.sigma[ones] ** 2 + second.sigma[others] ** 2 + (_LEAST_ERROR * cell) ** 2)[:, None]
        variance = own / (parallax @ parallax) + slides**2
        misses = (rise[ones, others, None] - slides - rises) ** 2 / variance
        peak = _MATCH * np.sqrt(1 - slides**2 / variance)
        by_slide += np.log1p(peak * np.exp(-0.5 * np.minimum(misses, 100))).sum(axis=1)
    sharp = normalised(log_mixture(by_slide, np.ones(len(_SLIDES))))
    blur = (2 + (rises / (_BIAS * cell)) ** 2) ** -1.5  # Student's t with 2 degrees of freedom
    return np.log(np.convolve(sharp, blur, "same") / np.convolve(np.ones(len(rises)), blur, "same"))
