"""Which rows of a look are only bright spots of the ground's clutter.

Real ground is spiky, so its brightest speckle passes for scatterers. They are real, but no part of a target.
The components are taken as a mixture of two Poisson processes, fitted by expectation–maximisation:

    ground   anywhere on a plane that may tilt, with the tail of K-distributed clutter, exp(−√(2 · SNR))
    other    near each other or anywhere at all, with any strength on a scale of decibels
"""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

GROUND = "ground"

_SLOPE = 0.05  # rms of the ground's slope, before the data is seen
_ROUGHNESS = 0.15  # rms height of the ground about its plane, in height cells
_CLUSTER = 3.0  # cells: the width of the kernel that a scatterer of a target lends to its neighbours
_STRENGTHS = np.log(1e4)  # the range of ln SNR over which a target's scatterers are spread
_FAINTEST = 6.0  # SNR, over the local clutter and noise, at which components begin to be found
_ITERATIONS = 6


def roles(look: dict[str, Any], cell: np.ndarray) -> np.ndarray:
    """(row,) the `role` of each: "ground" or empty. A look whose clutter was not seen has no ground.

    Args:
        look: its result variables.
        cell: (3,) resolution in range, cross-range and height, m.
    """
    rows, position, weight = look["source"], look["component_position"], look["component_inclusion"]
    if not (len(rows) and np.isfinite(look["ground_z"])):
        return np.full(len(rows), "", "U6")
    snr = np.mean(abs(look["component_amplitude"] / look["component_amplitude_sigma"]) ** 2, axis=1)
    root = np.sqrt(2 * np.maximum(snr, _FAINTEST))
    spiky = root / 2 * np.exp(np.sqrt(2 * _FAINTEST) - root)  # density in ln SNR
    variance = look["component_covariance"][:, 2, 2] + (_ROUGHNESS * cell[2]) ** 2
    sides = np.ptp(position, axis=0) + 2 * _CLUSTER * cell
    widths = _CLUSTER * cell
    kernels = np.exp(-cdist(position / widths, position / widths, "sqeuclidean") / 2)
    kernels *= (look["component_group"][:, None] != look["component_group"]) / np.prod(
        np.sqrt(2 * np.pi) * widths
    )

    design = np.column_stack([np.ones(len(position)), position[:, :2] - position[:, :2].mean(axis=0)])
    rise = position[:, 2] - look["ground_z"]
    prior = np.diag(np.array([cell[2] / 2, _SLOPE, _SLOPE]) ** -2)
    plane, covariance = np.zeros(3), np.linalg.inv(prior)
    ground = spiky / (spiky + 1 / _STRENGTHS)
    for _ in range(_ITERATIONS):
        spread = variance + np.vecdot(design @ covariance, design)
        on_plane = np.exp(-((rise - design @ plane) ** 2) / (2 * spread)) / np.sqrt(2 * np.pi * spread)
        as_ground = (weight @ ground + 1) / np.prod(sides[:2]) * on_plane * spiky
        as_other = (kernels @ (weight * (1 - ground)) + 1 / np.prod(sides)) / _STRENGTHS
        ground = as_ground / (as_ground + as_other)
        weighted = design.T * weight * ground / variance
        covariance = np.linalg.inv(prior + weighted @ design)
        plane = covariance @ weighted @ rise
    return np.where(ground[rows] > 0.5, GROUND, "")
