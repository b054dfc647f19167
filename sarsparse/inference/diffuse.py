"""The diffuse field: scattering that cannot be resolved into scatterers, such as rough ground or a cavity.

It is a Gaussian field whose power varies slowly in u and v, at each depth. Its *level* is its variance plus
the noise's, over the noise's alone. Every score is divided by the level where it is taken, so a scatterer
must beat "part of the field" and not only "nothing".

Speckle can be told as enough points, which then leave little residual to show the field, and the evidence
hardly prefers one account to the other. So there are two levels. The search uses that of the residual, and
lists those points. Their errors use the level that also counts them as part of the field.
"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import poch

from sarsparse.inference import tuning
from sarsparse.inference.detect import OVERSAMPLING, Lattice
from sarsparse.model.likelihood import Fit
from sarsparse.model.prior import Estimates
from sarsparse.model.region import Region
from sarsparse.model.scatterers.table import Scatterers

_PROBES = 16  # along u and along v, for the correlation between channels


def residual_level(energy: np.ndarray, norms: list[np.ndarray], channels: int) -> np.ndarray:
    """(u, v, depth) the level, from the residual's `energy` on the lattice and the `norms` of its echoes.

    It is judged by the mean magnitude, which a few scatterers that are still to be fitted hardly raise.
    """
    magnitude = np.sqrt(energy) / np.float32(poch(channels, 0.5))
    return (_smoother(norms[1]) @ np.tensordot(_smoother(norms[0]), magnitude, 1)) ** 2


def speckle_level(fitted: Estimates, region: Region, positions: np.ndarray) -> np.ndarray:
    """(position,) the factor by which the level rises if the scatterers that hardly stand out count too.

    Each adds its energy to the local mean, as it would have if it had been left in the residual. Points that
    are well clear of the noise add nothing.
    """
    channels = fitted.amplitude.shape[1]
    own = np.minimum((abs(fitted.amplitude) ** 2).sum(axis=1), tuning.SPECKLE)
    energy = own * (tuning.SPECKLE / np.maximum(fitted.energy, tuning.SPECKLE)) ** 4
    places, sources = (
        region.in_cells(region.levelled(some)) for some in (positions, fitted.scatterers.position)
    )
    squares = cdist(places[:, :2], sources[:, :2], "sqeuclidean") / tuning.PATCH**2
    window = np.exp(-squares / 2) / (2 * np.pi * tuning.PATCH**2)
    layer = np.sinc(cdist(places[:, 2:], sources[:, 2:])) ** 2 if region.plane is None else 1
    return 1 + (window * layer) @ energy / channels


def _smoother(lit: np.ndarray) -> np.ndarray:
    """(place, place) a Gaussian mean along an axis whose places are this much `lit`."""
    steps = np.arange(len(lit))
    distance = abs(steps[:, None] - steps) / (tuning.PATCH * OVERSAMPLING)
    weights = np.exp(-0.5 * np.minimum(distance, 8) ** 2) * lit
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def channel_gain(fit: Fit, lattice: Lattice, depth: int) -> float:
    """The greatest eigenvalue of the residual's correlation between channels, in one layer of the lattice.

    Speckle that the channels share adds up as a scatterer's echo does. Its energy has the tail of
    independent speckle that is this much brighter.
    """
    u, v = (np.quantile(axis, np.linspace(0.15, 0.85, _PROBES)) for axis in lattice.axes[:2])
    places = np.stack(np.broadcast_arrays(u[:, None], v, lattice.axes[2][depth]), axis=-1).reshape(-1, 3)
    region = fit.problem.region
    probes = Scatterers.at(region.confine(places @ region.shear), len(fit.problem.precision))
    values = fit.correlate(probes)[..., 0] * np.sqrt(fit.problem.precision)
    energy = (abs(values) ** 2).sum(axis=1)
    values = values[energy <= tuning.DETECTABLE * np.median(energy)]
    values /= np.linalg.norm(values, axis=0) + 1e-30
    by_chance = 2 * np.sqrt((values.shape[1] - 1) / len(values))
    return max(float(np.linalg.eigvalsh(values.conj().T @ values)[-1] - by_chance), 1.0)
