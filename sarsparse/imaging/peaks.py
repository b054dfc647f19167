"""Peaks of sampled curves."""

import numpy as np


def is_peak(values: np.ndarray) -> np.ndarray:
    """Marks the interior peaks along the last axis. Importing scipy.signal would double start-up."""
    marks, inner = np.zeros(values.shape, bool), values[..., 1:-1]
    marks[..., 1:-1] = (inner > values[..., :-2]) & (inner >= values[..., 2:])
    return marks
