"""Everything that is not a scatterer: receiver noise, ground clutter and the scene beyond the reach.

Their inverse covariance is W / variance, with W = T (I + ratio · T Q T)⁻¹ T. The taper T fades out what
lies past the box. Q is the covariance of a rough, level sheet, which ties together the samples of different
passes that have the same wavenumber along the ground.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag, cholesky, solve_triangular

from sarsparse._trig import phasor
from sarsparse.model.forward import Samples
from sarsparse.model.gram import Factors, Separable

_ROUGHNESS = np.array([0.06, 0.12, 0.25, 0.5])  # rms heights tried for the sheet, in height cells
_SUBSTEPS = 20  # heights tried for it between two levels of the image
_FAINTEST = 0.5  # clutter over noise at the ground's height that is worth modelling


@dataclass(frozen=True)
class Ground:
    """A sheet of clutter. Lengths are along w, where the box's own line of sight meets it."""

    depth: float  # m from the box centre
    roughness: float  # m rms
    ratio: float  # clutter over noise in a sample

    def resembles(self, other: "Ground") -> bool:
        """Whether the two differ by no more than two measurements of one sheet would."""
        near = abs(self.depth - other.depth) < self.roughness / 2 and abs(self.ratio / other.ratio - 1) < 0.1
        return near and self.roughness == other.roughness


class Whitener:
    """Applies W, to samples and to separable factors."""

    def __init__(
        self, separable: list[Separable], ground: Ground | None = None, middle: np.ndarray | None = None
    ) -> None:
        """`middle` is the apparent position that a narrowed spotlight's tapers are centred on."""
        self.separable, self.ground = separable, ground
        self.origin = np.array([0, 0, ground.depth if ground else 0.0]) if middle is None else middle
        stacks = [part.stack for part in separable]
        self._range_roots = [
            _root_across_passes(p, ground) if ground else p.stack.range_shield for p in separable
        ]
        self._range = [root.mT @ root for root in self._range_roots]
        squares = [stack.track_shield @ stack.track_shield for stack in stacks]
        self._mean_track = [square.mean(axis=0) for square in squares]
        self._track_roots = [
            cholesky(mean + 1e-5 * np.eye(len(mean), dtype="f4")) for mean in self._mean_track
        ]
        # With clutter the track's taper is applied on both sides of the range part, and otherwise once.
        halves = [stack.track_shield for stack in stacks]
        self._track = [shield.astype(np.complex64) for shield in (halves if ground else squares)]
        self._rotations = [phasor(stack.wavevectors @ self.origin) for stack in stacks if self.origin.any()]

    def _in_track(self, index: int, values: np.ndarray) -> np.ndarray:
        out = np.empty_like(values)
        np.matmul(values.swapaxes(1, 2), self._track[index], out=out.swapaxes(1, 2))
        return out

    def samples(self, samples: Samples) -> Samples:
        """W · samples."""
        whitened = []
        for index, values in enumerate(samples):
            turned = values * self._rotations[index].conj() if self._rotations else values
            turned = self._in_track(index, turned).reshape(len(values), -1, values.shape[-1])
            turned = _in_range(self._range[index], turned).reshape(values.shape)
            turned = self._in_track(index, turned) if self.ground else turned
            whitened.append(turned * self._rotations[index] if self._rotations else turned)
        return whitened

    def whitened(self, factors: list[Factors]) -> list[Factors]:
        """W · factors, for the factors of each stack that were made about `origin`."""
        return list(map(_applied, self._range, self._mean_track, factors))

    def half_whitened(self, factors: list[Factors]) -> list[Factors]:
        """The same with a square root of W."""
        return list(map(_applied, self._range_roots, self._track_roots, factors))


def _applied(in_range: np.ndarray, in_track: np.ndarray, factors: Factors) -> Factors:
    along = (in_track @ factors.in_track.view(np.float32)).view(np.complex64)
    return Factors(_in_range(in_range, factors.in_range), along, factors.wander)


def _in_range(matrix: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A real matrix for each pass, or one across them all, times (..., frequency · pass, column) values."""
    parts = values.view(np.float32)
    if matrix.ndim == 2:
        return (matrix @ parts).view(np.complex64)
    out = np.empty_like(parts)
    shape = *parts.shape[:-2], *matrix.shape[1::-1], parts.shape[-1]
    np.matmul(matrix, parts.reshape(shape).swapaxes(-2, -3), out=out.reshape(shape).swapaxes(-2, -3))
    return out.view(np.complex64)


def _root_across_passes(part: Separable, ground: Ground) -> np.ndarray:
    """R over (frequency · pass), such that Rᵀ R is the part of W that acts in range."""
    frequencies, passes = part.stack.wavenumber.shape
    order = np.arange(passes * frequencies).reshape(passes, -1).T.ravel()
    shield = block_diag(*part.stack.range_shield)[np.ix_(order, order)].astype(float)
    sheet = shield @ _sheet_covariance(part, ground.roughness) @ shield
    factor = cholesky(np.eye(len(sheet)) + ground.ratio * sheet, lower=True)
    return solve_triangular(factor, shield, lower=True).astype(np.float32)


def _sheet_covariance(part: Separable, roughness: float) -> np.ndarray:
    """Q over (frequency · pass), scaled so that the noise's would be the identity."""
    up, reach = part.spot.view.frame[:, 2], part.spot.reach[0]
    level = part.range_waves @ [1, 0, -up[0] / up[2]]
    weights = part.stack.range_weights / np.linalg.norm(part.stack.range_weights, axis=0)
    cells = 2 * reach / part.spot.view.resolution[0]
    rise = np.subtract.outer(part.range_waves[:, 2], part.range_waves[:, 2]).astype(np.float32)
    angle = float(reach) * np.subtract.outer(level, level).astype(np.float32) + 1e-20
    shared = np.sin(angle) / angle * np.outer(cells * weights, weights).astype(np.float32)
    return shared * np.exp(np.maximum(-0.5 * (roughness * rise) ** 2, -60)) if roughness else shared


class GroundFinder:
    """Fits a sheet to the typical power of an unwhitened image, level by level.

    power(w) = variance · (1 + ratio · Σ Q[a, b] f_a f_b cos(Δk_w (w − depth))), f being the unit echo.
    """

    def __init__(self, separable: list[Separable], depths: np.ndarray) -> None:
        part = max(separable, key=lambda part: part.stack.samples.size)
        frequencies, passes = part.stack.wavenumber.shape
        self.depths, self.possible = depths, passes > 1 and len(depths) > 3 and part.spot.view.level_axis == 2
        if not self.possible:
            return
        # Only samples of equal ground wavenumber are tied, so each pair of passes has one Δk_w.
        unit = part.range_weights / np.linalg.norm(part.range_weights)
        tied = (_sheet_covariance(part, 0) * np.outer(unit, unit)).reshape((frequencies, passes) * 2)
        middle = part.range_waves.reshape(frequencies, passes, 3)[:, :, 2].mean(axis=0)
        overlap, beats = tied.sum(axis=(0, 2)).ravel(), (middle[:, None] - middle).ravel()
        self.roughness = _ROUGHNESS * part.spot.view.resolution[2]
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
        depth = self.depths[0] + self.step * trials[trial]
        return Ground(float(depth), float(self.roughness[rough]), float(ratio))
