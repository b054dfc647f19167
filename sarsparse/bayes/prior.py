"""The signal model's hyperparameters."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit


class Prior(NamedTuple):
    """An active coefficient is Gaussian about one of `means`, each as likely; the others are 0.

    An axis over the N columns has length 1 where all columns share the value.
    """

    log_odds: np.ndarray  # (N,) ln(p / (1 − p)): ∞ for a column that is always in, −∞ for one that never is
    signal_var: np.ndarray  # (C or 1, N)
    noise_var: np.ndarray  # (C,)
    means: np.ndarray  # (Q,)

    @property
    def p_active(self) -> np.ndarray:
        return expit(self.log_odds)

    @property
    def always(self) -> np.ndarray:
        """The columns that are in every support."""
        return (self.log_odds == np.inf).nonzero()[0]


class Given(NamedTuple):
    """What the caller knows of a `Prior`. None stands for what is to be learned."""

    log_odds: np.ndarray | None  # finite
    signal_var: np.ndarray | None
    noise_var: np.ndarray | None
    means: np.ndarray
    always: np.ndarray  # columns that are in every support
    never: np.ndarray  # and in none
    columns: int  # N
    shared: bool  # whether all channels have the same learned variances

    @property
    def prior(self) -> Prior | None:
        """The prior, if nothing is left to learn."""
        if self.log_odds is None or self.signal_var is None or self.noise_var is None:
            return None
        return Prior(self.pinned(self.log_odds), self.signal_var, self.noise_var, self.means)

    @property
    def free(self) -> int:
        """How many columns may be in or out."""
        return self.columns - len(self.always) - len(self.never)

    @property
    def alike(self) -> bool:
        """Whether all channels will have the same variances."""
        variances = (self.signal_var, self.noise_var)
        return all(self.shared if values is None else is_alike(values) for values in variances)

    def pinned(self, log_odds: np.ndarray) -> np.ndarray:
        """These log odds, made infinite for the columns that are always or never in."""
        if self.free == self.columns:
            return log_odds
        log_odds = log_odds * np.ones(self.columns)
        log_odds[self.always], log_odds[self.never] = np.inf, -np.inf
        return log_odds


def is_alike(values: np.ndarray) -> bool:
    """Whether all channels, along the first axis, have the same values."""
    return len(values) == 1 or bool((values == values[0]).all())


def of_columns(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Index the last axis, unless all columns share its one value."""
    return values if values.shape[-1] == 1 else values.take(columns, axis=-1)


def column_sum(values: np.ndarray, count: int) -> float:
    """The sum over `count` columns of (count,) values, or of the (1,) value that they share."""
    return float(values[0] * count if len(values) == 1 else values.sum())
