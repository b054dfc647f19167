"""Arguments as clean arrays, or an error that names them."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy.linalg import get_lapack_funcs

from sarsparse.bayes._algebra import asymmetry, scale_rows
from sarsparse.errors import InputError

VARIANCES = (1e-300, 1e300)  # the range in which their inverses do not overflow
GRAM_TOLERANCE = (
    0.005  # in coherences and their eigenvalues, which leaves room for an approximate Gram matrix
)


def numbers(value: Any, name: str, finite: bool = True) -> np.ndarray:
    """A C-ordered float64 or complex128 array."""
    if np.ma.is_masked(value):
        raise InputError(f"{name} has masked entries: leave them out, or fill them")
    try:
        array = np.asarray(value)
        array = np.asarray(array, complex if array.dtype.kind == "c" else float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
    # The sum of squares is far quicker, but can also be infinite because it overflows.
    if finite and not np.vdot(array, array).real < np.inf and not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity")
    return array


def bounded(
    value: Any, name: str, length: int, low: float = -np.inf, high: float = np.inf, closed: bool = False
) -> np.ndarray:
    """One real number, or `length` of them, as (1,) or (length,). They may equal a bound only if `closed`."""
    if isinstance(value, float) and low < value < high:
        return np.array([value])
    array = np.atleast_1d(numbers(value, name))
    if array.shape not in ((1,), (length,)):
        raise InputError(f"{name} must be one number or {length} of them, not of shape {array.shape}")
    below = np.less_equal if closed else np.less
    if array.dtype.kind == "c" or not (below(low, array) & below(array, high)).all():
        raise InputError(
            f"{name} must be real, and lie {'' if closed else 'strictly '}between {low:g} and {high:g}"
        )
    return array


def check_gram(gram: np.ndarray, name: str) -> None:
    """Each of the (C, n, n) matrices must be Hermitian and positive semidefinite, in any units."""
    for matrix in gram if gram.size else ():
        energy = np.abs(matrix.diagonal())
        scale = 1 / np.sqrt(np.maximum(energy, 1e-12 * energy.max() or 1e-300))[None]
        unit = np.empty((1, *matrix.shape), matrix.dtype)
        scale_rows(np.ascontiguousarray(matrix)[None], scale, scale, unit)
        if not asymmetry(unit[0]) <= GRAM_TOLERANCE:
            raise InputError(f"{name} must be Hermitian, as AᴴA is")
        unit.ravel()[:: len(matrix) + 1] += GRAM_TOLERANCE
        if get_lapack_funcs("potrf", [unit])(unit[0].T, lower=True, clean=False, overwrite_a=True)[1]:
            raise InputError(f"{name} must be positive semidefinite, as AᴴA is, but it is indefinite")


def whole(value: Any, name: str, least: int, most: float = np.inf) -> int:
    if not isinstance(value, int | Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most}, not {value!r}")
    return int(value)


def indices(value: Any, name: str, count: int) -> np.ndarray:
    """Distinct column numbers, given as such or as a (count,) bool mask."""
    array = np.atleast_1d(sorted(value) if isinstance(value, set | frozenset) else value)
    if array.dtype == bool and array.shape == (count,):
        return np.flatnonzero(array)
    if array.size and (array.ndim != 1 or array.dtype.kind not in "iu"):
        raise InputError(f"{name} must be a list of column numbers, or a mask of {count} booleans")
    if array.size and (array.min() < 0 or array.max() >= count or len(np.unique(array)) < len(array)):
        raise InputError(f"{name} must hold distinct column numbers from 0 to {count - 1}")
    return array.astype(int).ravel()
