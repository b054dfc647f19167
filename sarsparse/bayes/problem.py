"""The one quadratic form that every prior and selection rule reduces to."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import get_blas_funcs

from sarsparse.bayes._algebra import SMALLEST_PIVOT, coherent_pairs, fit_supports


class Fit(NamedTuple):
    """Exact results for S supports of at most K atoms, in C channels. Padding holds zeros."""

    score: np.ndarray  # (S,)
    mean: np.ndarray  # (C, S, K), E[x | y, s]
    variance: np.ndarray  # (G, S, K)


class Sweep(NamedTuple):
    """H and b with the K atoms of one support eliminated, for H_ss = L Lᴴ."""

    whitened: np.ndarray  # (G, K, n) L⁻¹ H_s·
    solved: np.ndarray  # (G, K, n) H_ss⁻¹ H_s·
    inverse: np.ndarray  # (G, K, K) H_ss⁻¹
    mean: np.ndarray  # (C, K) H_ss⁻¹ b_s
    residual: np.ndarray  # (C, n) b − H_·s H_ss⁻¹ b_s


@dataclass
class Problem:
    """Scores for the supports s of n atoms, an atom being a column with one of its prior means.

        score(s) = h (Σ_channels b_sᴴ H_ss⁻¹ b_s − occam Σ_matrices ln det H_ss) + Σ_s bias

    H is the posterior precision, scaled to a unit diagonal, and b the drive. Given s, the coefficients
    are Gaussian with mean `scale` · H_ss⁻¹ b_s. A support whose H_ss is not positive definite is
    inadmissible. A list of supports is an integer array with a row for each, padded with −1.

    There are G matrices H: one for each of the C channels, or one that they all share.
    """

    rows: np.ndarray  # (G, ≤ n, n): H[g, m] is rows[g, slot[m]]
    slot: np.ndarray  # (n,), −1 for a row that has not been computed
    matrix: np.ndarray  # (M, n) dictionary from which the tree search computes missing rows, or (0, n)
    weight: np.ndarray  # (G,): off its diagonal, H = weight · scale · AᴴA · scale
    scale: np.ndarray  # (G, n)
    drive: np.ndarray  # (C, n)
    bias: np.ndarray  # (n,)
    half: float  # h: ½ for real data, 1 for complex
    occam: float  # C / G, or 0 for the rules that only count columns
    size: int | None  # of every admissible support, if known
    columns: np.ndarray  # (n,) the user's column behind each atom
    mean_index: np.ndarray  # (n,)
    chance_coherence: float  # about the most that two of so many random columns would have; 0 if unknown

    @property
    def sharing(self) -> int:
        """Channels to each matrix."""
        return len(self.drive) // len(self.scale)

    def fit(self, supports: np.ndarray) -> Fit:
        (count, width), dtype = supports.shape, self.drive.dtype
        mean, variance = (
            np.zeros((len(self.drive), count, width), dtype),
            np.zeros((len(self.scale), count, width)),
        )
        fit = Fit(np.zeros(count), mean, variance)
        form = self.rows, self.slot, self.scale, self.drive, self.bias, self.half, self.occam
        scratch = np.empty((width, width), dtype), np.empty((width, self.sharing), dtype), np.empty(width)
        fit_supports(form, supports, scratch, fit)
        return fit

    def sweep(self, atoms: np.ndarray) -> Sweep:
        """By triangular solves, which stay accurate where members are nearly dependent."""
        rows = self.rows[:, self.slot[atoms]]
        lower, solve = np.linalg.cholesky(rows[:, :, atoms]), get_blas_funcs("trsm", [rows])
        whitened = np.array(
            [solve(1, L, H.T, side=1, lower=1, trans_a=1).T for L, H in zip(lower, rows, strict=True)]
        )
        root = np.linalg.inv(lower)
        drive, back = np.matvec(root, self.drive[:, atoms]), root.conj().mT
        residual = self.drive - np.vecmat(drive, whitened).conj()
        return Sweep(whitened, back @ whitened, back @ root, np.matvec(back, drive), residual)

    def energy(self, residual: np.ndarray) -> np.ndarray:
        """(G, n) the power of a (C, n) residual of the drive, summed over the channels of each matrix."""
        power = (residual * residual.conj()).real
        return power if self.sharing == 1 else power.sum(axis=0, keepdims=True)

    def gains(self, residual: np.ndarray, pivot: np.ndarray) -> np.ndarray:
        """The score gained by adding each atom to a support that leaves it this residual and pivot."""
        safe = np.maximum(pivot, SMALLEST_PIVOT)
        fit = (self.energy(residual) / safe - self.occam * np.log(safe)).sum(axis=0)
        return np.where((pivot < SMALLEST_PIVOT).any(axis=0), -np.inf, self.bias + self.half * fit)

    def coherent_pairs(self, least: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pair of atoms whose entry in some H is larger than `least`, and that largest size."""
        count, room = len(self.bias), 32 * len(self.bias)
        while True:
            pairs, sizes = np.empty((2, room), int), np.empty(room)
            found = coherent_pairs(self.rows, least, np.empty(count), pairs, sizes)
            if found <= room:
                return pairs[0, :found], pairs[1, :found], sizes[:found]
            room = found

    def amplitudes(self, atoms: np.ndarray) -> np.ndarray:
        """(C, K) E[x | y, s] for one support."""
        return self.fit(atoms[None]).mean[:, 0]

    def covariance_root(self, atoms: np.ndarray) -> np.ndarray:
        """R (G, K, K) with Cov[x | y, s] = R Rᴴ."""
        lower = np.linalg.cholesky(self.rows[:, self.slot[atoms, None], atoms])
        return self.scale[:, atoms, None] * np.linalg.inv(lower).conj().mT

    def mask(self, atoms: np.ndarray) -> np.ndarray:
        """One padded support as (n,) bool."""
        mask = np.zeros(len(self.bias), bool)
        mask[atoms[atoms >= 0]] = True
        return mask

    def mask_of(self, other: "Problem", atoms: np.ndarray) -> np.ndarray:
        """Another problem's atoms as (n,) bool. Their columns must be among this one's, which are sorted."""
        return self.mask(self.columns.searchsorted(other.columns[atoms]) + other.mean_index[atoms])


def pack(masks: np.ndarray) -> np.ndarray:
    """(S, n) bool as padded supports, with the commonest atoms first so that `fit` shares most work."""
    counts, sizes = np.count_nonzero(masks, axis=0), np.count_nonzero(masks, axis=1)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    supports = np.full((len(masks), sizes.max(initial=0)), -1)
    places = np.flatnonzero(masks.take(order, axis=1)) % max(len(order), 1)
    supports[np.arange(supports.shape[1]) < sizes[:, None]] = order[places]
    return supports
