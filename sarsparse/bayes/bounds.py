"""How often noise makes a wrong support beat the true one."""

from typing import Any

import numpy as np
import scipy  # loads its slow module `integrate` on first use
from scipy.special import gammaincc, gammaln

from sarsparse.bayes.checks import indices, numbers, whole
from sarsparse.bayes.dictionaries import as_dictionary
from sarsparse.errors import InputError


def pairwise_error_bound(
    separation: Any, snr: Any, *, missed: int = 1, false: int = 1, penalty: float = 0.0, real: bool = False
) -> Any:
    """A bound, tight at high SNR, on the chance that a rival support outscores the true one.

    Supports are scored by ‖y − A x_LS‖²/σ² + η · size, and active coefficients have variance γσ².
    With h = ½ for real data and 1 for complex, and G ~ Gamma(h · false),

        P ≤ (αγ)^(−h · missed) · E[(G + h (missed − false) η)₊^(h · missed)] / Γ(h · missed + 1)

    Args:
        separation: α, from `support_separation`. For one unit-norm column against another, it is
            1 − coherence². It broadcasts against `snr`.
        snr: γ, as a power ratio and not in decibels.
        missed: how many true columns the rival lacks.
        false: how many other columns it has.
        penalty: η.
        real: whether the data is real.

    For C channels that share their columns, multiply `missed` and `false` by C. The result is at most 1.
    """
    separation, snr = numbers(separation, "separation"), numbers(snr, "snr")
    for name, value in (("separation", separation), ("snr", snr)):
        if value.dtype.kind == "c" or (value < 0).any():
            raise InputError(f"{name} must be real and not negative")
    half = 0.5 if real else 1.0
    order, shape = half * whole(missed, "missed", 0), half * whole(false, "false", 0)
    moment = _positive_moment(shape, (order - shape) * float(numbers(penalty, "penalty")), order)
    with np.errstate(divide="ignore"):
        return np.fmin(moment * (separation * snr) ** -order, 1.0)


def _positive_moment(shape: float, shift: float, order: float) -> float:
    """E[(G + shift)₊^order] / Γ(order + 1), for G ~ Gamma(shape)."""
    if shape == 0:
        return float(max(shift, 0) ** order * np.exp(-gammaln(order + 1)))
    if order == 0:
        return float(gammaincc(shape, max(-shift, 0)))

    def integrand(g: float) -> float:
        log_density = (shape - 1) * np.log(g) - g - gammaln(shape)
        return np.exp(log_density + order * np.log(g + shift) - gammaln(order + 1))

    low = max(-shift, 0)
    peak = low + shape + order
    return sum(scipy.integrate.quad(integrand, *span, epsabs=0)[0] for span in ((low, peak), (peak, np.inf)))


def support_separation(A: Any, support: Any, rival: Any) -> float:
    """α: the least eigenvalue of A_mᴴ Π A_m, for the missed columns A_m and Π projecting out the rival's."""
    dictionary = as_dictionary(A)
    rival = indices(rival, "rival", dictionary.shape[1])
    missed = np.setdiff1d(indices(support, "support", dictionary.shape[1]), rival)
    if not len(missed):
        return 1.0  # the bound does not depend on it
    cross = dictionary.gram(rival, missed)
    explained = cross.conj().T @ np.linalg.pinv(dictionary.gram(rival, rival), hermitian=True) @ cross
    return max(float(np.linalg.eigvalsh(dictionary.gram(missed, missed) - explained)[0]), 0.0)
