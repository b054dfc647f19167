"""The one quadratic form that every prior and selection rule reduces to."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sarsparse.bayes._algebra import fit_supports


class Fit(NamedTuple):
    """Exact results for S supports of at most K atoms, in C channels. Padding holds zeros."""

    score: np.ndarray  # (S,)
    mean: np.ndarray  # (C, S, K), E[x | y, s]
    variance: np.ndarray  # (C, S, K)


@dataclass
class Problem:
    """Scores for the supports s of n atoms, an atom being a column with one of its prior means.

        score(s) = h Σ_channels (b_sᴴ H_ss⁻¹ b_s − occam · ln det H_ss) + Σ_s bias

    H is the posterior precision, scaled to a unit diagonal, and b the drive. Given s, the coefficients
    are Gaussian with mean `scale` · H_ss⁻¹ b_s. A support whose H_ss is not positive definite is
    inadmissible. A list of supports is an integer array with a row for each, padded with −1.
    """

    rows: np.ndarray  # (C, ≤ n, n): H[c, m] is rows[c, slot[m]]
    slot: np.ndarray  # (n,), −1 until the tree search has computed that row from `matrix`
    matrix: np.ndarray  # (M, n) dictionary for missing rows; (0, n) when H is whole
    weight: np.ndarray  # (C,): off its diagonal, H = weight · scale · AᴴA · scale
    scale: np.ndarray  # (C, n)
    drive: np.ndarray  # (C, n)
    bias: np.ndarray  # (n,)
    half: float  # h: ½ for real data, 1 for complex
    occam: float  # 1, or 0 for the rules that only count columns
    size: int | None  # of every admissible support, if known
    columns: np.ndarray  # (n,) the user's column behind each atom
    mean_index: np.ndarray  # (n,)

    def fit(self, supports: np.ndarray) -> Fit:
        """Solve each support afresh. Neighbouring rows that start alike share their work."""
        shape, width = (len(self.drive), *supports.shape), supports.shape[1]
        fit = Fit(np.zeros(len(supports)), np.zeros(shape, self.drive.dtype), np.zeros(shape))
        form = self.rows, self.slot, self.scale, self.drive, self.bias, self.half, self.occam
        fit_supports(form, supports, np.empty((width, width + 1), self.drive.dtype), np.empty(width), fit)
        return fit

    def amplitudes(self, atoms: np.ndarray) -> np.ndarray:
        """(C, K) E[x | y, s] for one support."""
        return self.fit(atoms[None]).mean[:, 0]

    def covariance_root(self, atoms: np.ndarray) -> np.ndarray:
        """R (C, K, K) with Cov[x | y, s] = R Rᴴ."""
        lower = np.linalg.cholesky(self.rows[:, self.slot[atoms, None], atoms])
        return self.scale[:, atoms, None] * np.linalg.inv(lower).conj().mT

    def mask(self, atoms: np.ndarray) -> np.ndarray:
        """One padded support as (n,) bool."""
        mask = np.zeros(len(self.bias), bool)
        mask[atoms[atoms >= 0]] = True
        return mask


def pack(masks: np.ndarray) -> np.ndarray:
    """(S, n) bool as padded supports, with the commonest atoms first so that `fit` shares most work."""
    order = np.argsort(-masks.sum(axis=0), kind="stable")
    sizes = masks.sum(axis=1)
    supports = np.full((len(masks), sizes.max(initial=0)), -1)
    supports[np.arange(supports.shape[1]) < sizes[:, None]] = order[np.nonzero(masks[:, order])[1]]
    return supports
