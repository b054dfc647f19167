"""Everything that is not a return: receiver noise, ground clutter and the scene beyond the reach.

Their inverse covariance is W / variance, with W = T (I + ratio · T Q T)⁻¹ T. The shield T fades out what
lies past the box. Q is the covariance of a rough, level sheet, which ties together the samples of different
passes that have the same wavenumber along the ground.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve

from sarsparse.imaging.look.response import Factors, Response, Samples, StackResponse, phasor

_ROUGHNESS = np.array([0.06, 0.12, 0.25, 0.5])  # rms heights tried for the sheet, in height cells
_FAINTEST = 0.5  # clutter over noise at the ground's height that is worth modelling


@dataclass(frozen=True)
class Ground:
    """A sheet of clutter. Lengths are along w, where the box's own line of sight meets it."""

    depth: float  # m from the box centre
    roughness: float  # m rms
    ratio: float  # clutter over noise in a sample


class Whitener:
    """Applies W, to samples and to separable columns."""

    def __init__(self, response: Response, ground: Ground | None = None) -> None:
        self.response, self.ground = response, ground
        self.origin = np.array([0, 0, ground.depth if ground else 0.0])
        stacks = response.spot.stacks
        self._range = [stack.range_shield @ stack.range_shield for stack in stacks]
        squares = [stack.track_shield @ stack.track_shield for stack in stacks]
        self._mean_track = [square.mean(axis=0) for square in squares]
        # With clutter the track's shield is applied on both sides of the range part, and otherwise once.
        halves = [stack.track_shield for stack in stacks]
        self._track = [shield.astype(np.complex64) for shield in (halves if ground else squares)]
        self._across = [self._across_passes(part, ground) for part in response.stacks] if ground else []
        self._rotations = [
            phasor(part.stack.wavevectors @ self.origin) for part in (response.stacks if ground else [])
        ]

    def _across_passes(self, part: StackResponse, ground: Ground) -> np.ndarray:
        frequencies, passes = part.stack.wavenumber.shape
        order = np.arange(passes * frequencies).reshape(passes, -1).T.ravel()
        shield = block_diag(*part.stack.range_shield)[np.ix_(order, order)].astype(float)
        sheet = shield @ _sheet_covariance(self.response, part, ground.roughness) @ shield
        inverse = shield @ cho_solve(cho_factor(np.eye(len(sheet)) + ground.ratio * sheet), shield)
        return inverse.astype(np.float32)

    def _in_range(self, index: int, values: np.ndarray) -> np.ndarray:
        """W's range part on (..., frequency, pass, column) values."""
        parts = np.ascontiguousarray(values).view(np.float32)
        if self._across:
            flat = parts.reshape(*parts.shape[:-3], len(self._across[index]), parts.shape[-1])
            return (self._across[index] @ flat).reshape(parts.shape).view(np.complex64)
        out = np.empty_like(parts)
        np.matmul(self._range[index], parts.swapaxes(-2, -3), out=out.swapaxes(-2, -3))
        return out.view(np.complex64)

    def _in_track(self, index: int, values: np.ndarray) -> np.ndarray:
        out = np.empty_like(values)
        np.matmul(values.swapaxes(1, 2), self._track[index], out=out.swapaxes(1, 2))
        return out

    def samples(self, samples: Samples) -> Samples:
        """W · samples."""
        if not self.ground:
            return [self._in_range(i, self._in_track(i, values)) for i, values in enumerate(samples)]
        return [
            self._in_track(i, self._in_range(i, self._in_track(i, values * rotation.conj()))) * rotation
            for i, (values, rotation) in enumerate(zip(samples, self._rotations, strict=True))
        ]

    def factors(self, index: int, columns: Factors) -> Factors:
        """W · columns, for columns of stack `index` that were made about `origin`."""
        shape = self.response.stacks[index].stack.wavenumber.shape
        in_range = self._in_range(index, columns.in_range.reshape(*shape, columns.in_range.shape[1]))
        in_track = (self._mean_track[index] @ columns.in_track.view(np.float32)).view(np.complex64)
        return replace(columns, in_range=in_range.reshape(columns.in_range.shape), in_track=in_track)


def _sheet_covariance(response: Response, part: StackResponse, roughness: float) -> np.ndarray:
    """Q over (frequency · pass), scaled so that the noise's would be the identity."""
    up = response.spot.view.frame[:, 2]
    reach = response.spot.reach[0]
    level = part.range_waves @ [1, 0, -up[0] / up[2]]
    weights = part.stack.range_weights / np.linalg.norm(part.stack.range_weights, axis=0)
    cells = 2 * reach / response.spot.view.resolution[0]
    shared = np.sinc((level[:, None] - level) * reach / np.pi) * np.outer(weights, weights) * cells
    rise = part.range_waves[:, 2]
    return shared * np.exp(-0.5 * (roughness * (rise[:, None] - rise)) ** 2)


def find_ground(response: Response, depths: np.ndarray, power: np.ndarray) -> Ground | None:
    """The sheet that best explains the typical `power` of an unwhitened image at evenly spaced `depths`.

    power(w) = variance · (1 + ratio · Σ Q[a, b] f_a f_b cos(Δk_w (w − depth))), f being the unit response.
    """
    part = max(response.stacks, key=lambda part: part.stack.samples.size)
    frequencies, passes = part.stack.wavenumber.shape
    if passes < 2 or len(depths) < 4:
        return None
    # Only samples of equal ground wavenumber are tied, so each pair of passes has one Δk_w.
    unit = part.range_weights / np.linalg.norm(part.range_weights)
    tied = (_sheet_covariance(response, part, 0) * np.outer(unit, unit)).reshape((frequencies, passes) * 2)
    middle = part.range_waves.reshape(frequencies, passes, 3)[:, :, 2].mean(axis=0)
    overlap, beats = tied.sum(axis=(0, 2)).ravel(), (middle[:, None] - middle).ravel()

    step = depths[1] - depths[0]
    trials = depths[power.argmax()] + step * np.linspace(-1, 1, 41)
    roughness = _ROUGHNESS * response.spot.view.resolution[2]
    damped = overlap * np.exp(-0.5 * (roughness[:, None] * beats) ** 2)
    shapes = np.cos((depths - trials[:, None])[..., None] * beats) @ damped.T  # (trial, depth, roughness)
    design = np.stack([np.ones_like(shapes), shapes], -1).swapaxes(1, 2) / power[:, None]
    levels = np.linalg.pinv(design).sum(axis=-1)
    misfit = ((design @ levels[..., None] - 1) ** 2).sum(axis=(-1, -2))
    trial, rough = np.unravel_index(misfit.argmin(), misfit.shape)
    noise, clutter = levels[trial, rough]
    ratio = clutter / max(noise, 0.05 * power.min())
    if ratio * damped[rough].sum() < _FAINTEST:
        return None
    return Ground(float(trials[trial]), float(roughness[rough]), float(ratio))
