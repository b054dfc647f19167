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
    assert_allclose(post.signal_var.mean(axis=0), (np.abs(x) ** 2).sum(axis=1) / 20 * [1, 50**2], rtol=0.1)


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


@pytest.mark.parametrize("count", [60, 2500])
@pytest.mark.parametrize("seed", range(3))
def test_learned_priors_ignore_the_units_of_columns(seed, count):
    rng = np.random.default_rng(seed)
    A, units = rng.normal(size=(60, count)), 10 ** rng.uniform(-6, 6, count)
    y = A[:, [5, 20, 50]] @ [1, -1.5, 2] + 0.1 * rng.normal(size=60)
    plain, scaled = fbmp(A, y), fbmp(A * units, y)
    assert scaled.supports[0].tolist() == [5, 20, 50]
    assert_allclose(scaled.inclusion, plain.inclusion, atol=1e-6)
    assert_allclose(scaled.mean * units, plain.mean, atol=1e-6)
    again = fbmp(A * units, y, scaled.p_active, scaled.signal_var, scaled.noise_var)
    assert again.log_joint[0] == pytest.approx(scaled.log_joint[0])


@pytest.mark.parametrize("count", [300, 2500])
def test_many_snapshots_share_one_noise_level(truth, rng, count):
    """Each snapshot alone is too noisy to show the support."""
    A = truth.normal(rng, 40, count) / np.sqrt(40)
    Y = A[:, [3, 100, 200]] @ truth.normal(rng, 3, 150) + 0.8 * truth.normal(rng, 40, 150)
    post = fbmp(A, Y, shared=True)
    assert post.supports[0].tolist() == [3, 100, 200]
    assert np.ptp(post.noise_var) == 0
    assert post.noise_var[0] == pytest.approx(0.64, rel=0.05)
    assert post.signal_var.mean() == pytest.approx(1, rel=0.25)
    assert len(post._problem.rows) == 1  # one precision matrix serves all


@pytest.mark.parametrize("refine", [False, True])
def test_one_precision_matrix_gives_what_one_for_each_channel_does(truth, rng, refine):
    A = truth.fourier(8, 24)
    Y = A[:, [3, 6, 15]] @ truth.normal(rng, 3, 5) + 0.7 * truth.normal(rng, 8, 5)
    one, each = (fbmp(B, Y, 0.1, 1.0, 0.5, refine=refine) for B in (A, [A] * 5))
    for name in ("log_joint", "inclusion", "mean", "variance"):
        assert_allclose(getattr(one, name), getattr(each, name), atol=1e-8)
    assert_allclose(one.covariance([3, 4]), each.covariance([3, 4]), atol=1e-8)
    assert_allclose(one.sample(3), each.sample(3), atol=1e-8)


def test_many_faint_columns_are_not_taken_for_noise(truth, rng):
    """At 3 dB hardly any one column stands out, so learning has to climb from an empty first guess."""
    errors = []
    for _ in range(8):
        A = truth.normal(rng, 128, 512, real=True) / np.sqrt(128)
        x, y = truth.measure(rng, A, np.arange(20), 0.08)
        errors.append([np.sum((fbmp(A, y, *priors).mean - x) ** 2) for priors in ((), (0.04, 1.0, 0.08))])
    learned, given = np.sum(errors, axis=0)
    assert learned < 1.25 * given
