"""The kernels' own exp, ln and random numbers."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.stats import kstest

from sarsparse.bayes._elementary import exp, log, uniform


def test_exp_and_log_reach_double_precision(rng):
    x = np.concatenate([rng.uniform(-700, 700, 500), rng.normal(size=500), [0]])
    assert_allclose([exp(value) for value in x], np.exp(x), rtol=2e-13)
    assert_allclose([log(value) for value in np.exp(x)], np.log(np.exp(x)), rtol=1e-14)


def test_random_numbers_are_uniform():
    state = np.zeros(1, np.uint64)
    draws = np.array([uniform(state) for _ in range(5000)])
    assert kstest(draws, "uniform").pvalue > 0.01
    assert abs(np.corrcoef(draws[1:], draws[:-1])[0, 1]) < 0.05
