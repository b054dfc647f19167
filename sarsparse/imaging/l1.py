"""The field's usual method, as a baseline: L1-regularised least squares on the voxel grid.

Each polarization gets 200 FISTA iterations on ½‖y − Ax‖² + λ‖x‖₁, and the local maxima of the largest
magnitude over polarizations are the scatterers (Austin, Ertin and Moses).
"""

from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter, uniform_filter

from sarsparse._jit import kernel
from sarsparse.grid import AXES, Grid
from sarsparse.spotlight.dictionary import Dictionary
from sarsparse.spotlight.samples import Spotlight

ITERATIONS = 200
POWER_STEPS = 8  # to find the step size
TOLERANCE = 1e-3  # of the single-precision transforms
_NOISE_PENALTY = 3.0  # λ over the rms noise of a correlation, when none is given
_PEAK_PENALTY = 0.02  # but at least this share of the largest correlation, since sidelobes act as noise
_LEAST_STRENGTH = 0.3  # of a listed peak with its neighbours, over λ


@kernel
def _shrink(
    x: np.ndarray, ahead: np.ndarray, slope: np.ndarray, step: float, cut: float, momentum: float
) -> None:
    """One proximal step from `ahead`, which then moves on past the new x."""
    for n in range(len(x)):
        moved = ahead[n] + np.float32(step) * slope[n]
        power = moved.real**2 + moved.imag**2
        new = moved * np.float32(1 - cut / np.sqrt(power)) if power > cut**2 else np.complex64(0)
        ahead[n] = new + np.float32(momentum) * (new - x[n])
        x[n] = new


def fista(operator: Dictionary, y: np.ndarray, penalty: float, iterations: int = ITERATIONS) -> np.ndarray:
    """(N,) the minimiser of ½‖y − Ax‖² + penalty · ‖x‖₁, as far as `iterations` reach."""
    scale = np.linalg.norm(y)
    y = y / scale
    probe = np.random.default_rng(0).normal(size=len(y))
    for _ in range(POWER_STEPS):
        probe = operator.matvec(operator.rmatvec(probe / np.linalg.norm(probe)))
    step = 0.9 / np.linalg.norm(probe)
    x, ahead = np.zeros((2, operator.shape[1]), np.complex64)
    pace = 1.0
    for _ in range(iterations):
        slope = operator.rmatvec(y - operator.matvec(ahead))
        pace, before = (1 + np.sqrt(1 + 4 * pace**2)) / 2, pace
        _shrink(x, ahead, slope, step, step * penalty / scale, (before - 1) / pace)
    return x.astype(complex) * scale


def solve_l1(spot: Spotlight, grid: Grid, share: float | None) -> tuple[dict[str, Any], list[np.ndarray]]:
    """Result variables and residual samples. λ is `share` of the top correlation, or set by the noise."""
    solved, noise, penalties = [], [], []
    residual = [stack.samples.copy() for stack in spot.stacks]
    for channel, operator in enumerate(Dictionary.of_channels(spot, grid, TOLERANCE)):
        scale = spot.scale[channel]
        image = abs(operator.rmatvec(operator.data / scale)).astype(float) * scale
        noise.append(np.median(image) / np.sqrt(np.log(2)))
        penalties.append(
            share * image.max() if share else max(_NOISE_PENALTY * noise[-1], _PEAK_PENALTY * image.max())
        )
        solved.append(fista(operator, operator.data, penalties[-1]))
        model = operator.matvec(solved[-1] / scale)
        for stack, samples in zip(spot.stacks, residual, strict=True):
            if channel in stack.channels:
                own, model = np.split(model, [stack.weights.size])
                samples[stack.channels == channel] -= own.reshape(stack.weights.shape)

    x = np.array(solved).reshape(-1, *grid.shape)
    magnitude = (abs(x) / np.reshape(penalties, (-1, 1, 1, 1))).max(axis=0)
    # The solution spreads a return over neighbouring voxels.
    totals = uniform_filter(x, (1, 3, 3, 3), mode="constant").reshape(len(x), -1).T * 27
    voxels = np.flatnonzero(magnitude)
    is_peak = (magnitude == maximum_filter(magnitude, 3)).ravel()[voxels]
    strength = (abs(totals[voxels]) / penalties).max(axis=1)
    rows = np.flatnonzero(is_peak & (strength > _LEAST_STRENGTH))
    rows = rows[np.argsort(-strength[rows], kind="stable")]
    positions, amplitude = operator.positions(voxels), totals[voxels[rows]]
    steady, certain = np.zeros(len(voxels)), np.ones(len(voxels))
    values = {
        **dict(zip(AXES, np.clip(positions[rows], grid.corners[0], grid.corners[-1]).T, strict=True)),
        "group": rows,
        "source": rows,
        "probability": certain[rows],
        "snr_db": 10 * np.log10((abs(amplitude / noise) ** 2).mean(axis=1)),
        "amplitude": amplitude,
        "bounce": np.full(len(rows), "", "U4"),
        "member": certain[rows, None] > 0,
        "component_group": np.arange(len(voxels)),
        "component_position": positions,
        "component_inclusion": certain,
        "component_amplitude": x.reshape(len(x), -1).T[voxels],
        **dict.fromkeys(("component_slope", "component_curve"), steady),
        "component_member": certain[:, None] > 0,
        "rival_group": np.arange(len(voxels)),
        "rival_probability": certain,
        "rival_members": np.arange(len(voxels))[:, None],
        "noise": np.array(noise),
        "settled": True,
        "residual_is_noise": False,
    }
    return values, residual
