"""A second opinion by expectation propagation, which weighs all columns at once where greed goes astray."""

import numpy as np
from scipy.special import expit

from sarsparse.bayes.data import Data
from sarsparse.bayes.prior import Prior, of_columns

ITERATIONS = 30
STEP = 0.5
MOST_WORK = 2**30  # C n³, for each iteration's inverse


def likely_columns(data: Data, prior: Prior, columns: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """(n,) bool: the columns that are more likely active than not, for a prior of zero mean.

    Each coefficient's prior is replaced by a Gaussian site, fitted to match its posterior moments.
    """
    variance = of_columns(prior.signal_var, columns)
    drive = data.correlation[:, columns] / prior.noise_var[:, None]
    coupling, diagonal = gram / prior.noise_var[:, None, None], np.eye(len(columns))
    precision = np.ones(drive.shape) / (of_columns(prior.p_active, columns) * variance)
    shift = np.zeros_like(drive)
    for _ in range(ITERATIONS):
        covariance = np.linalg.inv(coupling + precision[:, None] * diagonal)
        spread = covariance.diagonal(axis1=1, axis2=2).real
        cavity = np.maximum(1 / spread - precision, 0)
        pull = (covariance @ (drive + shift)[..., None])[..., 0] / spread - shift

        width = 1 / (cavity + 1 / variance)
        evidence = data.half * (np.abs(pull) ** 2 * width + np.log(width / variance)).sum(axis=0)
        active = np.maximum(expit(of_columns(prior.log_odds, columns) + evidence), 1e-6)
        tilted = active * (width + (1 - active) * np.abs(pull * width) ** 2)
        site = np.maximum(1 / tilted - cavity, 0.1 / variance)
        # Damped as a variance and a mean, since precisions span many decades.
        centre = (1 - STEP) * shift / precision + STEP * (active * width * (site + cavity) - 1) * pull / site
        precision = 1 / ((1 - STEP) / precision + STEP / site)
        shift = centre * precision
    return active > 0.5
