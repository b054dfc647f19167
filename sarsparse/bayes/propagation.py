"""A second opinion by expectation propagation, which weighs all columns at once where greed goes astray."""

import numpy as np
from scipy.linalg import get_lapack_funcs, solve_triangular
from scipy.special import expit

from sarsparse.bayes.data import Data
from sarsparse.bayes.prior import Prior, of_columns

ITERATIONS = 30
STEP = 0.5
MOST_WORK = 2**30  # C n³, which bounds that of each iteration


def likely_columns(data: Data, prior: Prior, columns: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """(n,) bool: the columns that are more likely active than not, for a prior of zero mean.

    Each coefficient's prior is replaced by a Gaussian site, fitted to match its posterior moments.
    """
    variance, log_odds = of_columns(prior.signal_var, columns), of_columns(prior.log_odds, columns)
    root, measured = _square_root(data, prior, columns, gram)
    precision = np.ones((data.channels, len(columns))) / (np.maximum(expit(log_odds), 1e-12) * variance)
    centre = np.zeros(precision.shape, root.dtype)
    for _ in range(ITERATIONS):
        # What the data and the other sites say of each coefficient: a precision, and its product with a mean.
        covariance = (root / precision[:, None]) @ root.conj().mT + np.eye(root.shape[1])
        solved = np.linalg.inv(covariance) @ root
        information = (root.conj() * solved).real.sum(axis=1)
        unexplained = np.maximum(1 - information / precision, 1e-14)
        cavity = information / unexplained
        pull = cavity * centre + np.vecmat(measured - np.matvec(root, centre), solved).conj() / unexplained

        width = 1 / (cavity + 1 / variance)
        evidence = data.half * (np.abs(pull) ** 2 * width + np.log(width / variance)).sum(axis=0)
        active = np.maximum(expit(log_odds + evidence), 1e-6)
        tilted = active * (width + (1 - active) * np.abs(pull * width) ** 2)
        site = np.maximum(1 / tilted - cavity, 0.1 / variance)
        # Damped as a variance and a mean, since precisions span many decades.
        centre = (1 - STEP) * centre + STEP * (active * width * (site + cavity) - 1) * pull / site
        precision = 1 / ((1 - STEP) / precision + STEP / site)
    return active > 0.5


def _square_root(
    data: Data, prior: Prior, columns: np.ndarray, gram: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """B (C, R, n) and z (C, R), with BᴴB = AᴴA/σ² and Bᴴz = Aᴴy/σ². The rank R is often far below n."""
    norms = np.sqrt(data.exact_energy(columns))
    unit = (gram / norms[:, :, None] / norms[:, None]).astype(data.correlation.dtype, copy=False)
    factors = [get_lapack_funcs("pstrf", [matrix])(matrix, tol=1e-12)[:3] for matrix in unit]
    root = np.zeros((data.channels, max(rank for *_, rank in factors), len(columns)), unit.dtype)
    measured = np.zeros(root.shape[:2], unit.dtype)
    for c, deviation in enumerate(np.sqrt(prior.noise_var)):
        upper, pivots, rank = factors[c % len(factors)]
        order = pivots - 1
        upper = np.triu(upper[:rank]) * norms[c % len(norms), order]
        correlation = data.correlation[c, columns[order[:rank]]]
        root[c][:rank, order] = upper / deviation
        measured[c, :rank] = solve_triangular(upper[:, :rank], correlation, trans="C") / deviation
    return root, measured
