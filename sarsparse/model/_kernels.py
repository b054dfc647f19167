"""Compiled inner loops of the separable approximation and the Hessian."""

import numpy as np

from sarsparse._jit import kernel
from sarsparse._trig import cos_sin


@kernel
def plane_waves(waves: np.ndarray, offsets: np.ndarray, scales: np.ndarray, out: np.ndarray) -> None:
    """out[m, i, j] = scales[m, i] · exp(j waves[m] · offsets[:, j]), on the float32 view of `out`."""
    count = offsets.shape[1]
    cosines, sines = np.empty(count, np.float32), np.empty(count, np.float32)
    for m in range(len(waves)):
        u, v, w = waves[m, 0] / (2 * np.pi), waves[m, 1] / (2 * np.pi), waves[m, 2] / (2 * np.pi)
        for j in range(count):
            sines[j] = u * offsets[0, j] + v * offsets[1, j] + w * offsets[2, j]
        for j in range(count):
            cosines[j], sines[j] = cos_sin(sines[j])
        for i in range(scales.shape[1]):
            real, imag, target = scales[m, i].real, scales[m, i].imag, out[m, i]
            for j in range(count):
                target[2 * j] = real * cosines[j] - imag * sines[j]
                target[2 * j + 1] = real * sines[j] + imag * cosines[j]


@kernel
def mirror(matrix: np.ndarray) -> None:
    """Complete a Hermitian matrix from its lower triangle."""
    for start in range(0, len(matrix), 16):
        for j in range(start, len(matrix)):
            for i in range(start, min(start + 16, j)):
                matrix[i, j] = matrix[j, i].conjugate()


@kernel
def add_normal(
    in_range: np.ndarray,
    in_track: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    row_weights: np.ndarray,
    column_weights: np.ndarray,
    upper: bool,
    out: np.ndarray,
) -> None:
    """out += 2 Re Σ_channel conj(row weight) · column weight · ⟨row, column⟩, or its `upper` triangle.

    ⟨row, column⟩ is an entry of `in_range` times one of `in_track`, which `rows` and `columns` pick. These
    are (2, parameter) and unsigned, and weights are (channel, parameter).
    """
    count = columns.shape[1]
    weighted = np.empty((len(column_weights), 2, count), np.float32)
    products = np.empty(count, np.complex64)
    for i in range(rows.shape[1]):
        first = i if upper else 0
        if i == 0 or rows[0, i] != rows[0, i - 1] or rows[1, i] != rows[1, i - 1]:
            ranges, tracks = in_range[rows[0, i]], in_track[rows[1, i]]
            by_range, by_track, own = columns[0, first:], columns[1, first:], products[first:]
            for j in range(len(own)):
                own[j] = ranges[by_range[j]] * tracks[by_track[j]]
            for channel in range(len(column_weights)):
                reals, imags = weighted[channel, 0, first:], weighted[channel, 1, first:]
                weights = column_weights[channel, first:]
                for j in range(len(own)):
                    value = own[j] * weights[j]
                    reals[j], imags[j] = value.real, value.imag
        target = out[i, first:count]
        for channel in range(len(row_weights)):
            weight = row_weights[channel, i] + row_weights[channel, i]
            if weight != 0:
                reals, imags = weighted[channel, 0, first:], weighted[channel, 1, first:]
                for j in range(len(target)):
                    target[j] += weight.real * reals[j] + weight.imag * imags[j]


@kernel
def block_products(upper: np.ndarray, free: np.ndarray, out: np.ndarray) -> None:
    """The diagonal blocks (scatterer, parameter, parameter) of U Uᵀ, whose rows are the `free` parameters."""
    row = 0
    for k in range(len(free)):
        first = row
        for a in range(free.shape[1]):
            if free[k, a]:
                other = first
                for b in range(a + 1):
                    if free[k, b]:
                        left, right, total = upper[row, row:], upper[other, row:], 0.0
                        for j in range(len(left)):
                            total += np.float64(left[j]) * right[j]
                        out[k, a, b] = out[k, b, a] = total
                        other += 1
                row += 1


@kernel
def block_pivots(upper: np.ndarray, block: np.ndarray, loading: float) -> np.ndarray:
    """The diagonal of the Cholesky factors of a matrix's diagonal blocks, with the diagonal times `loading`.

    `block` numbers the leading rows of the `upper` triangle, in runs.
    """
    pivots, factor = (
        np.empty(len(block)),
        np.empty((len(block), np.bincount(block).max() if len(block) else 0)),
    )
    first = 0
    for row in range(len(block)):
        if block[row] != block[first]:
            first = row
        for column in range(first, row + 1):
            total = upper[column, row] * (loading if column == row else 1.0)
            for inner in range(column - first):
                total -= factor[row, inner] * factor[column, inner]
            if column == row:
                pivots[row] = np.sqrt(max(total, (loading - 1) * upper[row, row]))
            factor[row, column - first] = pivots[row] if column == row else total / pivots[column]
    return pivots
