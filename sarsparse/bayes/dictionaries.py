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
ADJOINT_TOLERANCE = 1e-3  # relative error, which leaves room for fast transforms in single precision


class Dense:
    """An (M, N) array."""

    def __init__(self, matrix: Any) -> None:
        self.matrix, self.shape, self.dtype = matrix, matrix.shape, matrix.dtype

    def forward(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """A x, for the x that is `values` at `columns` and zero elsewhere.

        This and the next two take one vector, or several as rows.
        """
        return values @ self.matrix[:, columns].T

    def adjoint(self, samples: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray((samples.conj() @ self.matrix).conj())

    def gram_product(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """AᴴA x, for the same x."""
        return self.adjoint(self.forward(columns, values))

    def gram(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """That block of AᴴA."""
        left = self._columns(rows)
        if 4 * len(columns) > self.shape[1]:  # cheaper than copying so many columns
            block = left.conj().T @ self.matrix
            return block if np.array_equal(columns, np.arange(self.shape[1])) else block[:, columns]
        return left.conj().T @ self._columns(columns)

    def exact_energies(self, columns: np.ndarray) -> np.ndarray:
        return self.energies()[columns]

    def _columns(self, columns: np.ndarray) -> Any:
        return self.matrix.take(columns, axis=1)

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

    def _columns(self, columns: np.ndarray) -> Any:
        return self.matrix[:, columns]


class Implicit:
    """A linear operator, with its optional hooks `gram`, `gram_product` and `column_norms`."""

    def __init__(self, source: Any) -> None:
        self.source, self.operator = source, aslinearoperator(source)
        self.shape, self.dtype = self.operator.shape, np.result_type(self.operator.dtype, float)
        self.estimated = not hasattr(source, "column_norms") and min(self.shape) > EXACT_NORMS_LIMIT
        self._measured: dict[int, float] = {}

    def gram_product(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        if hasattr(self.source, "gram_product"):
            return self._hook("gram_product", self.shape[1:], columns, values)
        return self.adjoint(self.forward(columns, values))

    def adjoint(self, samples: np.ndarray) -> np.ndarray:
        try:
            return self._apply(self.operator.rmatvec, samples)
        except NotImplementedError:
            raise InputError("A has no adjoint: give it rmatvec") from None

    def check_adjoint(self, samples: np.ndarray, correlation: np.ndarray, energies: np.ndarray) -> None:
        """⟨A x, y⟩ must equal ⟨x, Aᴴy⟩ for a random x. `correlation` is what `rmatvec` made of `samples`."""
        x = np.random.default_rng(0).random(self.shape[1]) - 0.5
        x /= np.sqrt(np.where(energies > 0, energies, 1.0))
        image, terms = self._apply(self.operator.matvec, x), x * correlation
        rounding = ADJOINT_TOLERANCE**2 * np.linalg.norm(image) * np.linalg.norm(samples)
        if (
            not abs(np.vdot(image, samples) - terms.sum())
            <= ADJOINT_TOLERANCE * np.linalg.norm(terms) + rounding
        ):
            raise InputError(
                "A.rmatvec is not the adjoint of A.matvec: ⟨A x, y⟩ and ⟨x, Aᴴy⟩ differ. Look for a missing "
                "scale or conjugate, or for an inverse in place of the adjoint"
            )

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
            return self.exact_energies(np.arange(count))
        if samples <= EXACT_NORMS_LIMIT:
            probes = (np.eye(1, samples, m)[0] for m in range(samples))
        else:
            rng = np.random.default_rng(0)
            probes = (rng.standard_normal(samples) / np.sqrt(NORM_PROBES) for _ in range(NORM_PROBES))
        return sum((np.abs(self.adjoint(probe)) ** 2 for probe in probes), np.zeros(count))

    def exact_energies(self, columns: np.ndarray) -> np.ndarray:
        """Each costs a product, or a call of the hook `gram`, the first time."""
        for column in set(columns.tolist()) - self._measured.keys():
            own = np.array([column])
            if hasattr(self.source, "gram"):
                self._measured[column] = self.gram(own, own).real.item()
            else:
                self._measured[column] = float(np.linalg.norm(self.forward(own, np.ones(1))) ** 2)
        return np.array([self._measured[column] for column in columns.tolist()])

    def _hook(self, name: str, shape: tuple[int, ...], *arguments: np.ndarray) -> np.ndarray:
        result = numbers(getattr(self.source, name)(*arguments), f"A.{name}")
        if result.shape != shape:
            raise InputError(f"A.{name} gave shape {result.shape}, where {shape} was needed")
        return result

    def forward(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        x = np.zeros(self.shape[1], np.result_type(self.dtype, values))
        x[columns] = values
        return self._apply(self.operator.matvec, x)

    def _apply(self, product: Any, vector: np.ndarray) -> np.ndarray:
        if self.dtype.kind == "f" and vector.dtype.kind == "c":  # a real operator may drop imaginary parts
            return self._apply(product, vector.real.copy()) + 1j * self._apply(product, vector.imag.copy())
        result = np.asarray(product(vector.astype(self.dtype, copy=False)))
        if self.dtype.kind == "f" and result.dtype.kind == "c":
            if np.abs(result.imag).max() > ADJOINT_TOLERANCE * np.abs(result.real).max():
                raise InputError("A gives complex values, but its dtype is real")
            result = result.real
        return result.astype(self.dtype, copy=False)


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
