"""Arrays, sparse matrices and linear operators behind one small interface."""

from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import aslinearoperator

from sarsparse.bayes._algebra import column_squares
from sarsparse.bayes.checks import numbers
from sarsparse.errors import InputError

EXACT_NORMS_LIMIT = 2048  # products that exact column norms may cost
NORM_PROBES = 64


class Dense:
    """An (M, N) array."""

    def __init__(self, matrix: Any) -> None:
        self.matrix, self.shape, self.dtype = matrix, matrix.shape, matrix.dtype

    def gram_product(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """AᴴA x, for the x that is `values` at `columns` and zero elsewhere."""
        return self.adjoint(self.matrix[:, columns] @ values)

    def adjoint(self, samples: np.ndarray) -> np.ndarray:
        return (samples.conj() @ self.matrix).conj()

    def gram(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """That block of AᴴA."""
        left = self.matrix[:, rows].conj().T
        if 4 * len(columns) > self.shape[1]:  # cheaper than copying so many columns
            return (left @ self.matrix)[:, columns]
        return left @ self.matrix[:, columns]

    def energies(self) -> np.ndarray:
        """The squared norm of each column."""
        parts = self.matrix.view(float)
        squares = np.zeros(parts.shape[1])
        column_squares(parts, squares)
        return squares[::2] + squares[1::2] if self.dtype.kind == "c" else squares


class Sparse(Dense):
    """A compressed-column sparse array."""

    def gram(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return super().gram(rows, columns).toarray()  # type: ignore[attr-defined]

    def energies(self) -> np.ndarray:
        return (abs(self.matrix) ** 2).sum(axis=0)


class Implicit:
    """A linear operator, with its optional hooks `gram`, `gram_product` and `column_norms`."""

    def __init__(self, source: Any) -> None:
        self.source, self.operator = source, aslinearoperator(source)
        self.shape, self.dtype = self.operator.shape, np.result_type(self.operator.dtype, float)

    def gram_product(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        if hasattr(self.source, "gram_product"):
            return self._hook("gram_product", self.shape[1:], columns, values)
        return self.adjoint(self._forward(columns, values))

    def adjoint(self, samples: np.ndarray) -> np.ndarray:
        return self._apply(self.operator.rmatvec, samples)

    def gram(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if hasattr(self.source, "gram"):
            block = self._hook("gram", (len(rows), len(columns)), rows, columns)
            return block.real if self.dtype.kind == "f" else block
        block = np.empty((len(rows), len(columns)), self.dtype)
        for i, row in enumerate(rows):
            block[i] = self.gram_product(row[None], np.ones(1))[columns].conj()
        return block

    def energies(self) -> np.ndarray:
        """Exact, except for a large operator without the hook: its estimates serve only for screening."""
        samples, count = self.shape
        if hasattr(self.source, "column_norms"):
            return np.abs(self._hook("column_norms", (count,))) ** 2
        if count <= min(samples, EXACT_NORMS_LIMIT):
            return np.array([np.linalg.norm(self._forward(n, np.ones(()))) ** 2 for n in np.arange(count)])
        if samples <= EXACT_NORMS_LIMIT:
            probes = (np.eye(1, samples, m)[0] for m in range(samples))
        else:
            rng = np.random.default_rng(0)
            probes = (rng.standard_normal(samples) / np.sqrt(NORM_PROBES) for _ in range(NORM_PROBES))
        return sum((np.abs(self.adjoint(probe)) ** 2 for probe in probes), np.zeros(count))

    def _hook(self, name: str, shape: tuple[int, ...], *arguments: np.ndarray) -> np.ndarray:
        result = numbers(getattr(self.source, name)(*arguments), f"A.{name}")
        if result.shape != shape:
            raise InputError(f"A.{name} gave shape {result.shape}, where {shape} was needed")
        return result

    def _forward(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        x = np.zeros(self.shape[1], np.result_type(self.dtype, values))
        x[columns] = values
        return self._apply(self.operator.matvec, x)

    def _apply(self, product: Any, vector: np.ndarray) -> np.ndarray:
        if self.dtype.kind == "f" and vector.dtype.kind == "c":  # a real operator may drop imaginary parts
            return self._apply(product, vector.real.copy()) + 1j * self._apply(product, vector.imag.copy())
        return np.asarray(product(vector.astype(self.dtype, copy=False)), self.dtype)


Dictionary = Dense | Implicit


def as_dictionary(source: Any) -> Dictionary:
    if hasattr(source, "matvec"):
        return Implicit(source)
    sparse = not isinstance(source, np.ndarray) and scipy.sparse.issparse(source)
    matrix = source if sparse else numbers(source, "A", finite=False)
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(
            f"A must be a matrix with at least one row and one column, not of shape {matrix.shape}"
        )
    if sparse:
        return Sparse(scipy.sparse.csc_array(matrix, dtype=np.result_type(matrix.dtype, float)))
    return Dense(matrix)
