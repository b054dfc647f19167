"""What a target's polarimetry says of the ground's height, and of which returns are odd.

A target's foot, its bounce with the ground, lies at the ground's height and is even. Ground that is not metal
reflects VV less than HH, so the foot is also known by its ratio VV / HH, whatever the radar's channel phase.
Returns from above the foot are mostly direct, and so odd, with VV as strong as HH. The log ratios of the
brightest returns are weighed under three kinds of scene:

    loose       any share of odd returns, at any height
    on metal    even at the ground's height, and mostly odd above
    on soil     the same, with a foot that is weaker in VV
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from sarsparse.fusion.radar_prior import log_mixture
from sarsparse.geometry import Aperture

SCENES = {"loose": 0.5, "on metal": 0.25, "on soil": 0.25}  # prior probabilities
UNSEEN = -70.0  # ln Bayes factor of a scene whose foot is not there

_MOST_RETURNS = 24
_APART = 2.0  # cells; a weaker return nearer than this may be part of the stronger one
_AT_FOOT = 0.15  # height cells either side of the ground, besides a return's own error
_BREWSTER = 28.0  # degrees of elevation, below which VV changes sign on most soils and the foot looks odd
_IMBALANCES = np.linspace(-0.6, 0.6, 9)  # ln gain of the radar's VV over its HH
_IMBALANCE_WEIGHTS = np.array([1, 1, 2, 6, 30, 6, 2, 1, 1]) / 50
_SOIL_LOSSES = np.array([0.45, 0.7, 0.95, 1.3])  # ln of the ground's reflection in HH over that in VV
_SCATTER = 0.12  # rms of a plain return's complex log ratio, about that of its bounce
_DISTURBANCE = 20.0  # power, over the noise, of what else shares a return's cell
_PLAIN = 0.6  # share of a target's returns that are a plain odd or even bounce; the rest have any ratio
_MIXED_SCATTER = 0.6  # of their ln |VV / HH|
# Shares of the plain returns that are odd, for the faintest and the brightest. Each further bounce weakens.
_ODD_ABOVE, _ODD_AT_FOOT = (0.65, 0.92), (0.45, 0.01)
# (share that are plain, share of those that are odd, prior probability) of loose scenes
_LOOSE = [(plain, odd, 1 / 4 if odd == 0.5 else 1 / 8) for plain in (_PLAIN, 0.95) for odd in (0.1, 0.5, 0.9)]


@dataclass(frozen=True)
class Bounces:
    """The bright, separate returns of a look. Arrays run over them."""

    height: np.ndarray  # z, m
    tolerance: np.ndarray  # m from the ground within which it counts as lying there
    amplitude: np.ndarray  # over the noise
    log_ratio: np.ndarray  # complex ln(VV / HH), less the channel phase on the solver's branch
    variance: np.ndarray  # of its real and of its imaginary part

    @classmethod
    def of(cls, look: dict[str, np.ndarray], view: Aperture) -> "Bounces":
        """From the result variables of one look whose first two channels are HH and VV."""
        order = np.argsort(-look["snr_db"])
        usable = (look["probability"] >= 0.5) & (look["amplitude"][:, :2] != 0).all(axis=1)
        order = order[usable[order] & (view.elevation > _BREWSTER)]
        places = np.column_stack([look[axis][order] for axis in "xyz"])
        overshadowed = np.tril(cdist(places, places) < _APART * view.resolution[:2].max(), -1).any(axis=1)
        rows = order[~overshadowed][:_MOST_RETURNS]
        hh, vv = look["amplitude"][rows, :2].T
        return cls(
            height=look["z"][rows],
            tolerance=_AT_FOOT * view.height_resolution + 2 * look["sigma_z"][rows],
            amplitude=10 ** (look["snr_db"][rows] / 20),
            log_ratio=np.log(vv / hh * np.exp(-1j * look["channel_phase"])),
            variance=_SCATTER**2 + _DISTURBANCE / 10 ** (look["snr_db"][rows] / 10),
        )

    def _plain(self, level: np.ndarray, odd: np.ndarray | float) -> np.ndarray:
        """(..., branch, return, height) density of plain bounces whose ln |VV / HH| is each `level`.

        `odd` is the probability of an odd one, and may be (return, height).
        """
        turn = abs(self.log_ratio.imag)
        squares = (self.log_ratio.real - level[..., None, None]) ** 2 + np.array([turn, np.pi - turn]) ** 2
        like_odd = np.exp(-np.minimum(squares / (2 * self.variance), 100)) / (2 * np.pi * self.variance)
        like_odd = like_odd[..., None].astype(np.float32)
        return odd * like_odd + (1 - odd) * like_odd[..., ::-1, :, :]

    def _mixed(self, level: np.ndarray) -> np.ndarray:
        """The same for returns of any phase, whose ln |VV / HH| is roughly each `level`."""
        squares = ((self.log_ratio.real - level[..., None, None]) / _MIXED_SCATTER) ** 2
        density = (1 + squares / 4) ** -2.5 * 3 / 8 / _MIXED_SCATTER  # Student's t, 4 degrees of freedom
        return (density / (2 * np.pi))[..., None].astype(np.float32)

    def _prominence(self, among: np.ndarray) -> np.ndarray:
        """(return, height) amplitude over that of the brightest `among` the returns; 0 for the others."""
        amplitude = self.amplitude[:, None] * among
        return (amplitude / np.maximum(amplitude.max(axis=0), 1e-30)).astype(np.float32)

    def log_evidence(self, heights: np.ndarray) -> np.ndarray:
        """(scene, branch, height) ln Bayes factor against a loose scene, for ground at each of `heights`.

        Branch 0 is the solver's channel phase, and branch 1 is half a turn from it.
        """
        if not len(self.height):
            return np.array([0, UNSEEN, UNSEEN])[:, None, None] * np.ones((2, len(heights)))
        mixed = self._mixed(_IMBALANCES)
        by_kind = [
            np.log(plain * self._plain(_IMBALANCES, odd) + (1 - plain) * mixed).sum(axis=2)
            for plain, odd, _ in _LOOSE
        ]
        loose = log_mixture(log_mixture(np.array(by_kind), np.array(_LOOSE)[:, 2]), _IMBALANCE_WEIGHTS)

        # Between the heights at which a return changes sides, the evidence is the same.
        edges = np.sort(np.append(self.height - self.tolerance, self.height + self.tolerance))
        tried = (np.append(edges[0] - 1, edges) + np.append(edges, edges[-1] + 1)) / 2
        above = (self.height - self.tolerance)[:, None] > tried
        at_foot = ~above & ((self.height + self.tolerance)[:, None] > tried)
        odd_above = np.interp(self._prominence(above), [0, 1], _ODD_ABOVE).astype(np.float32)
        odd_at_foot = np.interp(self._prominence(at_foot), [0, 1], _ODD_AT_FOOT).astype(np.float32)
        direct = _PLAIN * self._plain(_IMBALANCES, odd_above) + (1 - _PLAIN) * mixed
        raised = (np.log(direct) * above).sum(axis=2)

        def standing(losses: np.ndarray) -> np.ndarray:
            levels, share = _IMBALANCES - losses[:, None], np.float32(_PLAIN) * at_foot
            not_foot = (1 - share) * self._mixed(levels)
            low = (np.log(share * self._plain(levels, odd_at_foot) + not_foot) * ~above).sum(axis=3)
            footless = (np.log(not_foot) * ~above).sum(axis=3)
            low += np.log(
                np.maximum(-np.expm1(footless - low), np.exp(UNSEEN))
            )  # at least one return is the foot
            by_imbalance = log_mixture(low + raised, np.full(len(losses), 1 / len(losses)))
            return log_mixture(by_imbalance, _IMBALANCE_WEIGHTS) - loose

        evidence = np.array([np.zeros((2, len(tried))), standing(np.zeros(1)), standing(_SOIL_LOSSES)])
        return evidence[..., np.searchsorted(edges, heights)]
