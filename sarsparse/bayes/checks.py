"""Arguments as clean arrays, or an error that names them."""

from numbers import Integral
from typing import Any

import numpy as np

from sarsparse.errors import InputError


def numbers(value: Any, name: str, finite: bool = True) -> np.ndarray:
    """A C-ordered float64 or complex128 array."""
    if np.ma.is_masked(value):
        raise InputError(f"{name} has masked entries: leave them out, or fill them")
    try:
        array = np.asarray(value)
        array = np.asarray(array, complex if array.dtype.kind == "c" else float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
    if finite and np.count_nonzero(np.isfinite(array)) < array.size:
        raise InputError(f"{name} holds NaN or infinity")
    return array


def bounded(value: Any, name: str, length: int, low: float = -np.inf, high: float = np.inf) -> np.ndarray:
    """One real number, or `length` of them, strictly between the bounds; as (1,) or (length,)."""
    if isinstance(value, float) and low < value < high:
        return np.array([value])
    array = np.atleast_1d(numbers(value, name))
    if array.shape not in ((1,), (length,)):
        raise InputError(f"{name} must be one number or {length} of them, not of shape {array.shape}")
    if array.dtype.kind == "c" or not ((array > low) & (array < high)).all():
        raise InputError(f"{name} must be real, and lie strictly between {low:g} and {high:g}")
    return array


def whole(value: Any, name: str, least: int, most: float = np.inf) -> int:
    if not isinstance(value, int | Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most}, not {value!r}")
    return int(value)


def indices(value: Any, name: str, count: int) -> np.ndarray:
    """Distinct column numbers, given as such or as a (count,) bool mask."""
    array = np.asarray(sorted(value) if isinstance(value, set | frozenset) else value)
    if array.dtype == bool and array.shape == (count,):
        return np.flatnonzero(array)
    if array.size and (array.ndim != 1 or array.dtype.kind not in "iu"):
        raise InputError(f"{name} must be a list of column numbers, or a mask of {count} booleans")
    if array.size and (array.min() < 0 or array.max() >= count or len(np.unique(array)) < len(array)):
        raise InputError(f"{name} must hold distinct column numbers from 0 to {count - 1}")
    return array.astype(int).ravel()
