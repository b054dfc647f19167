"""Independent truth for the engine: dense formulas on the M × M covariance, and enumeration."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest


def normal(rng, *shape, real=False):
    if real:
        return rng.standard_normal(shape)
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)) / np.sqrt(2)


def measure(rng, A, support, noise_var):
    """x and y, with standard normal coefficients on the support."""
    real = np.isrealobj(A)
    x = np.zeros(A.shape[1], A.dtype)
    x[support] = normal(rng, *x[support].shape, real=real)
    return x, A @ x + np.sqrt(noise_var) * normal(rng, A.shape[0], real=real)


def fourier(samples, columns, oversampling=4):
    phases = np.outer(np.arange(samples), np.arange(columns)) / (oversampling * samples)
    return np.exp(2j * np.pi * phases) / np.sqrt(samples)


def dense(A, y, support, signal_var, noise_var, centres=0.0):
    """ln p(y | s), E[x | y, s] and Cov[x | y, s], over all N columns."""
    half = 0.5 if np.isrealobj(y) and np.isrealobj(A) else 1.0
    variance, centre = np.zeros(A.shape[1]), np.zeros(A.shape[1], np.result_type(A, y))
    variance[support], centre[support] = np.broadcast_to(signal_var, A.shape[1])[support], centres
    covariance = (A * variance) @ A.conj().T + noise_var * np.eye(len(y))
    innovation = y - A @ centre
    misfit = np.vdot(innovation, np.linalg.solve(covariance, innovation)).real
    likelihood = -half * (len(y) * np.log(np.pi / half) + np.linalg.slogdet(covariance)[1] + misfit)
    gain = np.linalg.solve(covariance, A * variance).conj().T
    return likelihood, centre + gain @ innovation, np.diag(variance) - gain @ (A * variance)


def log_prior(support, p_active, columns):
    p = np.broadcast_to(p_active, columns)
    return np.log1p(-p).sum() + np.log(p / (1 - p))[support].sum()


def subsets(columns):
    return [list(support) for size in range(columns + 1) for support in combinations(range(columns), size)]


def inclusion(A, y, p_active, noise_var):
    """By enumeration, for complex data and unit signal variance."""
    columns = A.shape[1]
    precision, drive = A.conj().T @ A / noise_var + np.eye(columns), A.conj().T @ y / noise_var
    scores, members = [np.zeros(1)], [np.zeros((1, columns))]
    for size in range(1, columns + 1):
        s = np.array(list(combinations(range(columns), size)))
        blocks = precision[s[:, :, None], s[:, None, :]]
        fit = (drive[s].conj() * np.linalg.solve(blocks, drive[s][..., None])[..., 0]).real.sum(axis=1)
        scores.append(fit - np.linalg.slogdet(blocks)[1] + size * np.log(p_active / (1 - p_active)))
        members.append(np.eye(columns)[s].sum(axis=1))
    return softmax(np.concatenate(scores)) @ np.vstack(members)


def softmax(scores):
    weights = np.exp(np.asarray(scores) - np.max(scores))
    return weights / weights.sum()


@pytest.fixture(scope="session")
def truth():
    helpers = (normal, measure, fourier, dense, log_prior, subsets, inclusion, softmax)
    return SimpleNamespace(**{helper.__name__: helper for helper in helpers})


@pytest.fixture
def rng():
    return np.random.default_rng(0)
