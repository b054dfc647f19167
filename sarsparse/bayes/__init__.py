"""Sparse Bayesian regression: ranked supports and calibrated probabilities for y = A x + noise."""

from sarsparse.bayes.bounds import pairwise_error_bound, support_separation
from sarsparse.bayes.decoding import Decoding, decode
from sarsparse.bayes.gram import fbmp_gram
from sarsparse.bayes.posterior import Posterior
from sarsparse.bayes.regression import fbmp

__all__ = [
    "Decoding",
    "Posterior",
    "decode",
    "fbmp",
    "fbmp_gram",
    "pairwise_error_bound",
    "support_separation",
]
