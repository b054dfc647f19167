"""The paper's random problems, and the estimators that FBMP is compared with.

Each peer returns a list of estimates, one for each setting of its parameters, so that the caller
can tune it with the truth.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path, orthogonal_mp


class Draw(NamedTuple):
    A: np.ndarray
    x: np.ndarray
    y: np.ndarray
    p_active: float
    noise_var: float


def draw(seed: int, samples: int, columns: int, p_active: float, snr_db: float) -> Draw:
    """Real Gaussian A with unit-norm columns and x of unit variance; SNR = p N / (σ² M)."""
    rng = np.random.default_rng(seed)
    x = np.zeros(columns)
    while not x.any():
        x = rng.standard_normal(columns) * (rng.random(columns) < p_active)
    A = rng.standard_normal((samples, columns))
    A /= np.linalg.norm(A, axis=0)
    noise_var = p_active * columns / samples / 10 ** (snr_db / 10)
    return Draw(A, x, A @ x + np.sqrt(noise_var) * rng.standard_normal(samples), p_active, noise_var)


def fourier_draw(seed: int, columns: int, snr_db: float, samples: int = 8, p_active: float = 0.15) -> Draw:
    """Adjacent columns of a four times oversampled Fourier matrix, with complex x and noise."""
    rng = np.random.default_rng(seed)
    A = np.exp(2j * np.pi * np.outer(range(samples), range(columns)) / (4 * samples)) / np.sqrt(samples)
    x, noise = (rng.standard_normal(2 * size).view(complex) / np.sqrt(2) for size in (columns, samples))
    x *= rng.random(columns) < p_active
    noise_var = p_active * columns / samples / 10 ** (snr_db / 10)
    return Draw(A, x, A @ x + np.sqrt(noise_var) * noise, p_active, noise_var)


def enumerated_inclusion(d: Draw) -> np.ndarray:
    """Exact inclusion probabilities of a complex problem, from every support's dense covariance of y."""
    masks = (np.arange(2 ** len(d.x))[:, None] >> np.arange(len(d.x))) & 1
    outers = np.einsum("in,jn->nij", d.A, d.A.conj())
    scores = []
    for batch in np.array_split(masks, 64):
        covariance = np.tensordot(batch, outers, 1) + d.noise_var * np.eye(len(d.y))
        misfit = (np.linalg.solve(covariance, d.y) @ d.y.conj()).real
        prior = batch.sum(axis=1) * np.log(d.p_active / (1 - d.p_active))
        scores.append(prior - misfit - np.linalg.slogdet(covariance)[1])
    return softmax(np.concatenate(scores)) @ masks


def _refit(d: Draw, active: np.ndarray, ridge: float = 0.0) -> np.ndarray:
    x, chosen = np.zeros(len(d.x)), d.A[:, active]
    gram = chosen.T @ chosen + (ridge + 1e-10) * np.eye(chosen.shape[1])
    x[active] = np.linalg.solve(gram, chosen.T @ d.y)
    return x


def known_support(d: Draw) -> list[np.ndarray]:
    """The MMSE estimate given the true support: a bound on every method."""
    return [_refit(d, d.x != 0, d.noise_var)]


def omp(d: Draw, levels: tuple[float, ...] = (0.65, 0.8, 1.0, 1.2, 1.5, 2.0, 5.0, 20.0)) -> list[np.ndarray]:
    """scikit-learn's OMP, stopped when the residual falls to each multiple of the noise energy."""
    return [orthogonal_mp(d.A, d.y, tol=level * len(d.y) * d.noise_var) for level in levels]


def stomp(d: Draw, thresholds: tuple[float, ...] = (2.6, 2.8, 3.0, 3.2, 3.5, 3.8)) -> list[np.ndarray]:
    """Stagewise OMP (Donoho et al.), in ten stages; thresholds are in units of the residual's rms."""
    estimates = []
    for threshold in thresholds:
        x = np.zeros(len(d.x))
        for _ in range(10):
            residual = d.y - d.A @ x
            new = np.abs(d.A.T @ residual) > threshold * np.sqrt(np.mean(residual**2))
            if not new.any() or np.count_nonzero(x) + new.sum() >= len(d.y):
                break
            x = _refit(d, new | (x != 0))
        estimates.append(x)
    return estimates


def l1(d: Draw, weights: tuple[float, ...] = (6, 4, 3, 2.4, 1.9, 1.5, 1.2, 0.9, 0.6)) -> list[np.ndarray]:
    """scikit-learn's lasso, which is GPSR's objective, at each multiple of σ; as it is, and debiased."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        path = lasso_path(d.A, d.y, alphas=np.array(weights) * np.sqrt(d.noise_var) / len(d.y))[1].T
    return [*path, *(_refit(d, x != 0) for x in path)]


def sparse_bayes(d: Draw, inflations: tuple[float, ...] = (3, 4.5, 7, 10)) -> list[np.ndarray]:
    """Sparse Bayesian learning by Tipping's fixed point, told each multiple of the true noise variance."""
    estimates = []
    for inflation in inflations:
        kept, variance = np.arange(len(d.x)), np.full(len(d.x), d.p_active)
        for _ in range(100):
            A = d.A[:, kept]
            whitened = np.linalg.inv((A * variance) @ A.T + inflation * d.noise_var * np.eye(len(d.y))) @ A
            mean = variance * (d.y @ whitened)
            previous, variance = variance, mean**2 / (variance * np.einsum("mn,mn->n", A, whitened))
            alive = variance > 1e-4 * d.noise_var
            change = np.abs(variance - previous).max(initial=0)
            kept, variance, mean = kept[alive], variance[alive], mean[alive]
            if change < 1e-2 * d.noise_var:
                break
        estimates.append(np.bincount(kept, mean, len(d.x)))
    return estimates


def message_passing(d: Draw, steps: tuple[float, ...] = (0.9, 0.6, 0.3)) -> list[np.ndarray]:
    """Approximate message passing, told the true prior and noise variance, at each damping step."""
    squares, log_odds = d.A**2, np.log(d.p_active / (1 - d.p_active))
    estimates = []
    for step in steps:
        x, variance, scaled = np.zeros(len(d.x)), np.full(len(d.x), d.p_active), np.zeros(len(d.y))
        for _ in range(round(60 / step)):
            spread = squares @ variance
            scaled += step * ((d.y - d.A @ x + spread * scaled) / (spread + d.noise_var) - scaled)
            noise = 1 / ((1 / (spread + d.noise_var)) @ squares)
            observed, gain = x + noise * (scaled @ d.A), 1 / (1 + noise)
            active = expit(log_odds + 0.5 * (observed**2 * gain / noise + np.log(noise * gain)))
            mean = active * gain * observed
            variance += step * (active * (gain * noise + (gain * observed) ** 2) - mean**2 - variance)
            x += step * (mean - x)
        estimates.append(x)
    return estimates
