"""Compiled pieces that every search shares. `problem.Problem` defines the notation."""

import ctypes
import math
from typing import Any

import numpy as np

from sarsparse import _jit

# Callers supply all memory: without reference counting, the kernels compile and run much faster.
kernel = _jit.kernel(_nrt=False, no_cfunc_wrapper=True)
helper = _jit.kernel(_nrt=False, no_cfunc_wrapper=True, no_cpython_wrapper=True)  # never called by Python

SMALLEST_PIVOT = 1e-14
PAGE = 4096  # bytes


def aligned(shape: tuple[int, ...], dtype: Any, eighths: int) -> np.ndarray:
    """An empty array that starts so many eighths into a page.

    Vector loops stall on rows that straddle cache lines, or that lie nearly whole pages apart.
    """
    memory: Any = np.empty(math.prod(shape) * dtype.itemsize + PAGE, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    return np.ndarray(shape, dtype, memory, (eighths * PAGE // 8 - address) % PAGE)


@helper
def power(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag


@helper
def pivot_gain(energy: float, pivot: float, adding: bool, occam: float) -> float:
    """One matrix's share of the score change when an atom enters or leaves, before the factor h.

    `energy` is the power of the atom's residual, summed over the channels that share the matrix.
    """
    if adding and pivot < SMALLEST_PIVOT:
        return -math.inf
    return energy / pivot - occam * math.log(abs(pivot))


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


@kernel
def scale_rows(gram: np.ndarray, left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """out[g, m, n] = left[g, m] · gram[g, m, n] · right[g, n], where one Gram matrix may serve all."""
    for g in range(out.shape[0]):
        for m in range(out.shape[1]):
            source, factor, scale, row = gram[g % gram.shape[0], m], left[g, m], right[g], out[g, m]
            for n in range(row.size):
                row[n] = source[n] * (factor * scale[n])


@kernel
def asymmetry(matrix: np.ndarray) -> float:
    """The largest entry of |matrix − matrixᴴ|."""
    worst = 0.0
    for m in range(matrix.shape[0]):
        for n in range(m + 1):
            worst = max(worst, power(matrix[m, n] - matrix[n, m].conjugate()))
    return math.sqrt(worst)


@kernel
def add_power(values: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """out += weights · |values|², with one weight or one for each value."""
    if weights.size == 1:
        weight = weights[0]
        for n in range(out.size):
            out[n] += weight * power(values[n])
    else:
        for n in range(out.size):
            out[n] += weights[n] * power(values[n])


@kernel
def coherent_pairs(
    rows: np.ndarray, least: float, largest: np.ndarray, pairs: np.ndarray, sizes: np.ndarray
) -> int:
    """Count the pairs m < n with some |rows[g, m, n]| over `least`, and list those for which there is room.

    `largest` (n,) is scratch.
    """
    found = 0
    for m in range(rows.shape[1]):
        powers = largest[m + 1 :]
        for n in range(powers.size):
            powers[n] = 0.0
        for g in range(rows.shape[0]):
            row = rows[g, m, m + 1 :]
            for n in range(powers.size):
                powers[n] = max(powers[n], power(row[n]))
        for n in range(powers.size):
            if powers[n] > least * least:
                if found < sizes.size:
                    pairs[0, found], pairs[1, found], sizes[found] = m, m + 1 + n, math.sqrt(powers[n])
                found += 1
    return found


@helper
def _extend_factor(
    row: np.ndarray, atoms: np.ndarray, k: int, inverse: np.ndarray, whitened: np.ndarray, occam: float
) -> float:
    """Fill row k of the inverse Cholesky factor from an atom's row of H, and return the atom's gain.

    whitened[k] comes as the atom's drive in each channel of this H, and is whitened in place.
    """
    pivot, energy = 1.0, 0.0
    for j in range(k):
        inverse[k, j] = 0.0
    for j in range(k):
        overlap = 0.0 * row[0]
        for i in range(j + 1):
            overlap += row[atoms[i]] * inverse[j, i].conjugate()
        for i in range(j + 1):
            inverse[k, i] -= overlap * inverse[j, i]
        pivot -= power(overlap)
        for c in range(whitened.shape[1]):
            whitened[k, c] -= overlap * whitened[j, c]
    inverse[k, k] = 1.0
    shrink = 1.0 / math.sqrt(max(pivot, SMALLEST_PIVOT))
    for j in range(k + 1):
        inverse[k, j] *= shrink
    for c in range(whitened.shape[1]):
        energy += power(whitened[k, c])
        whitened[k, c] *= shrink
    return pivot_gain(energy, pivot, True, occam)


@kernel
def fit_supports(form: Any, supports: np.ndarray, scratch: Any, fit: Any) -> None:
    """Fill a `Fit` of zeros. A support reuses the work on the leading atoms of the one before.

    `form` holds fields of a `Problem`. `scratch` holds arrays of shapes (K, K), (K, C / G) and (K,).
    """
    rows, slot, scale, drive, bias, half, occam = form
    (inverse, whitened, gains), (score, mean, variance) = scratch, fit
    sharing = whitened.shape[1]
    for g in range(rows.shape[0]):
        for s in range(supports.shape[0]):
            atoms, known, size = supports[s], s > 0, 0
            while size < atoms.size and atoms[size] >= 0:
                atom = atoms[size]
                known = known and atom == supports[s - 1, size]
                if not known:
                    for c in range(sharing):
                        whitened[size, c] = drive[g * sharing + c, atom]
                    gains[size] = _extend_factor(rows[g, slot[atom]], atoms, size, inverse, whitened, occam)
                score[s] += half * gains[size] + (bias[atom] if g == 0 else 0.0)
                for j in range(size + 1):
                    variance[g, s, j] += power(inverse[size, j])
                size += 1
            for k in range(size):
                variance[g, s, k] *= power(scale[g, atoms[k]])
            for c in range(sharing):
                out = mean[g * sharing + c, s]
                for k in range(size):
                    for j in range(k + 1):
                        out[j] += inverse[k, j].conjugate() * whitened[k, c]
                for k in range(size):
                    out[k] *= scale[g, atoms[k]]
