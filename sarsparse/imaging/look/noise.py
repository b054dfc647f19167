"""Everything that is not a return: receiver noise, ground clutter and the scene beyond the reach.

Their inverse covariance is W / variance, with W = T (I + ratio · T Q T)⁻¹ T. The shield T fades out what
lies past the box. Q is the covariance of a rough, level sheet, which ties together the samples of different
passes that have the same wavenumber along the ground.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve

from sarsparse._trig import phasor
from sarsparse.imaging.look.response import Factors, Response, Samples, StackResponse

_ROUGHNESS = np.array([0.06, 0.12, 0.25, 0.5])  # rms heights tried for the sheet, in height cells
_SUBSTEPS = 20  # heights tried for it between two levels of the image
_FAINTEST = 0.5  # clutter over noise at the ground's height that is worth modelling


@dataclass(frozen=True)
class Ground:
    """A sheet of clutter. Lengths are along w, where the box's own line of sight meets it."""

    depth: float  # m from the box centre
    roughness: float  # m rms
    ratio: float  # clutter over noise in a sample


class Whitener:
    """Applies W, to samples and to separable columns."""

    def __init__(
        self, response: Response, ground: Ground | None = None, middle: np.ndarray | None = None
    ) -> None:
        """`middle` is the apparent position that a narrowed spotlight's shields are centred on."""
        self.response, self.ground = response, ground
        self.origin = np.array([0, 0, ground.depth if ground else 0.0]) if middle is None else middle
        stacks = response.spot.stacks
        self._range = [stack.range_shield @ stack.range_shield for stack in stacks]
        squares = [stack.track_shield @ stack.track_shield for stack in stacks]
        self._mean_track = [square.mean(axis=0) for square in squares]
        # With clutter the track's shield is applied on both sides of the range part, and otherwise once.
        halves = [stack.track_shield for stack in stacks]
        self._track = [shield.astype(np.complex64) for shield in (halves if ground else squares)]
        self._across = [self._across_passes(part, ground) for part in response.stacks] if ground else []
        self._rotations = [phasor(stack.wavevectors @ self.origin) for stack in stacks if self.origin.any()]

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
        whitened = []
        for index, values in enumerate(samples):
            turned = values * self._rotations[index].conj() if self._rotations else values
            turned = self._in_range(index, self._in_track(index, turned))
            turned = self._in_track(index, turned) if self.ground else turned
            whitened.append(turned * self._rotations[index] if self._rotations else turned)
        return whitened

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


class GroundFinder:
    """Fits a sheet to the typical power of an unwhitened image, level by level.

    power(w) = variance · (1 + ratio · Σ Q[a, b] f_a f_b cos(Δk_w (w − depth))), f being the unit response.
    """

    def __init__(self, response: Response, depths: np.ndarray) -> None:
        part = max(response.stacks, key=lambda part: part.stack.samples.size)
        frequencies, passes = part.stack.wavenumber.shape
        self.depths, self.possible = depths, passes > 1 and len(depths) > 3
        if not self.possible:
            return
        # Only samples of equal ground wavenumber are tied, so each pair of passes has one Δk_w.
        unit = part.range_weights / np.linalg.norm(part.range_weights)
        tied = (_sheet_covariance(response, part, 0) * np.outer(unit, unit)).reshape(
            (frequencies, passes) * 2
        )
        middle = part.range_waves.reshape(frequencies, passes, 3)[:, :, 2].mean(axis=0)
        overlap, beats = tied.sum(axis=(0, 2)).ravel(), (middle[:, None] - middle).ravel()
        self.roughness = _ROUGHNESS * response.spot.view.resolution[2]
        self.step = (depths[1] - depths[0]) / _SUBSTEPS
        offsets = self.step * np.arange(_SUBSTEPS * len(depths) + 1)
        damped = overlap * np.exp(-0.5 * (self.roughness[:, None] * beats) ** 2)
        self.profiles = damped @ np.cos(np.outer(beats, offsets))  # (roughness, offset from the sheet)

    def find(self, power: np.ndarray) -> Ground | None:
        """The sheet that best explains (depth,) `power`, or None if it is too faint to matter."""
        if not self.possible:
            return None
        trials = _SUBSTEPS * power.argmax() + np.arange(-_SUBSTEPS, _SUBSTEPS + 1)
        shapes = self.profiles[:, abs(_SUBSTEPS * np.arange(len(power)) - trials[:, None])]
        design = np.stack([np.ones_like(shapes), shapes], -1) / power[:, None]
        levels = np.linalg.solve(design.mT @ design + 1e-9 * np.eye(2), design.sum(axis=2)[..., None])
        misfit = ((design @ levels - 1) ** 2).sum(axis=(-1, -2))
        rough, trial = np.unravel_index(misfit.argmin(), misfit.shape)
        noise, clutter = levels[rough, trial, :, 0]
        ratio = clutter / max(noise, 0.05 * power.min())
        if ratio * self.profiles[rough, 0] < _FAINTEST:
            return None
        return Ground(
            float(self.depths[0] + self.step * trials[trial]), float(self.roughness[rough]), float(ratio)
        )
