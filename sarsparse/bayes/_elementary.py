"""exp, ln and random numbers in plain arithmetic, since a loop that calls a library is not vectorised."""

import math

import numpy as np

from sarsparse._jit import inlined

_LN2 = math.log(2)
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / k for k in range(19, 0, -2))
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_MANTISSA, _EXPONENT_BIAS = 52, 1023  # of a float64


@inlined
def exp(x: float) -> float:
    """Of x clipped to ±700."""
    x = min(max(x, -700.0), 700.0)
    twos = np.rint(x / _LN2)
    rest, total = x - twos * _LN2, 0.0
    for coefficient in _EXP_SERIES:
        total = total * rest + coefficient
    return total * np.int64((np.int64(twos) + _EXPONENT_BIAS) << _MANTISSA).view(np.float64)


@inlined
def log(x: float) -> float:
    """Of a positive, finite x = 2ᵏ m, as k ln 2 + 2 atanh((m − 1)/(m + 1))."""
    bits = np.float64(x).view(np.int64)
    twos = (bits - _ROOT_HALF) >> _MANTISSA
    mantissa = np.int64(bits - (twos << _MANTISSA)).view(np.float64)
    ratio, total = (mantissa - 1.0) / (mantissa + 1.0), 0.0
    for coefficient in _ATANH_SERIES:
        total = total * (ratio * ratio) + coefficient
    return twos * _LN2 + total * ratio


@inlined
def uniform(state: np.ndarray) -> float:
    """The next number in [0, 1) from the SplitMix64 generator, whose `state` is one uint64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53
