"""The Bayesian engine as a scikit-learn regressor. It needs the `sklearn` extra."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from sarsparse.bayes import fbmp
from sarsparse.bayes.credible import CredibleSet


class FBMPRegressor(RegressorMixin, BaseEstimator):
    """Linear regression with a spike-and-slab prior, averaged over which features matter.

    The model is y = X w + intercept + noise. Each weight is zero, or with probability `p_active` Gaussian.
    Priors left as None are learned, and then do not depend on the features' units, so X needs no scaling.

    Args:
        p_active: prior probability that a feature matters; one number, or one for each.
        signal_var: variance of a weight that is not zero; one number, or one for each feature.
        noise_var: variance of the noise.
        always: numbers of the features that are in every model.
        fit_intercept: whether there is an intercept. Its prior is flat.
        beam: survivors at each level of the tree search.
        random_state: of the sampler.

    Attributes:
        coef_: (features,) the posterior mean of w.
        intercept_: that of the intercept.
        inclusion_: (features,) the probability that each matters.
        noise_var_: as given or learned.
        posterior_: the whole `Posterior` of w, with its ranked supports and its `doubts`.
    """

    def __init__(
        self,
        *,
        p_active: Any = None,
        signal_var: Any = None,
        noise_var: float | None = None,
        always: Any = None,
        fit_intercept: bool = True,
        beam: int = 5,
        random_state: Any = 0,
    ) -> None:
        self.p_active = p_active
        self.signal_var = signal_var
        self.noise_var = noise_var
        self.always = always
        self.fit_intercept = fit_intercept
        self.beam = beam
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> "FBMPRegressor":
        """X is a dense (samples, features) array or table, and y is (samples,)."""
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        y = y.astype(np.float64)
        self._centre, level, self._level_share = np.zeros(X.shape[1]), 0.0, 0.0
        if self.fit_intercept:
            self._centre, level, self._level_share = X.mean(axis=0), y.mean(), 1 / len(y)
            X, y = _contrasts(X), _contrasts(y)
        seed = check_random_state(self.random_state).randint(2**31)
        priors = self.p_active, self.signal_var, self.noise_var
        self.posterior_ = fbmp(X, y, *priors, beam=self.beam, always=self.always, seed=seed)
        self.coef_ = self.posterior_.mean
        self.intercept_ = float(level - self._centre @ self.coef_)
        self.inclusion_ = self.posterior_.inclusion
        self.noise_var_ = float(self.posterior_.noise_var)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """(samples,) the posterior mean of y; and if asked its standard deviation.

        That includes the noise, and the doubt about the intercept, the weights and which features matter.
        """
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        mean = X @ self.coef_ + self.intercept_
        if not return_std:
            return mean
        used = np.flatnonzero(self.posterior_.variance)
        centred = X[:, used] - self._centre[used]
        spread = np.vecdot(centred @ self.posterior_.covariance(used), centred)
        return mean, np.sqrt(np.maximum(spread, 0) + self.noise_var_ * (1 + self._level_share))

    def credible_sets(self, level: float = 0.95, purity: float = 0.5) -> list[CredibleSet]:
        """Disjoint sets of features, correlated to `purity` or more, that each hold one that matters."""
        check_is_fitted(self)
        return self.posterior_.credible_sets(level, purity)


def _contrasts(values: np.ndarray) -> np.ndarray:
    """n − 1 orthonormal combinations of n rows, to which a constant adds nothing (a Householder reflection).

    Fitting these integrates out the intercept exactly. Centring alone would count one sample too many.
    """
    steps = values[1:] - values[0]  # so that a constant feature becomes exactly zero
    return steps - steps.sum(axis=0) / (len(values) + np.sqrt(len(values)))
