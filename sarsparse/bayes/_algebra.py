"""Compiled pieces that every search shares. `problem.Problem` defines the notation."""

import math
from typing import Any

import numba
import numpy as np

# Infinite scores mark inadmissible supports, so the flags that assume finite values stay off. Callers
# supply all memory: without reference counting, the kernels compile and run much faster.
_OPTIONS: dict[str, Any] = {
    "cache": True,
    "error_model": "numpy",
    "fastmath": {"arcp", "contract", "nsz", "reassoc"},
    "no_cfunc_wrapper": True,
    "nogil": True,
    "_nrt": False,
}
kernel = numba.njit(**_OPTIONS)
_HELPER_OPTIONS: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
helper = numba.njit(**_HELPER_OPTIONS)  # for kernels to call, and never Python

SMALLEST_PIVOT = 1e-14


@helper
def power(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag


@helper
def pivot_gain(residual: complex, pivot: float, adding: bool, occam: float) -> float:
    """One channel's share of the score change when an atom enters or leaves, before the factor h."""
    if adding and pivot < SMALLEST_PIVOT:
        return -math.inf
    return power(residual) / pivot - occam * math.log(abs(pivot))


@helper
def accumulate(out: np.ndarray, weights: np.ndarray, rows: np.ndarray, index: np.ndarray, count: int) -> None:
    """out += Σ weights[k] · rows[index[k]] for k < count, four rows to each pass over `out`."""
    for k in range(0, count - 3, 4):
        a, b, c, d = index[k], index[k + 1], index[k + 2], index[k + 3]
        wa, wb, wc, wd = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for n in range(out.size):
            out[n] += wa * rows[a, n] + wb * rows[b, n] + wc * rows[c, n] + wd * rows[d, n]
    for k in range(count - count % 4, count):
        a, wa = index[k], weights[k]
        for n in range(out.size):
            out[n] += wa * rows[a, n]


@kernel
def fit_channel(
    rows: np.ndarray,
    slot: np.ndarray,
    drive: np.ndarray,
    occam: float,
    supports: np.ndarray,
    inverse: np.ndarray,
    gains: np.ndarray,
    gain: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
) -> None:
    """Add each support's bᴴH⁻¹b − occam · ln det H to `gain`; fill H⁻¹b and diag H⁻¹.

    `inverse` receives the inverse Cholesky factor a row at a time, so that a support reuses the rows
    of the leading atoms that it shares with the one before. Its last column holds the whitened drive,
    and `gains` each row's term.
    """
    width = supports.shape[1]
    for s in range(supports.shape[0]):
        shared = s > 0
        for k in range(width):
            atom = supports[s, k]
            if atom < 0:
                break
            shared = shared and atom == supports[s - 1, k]
            if not shared:
                for j in range(k):
                    inverse[k, j] = 0.0
                pivot, residual = 1.0, drive[atom]
                for j in range(k):
                    overlap = 0.0 * residual
                    for i in range(j + 1):
                        overlap += rows[slot[atom], supports[s, i]] * inverse[j, i].conjugate()
                    for i in range(j + 1):
                        inverse[k, i] -= overlap * inverse[j, i]
                    pivot -= power(overlap)
                    residual -= overlap * inverse[j, width]
                gains[k] = pivot_gain(residual, pivot, True, occam)
                inverse[k, k] = 1.0
                shrink = 1.0 / math.sqrt(max(pivot, SMALLEST_PIVOT))
                for j in range(k + 1):
                    inverse[k, j] *= shrink
                inverse[k, width] = residual * shrink
            gain[s] += gains[k]
            for j in range(k + 1):
                mean[s, j] += inverse[k, j].conjugate() * inverse[k, width]
                variance[s, j] += power(inverse[k, j])
