"""Sparse Bayesian regression: ranked supports and calibrated probabilities for y = A x + noise."""

from sarsparse.bayes.bounds import pairwise_error_bound, support_separation
from sarsparse.bayes.gram import fbmp_gram
from sarsparse.bayes.posterior import Posterior

__all__ = ["Posterior", "fbmp_gram", "pairwise_error_bound", "support_separation"]
