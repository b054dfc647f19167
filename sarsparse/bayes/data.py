"""What the engine needs to know of the measurements y_c = A_c x_c + noise, in C channels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sarsparse.bayes.checks import numbers
from sarsparse.bayes.dictionaries import Dense, Dictionary, Implicit, as_dictionary
from sarsparse.errors import InputError

LARGEST_NORM = (
    1e60  # of y or of a column, and its inverse the smallest; so that no square of a ratio overflows
)
MOST_CANDIDATES = 2**16  # columns, among which the members' rivals are counted
MOST_COSTLY_CANDIDATES = 2**12  # the same, where each one's norm costs a product with A


@dataclass
class Data:
    """Sufficient statistics."""

    gram: Callable[[np.ndarray, np.ndarray], np.ndarray]  # (rows, columns) → (C or 1, rows, columns) of AᴴA
    correlation: np.ndarray  # (C, N) Aᴴy
    column_energy: np.ndarray  # (C or 1, N) diagonal of AᴴA, perhaps estimated; 1 for a zero column
    energy: np.ndarray  # (C,) ‖y‖²
    samples: np.ndarray  # (C,) M
    single: bool  # y was one vector, so results have no channel axis
    zero: np.ndarray  # the columns that are zero in every channel
    patchy: bool = False  # whether any are zero in just some channels
    measure: Callable[[np.ndarray], np.ndarray] | None = None  # exact energies, if the above are estimated

    @property
    def half(self) -> float:
        return 1.0 if self.correlation.dtype.kind == "c" else 0.5

    @property
    def channels(self) -> int:
        return len(self.correlation)

    @property
    def count(self) -> int:
        return self.correlation.shape[1]

    @property
    def most_candidates(self) -> int:
        return MOST_COSTLY_CANDIDATES if self.measure else MOST_CANDIDATES

    @cached_property
    def brief_energy(self) -> np.ndarray:
        """`column_energy`, as (C or 1, 1) if all columns have the same."""
        low, high = (
            self.column_energy.min(axis=1, keepdims=True),
            self.column_energy.max(axis=1, keepdims=True),
        )
        return high if (high < low * (1 + 1e-12)).all() else self.column_energy

    def exact_energy(self, columns: np.ndarray) -> np.ndarray:
        """(C or 1, columns) of `column_energy`, not estimated."""
        energy = self.measure(columns) if self.measure else self.column_energy.take(columns, axis=1)
        return np.where(energy > 0, energy, 1.0)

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

    @property
    def hooked(self) -> bool:
        """Whether any Gram matrix is the user's own work."""
        return any(isinstance(A, Implicit) and hasattr(A.source, "gram") for A in self.dictionaries)

    def statistics(self) -> Data:
        with np.errstate(over="ignore", invalid="ignore"):
            energy = np.array([np.vdot(vector, vector).real for vector in self.vectors])
            for vector, size in zip(self.vectors, energy.tolist(), strict=True):
                if not LARGEST_NORM**-2 < size < LARGEST_NORM**2 and vector.any():
                    raise InputError(_out_of_range("y"))
            column_energy = _stacked([dictionary.energies() for dictionary in self.dictionaries])
            correlation = self._correlation()
        if not column_energy.max() < LARGEST_NORM**2:
            raise InputError(f"A holds NaN or infinity, or {_out_of_range('a column of A')}")
        if not np.isfinite(correlation.sum()):
            raise InputError("A gives NaN or infinity")
        self._check_adjoints(correlation, column_energy, int(energy.argmax()))

        zero, patchy = np.zeros(0, int), False
        if column_energy.min() < LARGEST_NORM**-2:
            faint = column_energy < LARGEST_NORM**-2
            if column_energy[faint].any() or (faint & (correlation != 0)).any():
                raise InputError(_out_of_range("a column of A"))
            zero, patchy = np.flatnonzero(faint.all(axis=0)), bool((faint != faint[0]).any())
            column_energy[faint] = 1.0
        samples = np.array([len(vector) for vector in self.vectors])
        estimated = any(isinstance(A, Implicit) and A.estimated for A in self.dictionaries)
        measure = self._measure if estimated else None
        return Data(
            self.gram, correlation, column_energy, energy, samples, self.single, zero, patchy, measure
        )

    def gram(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return _stacked([dictionary.gram(rows, columns) for dictionary in self.dictionaries])

    def gram_products(self, columns: np.ndarray, values: np.ndarray) -> Iterable[np.ndarray]:
        """(N,) AᴴA x in each channel in turn, with x equal to `values` (C, K) at `columns`."""
        return self._for_each(lambda A, x: A.gram_product(columns, x), values)

    def residuals(self, columns: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
        """y − A x in each channel, for the same x."""
        return [y - A.forward(columns, x) for (A, y), x in zip(self.pairs, values, strict=True)]

    def _correlation(self) -> np.ndarray:
        """(C, N) Aᴴy."""
        dtype = np.result_type(*{part.dtype for pair in self.pairs for part in pair})
        correlation = np.empty((len(self.vectors), self.dictionaries[0].shape[1]), dtype)
        for row, image in zip(
            correlation, self._for_each(lambda A, y: A.adjoint(y), self.vectors), strict=True
        ):
            row[:] = image
        return correlation

    def _measure(self, columns: np.ndarray) -> np.ndarray:
        return np.array([dictionary.exact_energies(columns) for dictionary in self.dictionaries])

    def _check_adjoints(self, correlation: np.ndarray, column_energy: np.ndarray, loudest: int) -> None:
        for own, dictionary in enumerate(self.dictionaries):
            if isinstance(dictionary, Implicit) and not getattr(dictionary.source, "trust_adjoint", False):
                c = loudest if len(self.dictionaries) == 1 else own
                dictionary.check_adjoint(self.vectors[c], correlation[c], column_energy[own])

    def _for_each(self, product: Callable[[Dictionary, Any], np.ndarray], rows: Any) -> Iterable[np.ndarray]:
        """Each channel's product with its row. An array takes all its channels at once."""
        first, *others = self.dictionaries
        if isinstance(first, Dense) and not others:
            return product(first, np.asarray(rows))
        return (product(A, row) for (A, _), row in zip(self.pairs, rows, strict=True))


def _stacked(arrays: list[np.ndarray]) -> np.ndarray:
    """One array is not copied."""
    return arrays[0][None] if len(arrays) == 1 else np.array(arrays)


def _out_of_range(name: str) -> str:
    return (
        f"the norm of {name} lies outside {1 / LARGEST_NORM:g} to {LARGEST_NORM:g}, where squares would "
        "overflow or vanish: change its units"
    )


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
