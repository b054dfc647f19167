"""The scikit-learn regressor."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.utils.estimator_checks import check_estimator

from sarsparse.estimator import FBMPRegressor


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_passes_the_checks_of_scikit_learn():
    results = check_estimator(FBMPRegressor())
    assert sum(result["status"] == "passed" for result in results) > 40


def test_with_every_feature_in_it_is_the_textbook_linear_model(rng):
    X, new = rng.normal(3, 1, (12, 3)), rng.normal(3, 2, (5, 3))
    y = 7 + X @ [1, 0, -2] + 0.5 * rng.normal(size=12)
    design, rows = np.c_[np.ones(12), X], np.c_[np.ones(5), new]
    covariance = np.linalg.inv(design.T @ design / 0.25 + np.diag([0, 0.5, 0.5, 0.5]))
    weights = covariance @ design.T @ y / 0.25

    model = FBMPRegressor(p_active=1, signal_var=2.0, noise_var=0.25).fit(X, y)
    mean, deviation = model.predict(new, return_std=True)
    assert_allclose([model.intercept_, *model.coef_], weights)
    assert_allclose(mean, rows @ weights)
    assert_allclose(deviation**2, np.diag(rows @ covariance @ rows.T) + 0.25)


def test_units_offsets_and_constant_features_change_nothing(rng):
    X = np.c_[rng.normal(size=(60, 30)), np.full(60, 0.1)]
    X[:, 9] = X[:, 3] + 0.01 * rng.normal(size=60)
    y = X[:, [3, 17]] @ [1, -1] + 0.3 * rng.normal(size=60)
    units = 10 ** rng.uniform(-4, 4, 31)
    plain, moved = FBMPRegressor().fit(X, y), FBMPRegressor().fit((X + 50) * units, y + 1e6)
    assert_allclose(moved.inclusion_, plain.inclusion_, atol=1e-5)
    assert_allclose(moved.predict((X + 50) * units) - 1e6, plain.predict(X), atol=1e-5)
    assert moved.coef_[30] == moved.inclusion_[30] == 0
    assert sorted(sorted(found.columns) for found in moved.credible_sets()) == [[3, 9], [17]]


def test_the_standard_deviation_is_that_of_new_errors(rng):
    scores = []
    for _ in range(15):
        X = rng.normal(size=(250, 80))
        y = 5 + X[:, :5] @ rng.normal(size=5) + 0.5 * rng.normal(size=250)
        mean, deviation = FBMPRegressor().fit(X[:50], y[:50]).predict(X[50:], return_std=True)
        scores.append((y[50:] - mean) / deviation)
    assert np.std(scores) == pytest.approx(1, abs=0.12)


def test_without_an_intercept(rng):
    X = rng.normal(1, 1, (40, 10))
    model = FBMPRegressor(fit_intercept=False, always=[0]).fit(X, 2 * X[:, 4] + 0.01 * rng.normal(size=40))
    assert model.intercept_ == 0
    assert model.posterior_.supports[0].tolist() == [0, 4]
    assert model.coef_[4] == pytest.approx(2, abs=0.01)
