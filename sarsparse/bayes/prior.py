"""The signal model's hyperparameters."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit


class Prior(NamedTuple):
    """An active coefficient is Gaussian about one of `means`, each as likely; the others are 0.

    An axis over the N columns has length 1 where all columns share the value.
    """

    log_odds: np.ndarray  # (N,) ln(p / (1 − p))
    signal_var: np.ndarray  # (C, N)
    noise_var: np.ndarray  # (C,)
    means: np.ndarray  # (Q,)

    @property
    def p_active(self) -> np.ndarray:
        return expit(self.log_odds)


def of_columns(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Index the last axis, unless all columns share its one value."""
    return values if values.shape[-1] == 1 else values.take(columns, axis=-1)


def column_sum(values: np.ndarray, count: int) -> float:
    """The sum over `count` columns of (count,) values, or of the (1,) value that they share."""
    return float(values[0] * count if len(values) == 1 else values.sum())
