"""Priors that are not given."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sarsparse import fbmp


@pytest.mark.parametrize("real", [False, True])
def test_priors_are_learned_in_each_channel(truth, rng, real):
    A = truth.normal(rng, 300, 200, real=real)
    x, y = zip(*(truth.measure(rng, A, np.arange(20), noise) for noise in (0.1, 2.0)), strict=True)
    post = fbmp(A, [y[0], 50 * y[1]])
    assert post.p_active == pytest.approx(0.1, rel=0.1)
    assert_allclose(post.noise_var, [0.1, 2.0 * 50**2], rtol=0.2)
    assert_allclose(post.signal_var, (np.abs(x) ** 2).sum(axis=1) / 20 * [1, 50**2], rtol=0.1)


def test_what_is_given_is_kept(truth, rng):
    A = truth.normal(rng, 100, 60)
    y = A[:, :6] @ (3j + 0.3 * truth.normal(rng, 6)) + 0.1 * truth.normal(rng, 100)
    post = fbmp(A, y, noise_var=0.012, means=[3j, -3j])
    assert post.noise_var == 0.012
    assert post.supports[0].tolist() == list(range(6))
    assert post.mean_index[0].tolist() == [0] * 6
    assert 0.02 < post.signal_var < 0.2


@pytest.mark.parametrize("refine", [False, True])
@pytest.mark.parametrize("scale", [1e-20, 3.7, 1e20])
def test_rescaling_changes_no_probability(truth, rng, scale, refine):
    A = truth.fourier(16, 64)
    _, y = truth.measure(rng, A, [5, 30, 34], 0.01)
    post = fbmp(A, y, refine=refine)
    for scaled in (fbmp(A, scale * y, refine=refine), fbmp(scale * A, y, refine=refine)):
        assert_allclose(scaled.inclusion, post.inclusion, atol=1e-8)
        assert_allclose(scaled.probability, post.probability, atol=1e-8)


def test_noiseless_data_and_no_data(truth, rng):
    A = truth.normal(rng, 30, 60)
    x, y = truth.measure(rng, A, [4, 9, 50], 0.0)
    post = fbmp(A, y)
    assert post.supports[0].tolist() == [4, 9, 50]
    assert_allclose(post.mean, x, atol=1e-7)
    assert len(fbmp(A, 0 * y).supports[0]) == 0


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (5, 1), (2, 2)])
def test_the_smallest_problems(truth, rng, shape):
    post = fbmp(truth.normal(rng, *shape), truth.normal(rng, shape[0]))
    assert np.isfinite([post.mean, post.variance, post.inclusion]).all()
