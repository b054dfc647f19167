"""How likely a radar is to have given offsets: the part of the common height that the radar itself tells.

Raising a whole look changes no fit if each pass's phase and range change with it, in proportion to the pass's
elevation. But a radar's offsets owe nothing to elevation. They are taken as independent from pass to pass,
at a level that is unknown, so the part that the data shows says how large the hidden part may be.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import i0e

_PHASE_LEVELS = np.array([0.04, 0.12, 0.25, 0.5, 1.0, np.inf])  # rms, rad
_RANGE_LEVELS = np.array([0.01, 0.03, 0.1, 0.3, 1.0, 3.0])  # rms, cells
_RANGE_WEIGHTS = np.array([0.62, 0.08, 0.12, 0.1, 0.05, 0.03])
# A track that is off by more than a small part of a cell is off by wavelengths, and so has any phase, unless
# an autofocus has mended that.
_GOOD_TRACK, _POOR_TRACK = [0.6, 0.1, 0.1, 0.1, 0.04, 0.06], [0.01, 0.005, 0.01, 0.015, 0.02, 0.94]
_WEIGHTS = _RANGE_WEIGHTS[:, None] * [_GOOD_TRACK, *[_POOR_TRACK] * 5]  # (range level, phase level)
_CALIBRATED_WEIGHTS = np.outer(_RANGE_WEIGHTS, [0.8, 0.12, 0.06, 0.02, 1e-3, 1e-4])  # of what is left
_STRAY = 0.02  # probability that one pass is off by any amount, whatever the others are
_WITH_STRAYS = range(4, 17)  # passes; among fewer any could be called the stray, and among more it is lost


@dataclass(frozen=True)
class Measured:
    """The offsets of a look's passes, as in `Offsets`, with their standard errors. Arrays are (pass,)."""

    pass_id: np.ndarray
    phase: np.ndarray  # rad
    range: np.ndarray  # m
    cross_range: np.ndarray  # m
    phase_error: np.ndarray
    range_error: np.ndarray
    leverage: np.ndarray  # see `pass_images.leverage`
    wavenumber: float  # rad/m
    cell: float  # range resolution, m

    @property
    def trend(self) -> float:
        """The rise, m, that would take the least-squares trend with elevation out of the phases."""
        turns, lever = np.exp(1j * self.phase), self.leverage - self.leverage.mean()
        return float(np.angle(turns * turns.sum().conj()) @ lever / (lever @ lever) / self.wavenumber)

    def for_scene_raised(self, rise: float) -> "Measured":
        """The offsets that explain the same samples if the scene is `rise` metres higher."""
        nearer = self.leverage * rise
        return replace(self, phase=self.phase - self.wavenumber * nearer, range=self.range + nearer)

    def along_track(self, step: float) -> "Measured":
        """The offsets where the line of sight has turned `step` radians further along the track."""
        further = self.cross_range * step
        return replace(self, phase=self.phase - self.wavenumber * further, range=self.range + further)

    def less(self, other: "Measured") -> "Measured":
        """The change from `other`, in the passes that both have."""
        shared, mine, theirs = np.intersect1d(self.pass_id, other.pass_id, return_indices=True)
        return replace(
            self,
            pass_id=shared,
            phase=self.phase[mine] - other.phase[theirs],
            range=self.range[mine] - other.range[theirs],
            cross_range=self.cross_range[mine] - other.cross_range[theirs],
            phase_error=np.hypot(self.phase_error[mine], other.phase_error[theirs]),
            range_error=np.hypot(self.range_error[mine], other.range_error[theirs]),
            leverage=(self.leverage[mine] + other.leverage[theirs]) / 2,
        )

    def log_prior(self, rises: np.ndarray, calibrated: bool = False) -> np.ndarray:
        """(rise,) ln density of the offsets that the radar must have if the scene is each rise higher, m."""
        passes = len(self.pass_id)
        if passes < 2:
            return np.zeros(len(rises))
        # Each row picks the passes that share a level: all of them, or all but a stray.
        sharing, chance = np.ones((1, passes)), np.ones(1)
        if passes in _WITH_STRAYS:
            sharing = np.vstack([sharing, 1 - np.eye(passes)])
            stray_range = 1 / (2 * _RANGE_LEVELS[-1] * self.cell)  # its density
            chance = np.append(1 - _STRAY, np.full(passes, _STRAY / passes * stray_range))
        phases, ranges = self._of_phases(rises, sharing), self._of_ranges(rises, sharing)
        weights = _CALIBRATED_WEIGHTS if calibrated else _WEIGHTS
        by_row = log_mixture(log_mixture(phases, weights) + ranges, np.ones(len(weights)))
        return log_mixture(by_row, chance)

    def _of_phases(self, rises: np.ndarray, sharing: np.ndarray) -> np.ndarray:
        """(level, row, rise) ln density over the uniform one.

        Von Mises phases ψ about a common phase, which is integrated out, give I₀(|Σ κ exp(jψ)|) / Π I₀(κ).
        """
        concentration = sharing / (_PHASE_LEVELS[:, None, None] ** 2 + self.phase_error**2)
        turns = np.exp(1j * (self.phase[:, None] - self.wavenumber * np.outer(self.leverage, rises)))
        resultant = abs(concentration @ turns)
        return _log_bessel(resultant) - _log_bessel(concentration).sum(axis=2)[..., None]

    def _of_ranges(self, rises: np.ndarray, sharing: np.ndarray) -> np.ndarray:
        """(level, row, rise) ln density of Gaussian ranges about a common range, which is integrated out."""
        variance = (_RANGE_LEVELS[:, None, None] * self.cell) ** 2 + self.range_error**2
        precision = sharing / variance
        ranges = self.range[:, None] + np.outer(self.leverage, rises)
        total = precision.sum(axis=2)[..., None]
        scatter = precision @ ranges**2 - (precision @ ranges) ** 2 / total
        volume = (sharing * np.log(2 * np.pi * variance)).sum(axis=2)[..., None] + np.log(total)
        return -(scatter + volume) / 2


def _log_bessel(values: np.ndarray) -> np.ndarray:
    """ln I₀."""
    return np.log(i0e(values)) + values


def log_mixture(logs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """ln Σ weight · exp(log), over the first axis of `logs` and the last of `weights`."""
    top = logs.max(axis=0)
    return top + np.log(np.tensordot(weights, np.exp(np.maximum(logs - top, -200)), 1))
