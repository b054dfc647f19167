"""Compiled look-ups in a point-spread function.

A voxel's key is its offset in the flattened function, so that AᴴA[m, n] = spread[key_m − key_n]. Only the
offsets from 0 up are stored, since the others are their conjugates.
"""

import numpy as np

from sarsparse._jit import kernel


@kernel
def look_up(spread: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """The block of AᴴA between two lists of keys."""
    for i in range(rows.size):
        for j in range(columns.size):
            offset = rows[i] - columns[j]
            out[i, j] = spread[offset] if offset >= 0 else spread[-offset].conjugate()


@kernel
def superpose(
    spread: np.ndarray, lines: np.ndarray, columns: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    """out += AᴴA[:, columns] · values. Row i of `out` holds the voxels whose keys run up from lines[i]."""
    length = out.shape[1]  # unsigned indices, below, let the loops vectorise
    for i in range(lines.size):
        for k in range(columns.size):
            offset, value = lines[i] - columns[k], values[k]
            split = min(max(-offset, 0), length)
            for n in range(split):
                out[i, n] += value * spread[np.uint64(-offset - n)].conjugate()
            for n in range(length - split):
                out[i, np.uint64(split + n)] += value * spread[np.uint64(offset + split + n)]
