"""Compiled inner loops of the joint fit."""

import numpy as np

from sarsparse.dictionary._kernels import kernel


@kernel
def add_normal(
    in_range: np.ndarray,
    in_track: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    row_weights: np.ndarray,
    column_weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """out += 2 Re Σ_channel conj(row weight) · column weight · ⟨row, column⟩; indices are (2, parameter)."""
    for i in range(rows.shape[1]):
        ranges, tracks = in_range[rows[0, i]], in_track[rows[1, i]]
        for j in range(columns.shape[1]):
            weight = 0j
            for channel in range(row_weights.shape[1]):
                weight += row_weights[i, channel].conjugate() * column_weights[j, channel]
            out[i, j] += 2 * (weight * ranges[columns[0, j]] * tracks[columns[1, j]]).real
