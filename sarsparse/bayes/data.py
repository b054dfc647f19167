"""What the engine needs to know of the measurements y_c = A_c x_c + noise, in C channels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sarsparse.bayes.checks import numbers
from sarsparse.bayes.dictionaries import Dense, Dictionary, as_dictionary
from sarsparse.errors import InputError


@dataclass
class Data:
    """Sufficient statistics."""

    gram: Callable[[np.ndarray, np.ndarray], np.ndarray]  # (rows, columns) → (C or 1, rows, columns) of AᴴA
    correlation: np.ndarray  # (C, N) Aᴴy
    column_energy: np.ndarray  # (C or 1, N) diagonal of AᴴA
    energy: np.ndarray  # (C,) ‖y‖²
    samples: np.ndarray  # (C,) M
    single: bool  # y was one vector, so results have no channel axis

    @property
    def half(self) -> float:
        return 1.0 if self.correlation.dtype.kind == "c" else 0.5

    @property
    def channels(self) -> int:
        return len(self.correlation)

    @property
    def count(self) -> int:
        return self.correlation.shape[1]

    def misfit(self, columns: np.ndarray, values: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        """(C,) ‖y − A x‖², from x and AᴴA x at the columns where x is not zero; both (C, K)."""
        return self.energy - np.vecdot(values, 2 * self.correlation[:, columns] - fitted).real


class Channels:
    """The user's dictionaries and measurement vectors, checked."""

    def __init__(self, A: Any, y: Any) -> None:
        several = isinstance(A, list | tuple) and len(A) > 0 and len(getattr(A[0], "shape", ())) == 2
        self.dictionaries: list[Dictionary] = [as_dictionary(source) for source in (A if several else [A])]
        self.vectors, self.single = _vectors(y)
        if len(self.dictionaries) not in (1, len(self.vectors)):
            raise InputError(f"A holds {len(A)} dictionaries, but y holds {len(self.vectors)} vectors")
        if len({dictionary.shape[1] for dictionary in self.dictionaries}) > 1:
            raise InputError("every dictionary in A must have the same number of columns")
        self.pairs = [(self.dictionaries[c % len(self.dictionaries)], y) for c, y in enumerate(self.vectors)]
        for dictionary, vector in self.pairs:
            if vector.shape != dictionary.shape[:1]:
                raise InputError(
                    f"y has vectors of shape {vector.shape}, but A has {dictionary.shape[0]} rows"
                )

    @property
    def shared_array(self) -> np.ndarray | None:
        """A itself, if it is one plain array for all channels."""
        first, *others = self.dictionaries
        return first.matrix if type(first) is Dense and not others else None

    def statistics(self) -> Data:
        column_energy = np.array([dictionary.energies() for dictionary in self.dictionaries])
        if not column_energy.max() < np.inf:
            raise InputError("A holds NaN or infinity")
        correlation = np.array([A.adjoint(y) for A, y in self.pairs])
        if not np.isfinite(correlation).all():
            raise InputError("A gives NaN or infinity")
        if column_energy.min() == 0:
            zero = np.flatnonzero(column_energy.min(axis=0) == 0)
            raise InputError(f"column {zero[0]} of A is zero ({len(zero)} such in all): leave it out")
        energy = np.array([np.vdot(vector, vector).real for vector in self.vectors])
        samples = np.array([len(vector) for vector in self.vectors])
        return Data(self.gram, correlation, column_energy, energy, samples, self.single)

    def gram(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return np.array([dictionary.gram(rows, columns) for dictionary in self.dictionaries])

    def gram_product(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """(C, N) AᴴA x, with x equal to `values` (C, K) at `columns`."""
        return np.array([A.gram_product(columns, x) for (A, _), x in zip(self.pairs, values, strict=True)])


def _vectors(y: Any) -> tuple[list[np.ndarray], bool]:
    """From one vector, a list of vectors, or an (M, C) matrix; and whether it was one vector."""
    if isinstance(y, list | tuple) and len(y) > 0 and getattr(y[0], "ndim", 0) > 0:
        return [numbers(vector, "y") for vector in y], False
    array = numbers(y, "y")
    if array.ndim not in (1, 2) or array.size == 0:
        raise InputError(
            f"y must be a vector (M,), a matrix (M, C) or a list of vectors, not of shape {array.shape}"
        )
    return ([array], True) if array.ndim == 1 else (list(array.T.copy()), False)
