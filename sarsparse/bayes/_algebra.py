"""Compiled pieces that every search shares. `problem.Problem` defines the notation."""

import math
from typing import Any

import numpy as np

from sarsparse import _jit

# Callers supply all memory: without reference counting, the kernels compile and run much faster.
kernel = _jit.kernel(_nrt=False, no_cfunc_wrapper=True)
helper = _jit.kernel(_nrt=False, no_cfunc_wrapper=True, no_cpython_wrapper=True)  # never called by Python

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
def column_squares(matrix: np.ndarray, out: np.ndarray) -> None:
    """Add each column's sum of squares to `out`."""
    for m in range(matrix.shape[0]):
        for n in range(out.size):
            out[n] += matrix[m, n] * matrix[m, n]


@helper
def _extend_factor(
    row: np.ndarray, residual: complex, atoms: np.ndarray, k: int, inverse: np.ndarray, occam: float
) -> float:
    """Fill row k of the inverse Cholesky factor from an atom's row of H and drive; return its gain.

    The last column of `inverse` holds the whitened drive.
    """
    last, pivot = inverse.shape[1] - 1, 1.0
    for j in range(k):
        inverse[k, j] = 0.0
    for j in range(k):
        overlap = 0.0 * residual
        for i in range(j + 1):
            overlap += row[atoms[i]] * inverse[j, i].conjugate()
        for i in range(j + 1):
            inverse[k, i] -= overlap * inverse[j, i]
        pivot -= power(overlap)
        residual -= overlap * inverse[j, last]
    inverse[k, k] = 1.0
    shrink = 1.0 / math.sqrt(max(pivot, SMALLEST_PIVOT))
    for j in range(k + 1):
        inverse[k, j] *= shrink
    inverse[k, last] = residual * shrink
    return pivot_gain(residual, pivot, True, occam)


@kernel
def fit_supports(form: Any, supports: np.ndarray, inverse: np.ndarray, gains: np.ndarray, fit: Any) -> None:
    """Fill a `Fit` of zeros. A support reuses the work on the leading atoms of the one before.

    `form` holds fields of a `Problem`. `inverse` (K, K + 1) and `gains` (K,) are scratch.
    """
    rows, slot, scale, drive, bias, half, occam = form
    (count, width), (score, mean, variance) = supports.shape, fit
    for c in range(drive.shape[0]):
        for s in range(count):
            atoms, shared = supports[s], s > 0
            for k in range(width):
                atom = atoms[k]
                if atom < 0:
                    break
                shared = shared and atom == supports[s - 1, k]
                if not shared:
                    gains[k] = _extend_factor(rows[c, slot[atom]], drive[c, atom], atoms, k, inverse, occam)
                score[s] += half * gains[k] + (bias[atom] if c == 0 else 0.0)
                whitened = inverse[k, width]
                for j in range(k + 1):
                    mean[c, s, j] += inverse[k, j].conjugate() * whitened
                    variance[c, s, j] += power(inverse[k, j])
            for k in range(width):
                mean[c, s, k] *= scale[c, atoms[k]]
                variance[c, s, k] *= power(scale[c, atoms[k]])
