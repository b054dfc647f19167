"""Noncoherent decoding, as model selection among blocks of columns."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from sarsparse.bayes.checks import bounded, numbers
from sarsparse.bayes.regression import fbmp
from sarsparse.errors import InputError


class Decoding(NamedTuple):
    best: int  # the hard decision
    probability: np.ndarray  # (J,) the soft one
    channel: np.ndarray  # MMSE estimate of h: (K,), or (K, C)


def decode(codebook: Any, y: Any, prior: Any = 1.0, **options: Any) -> Decoding:
    """Which of J codewords B was sent in y = B h + noise, with the channel h unknown.

    Args:
        codebook: (J, M, K) codeword matrices.
        y: (M,), or (M, C) for C receivers.
        prior: (J,) relative prior probabilities of the codewords.
        options: for `fbmp`: `signal_var`, `noise_var`, `means` for Ricean fading, and `criterion`.
    """
    codebook = numbers(codebook, "codebook")
    if codebook.ndim != 3 or codebook.size == 0:
        raise InputError(f"codebook must have shape (codewords, samples, taps), not {codebook.shape}")
    words, _, taps = codebook.shape
    log_prior = np.log(bounded(prior, "prior", words, 0)) * np.ones(words)
    # A block's prior is the product of its columns' odds.
    p_active = expit((log_prior - log_prior.max()) / taps).repeat(taps)
    blocks = np.arange(words * taps).reshape(words, taps)
    posterior = fbmp(np.hstack(list(codebook)), y, p_active, models=list(blocks), **options)
    return Decoding(
        int(posterior.supports[0][0] // taps), posterior.inclusion[::taps], posterior.mean[blocks].sum(axis=0)
    )
