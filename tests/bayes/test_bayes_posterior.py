"""Probabilities, moments and samples against enumeration."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sarsparse import fbmp


@pytest.mark.parametrize("snr_db", [10, 20])
@pytest.mark.parametrize(("samples", "p"), [(4, 0.1), (16, 0.25)])
def test_inclusion_matches_enumeration_on_a_coherent_dictionary(truth, rng, samples, p, snr_db):
    A, noise_var = truth.fourier(samples, 14), p * 14 / samples / 10 ** (snr_db / 10)
    errors = []
    for _ in range(6):
        _, y = truth.measure(rng, A, rng.random(14) < p, noise_var)
        post = fbmp(A, y, p, 1.0, noise_var)
        errors.append(np.abs(post.inclusion - truth.inclusion(A, y, p, noise_var)).max())
        assert post.covered
    assert np.mean(errors) < 0.015


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize(("columns", "tolerance"), [(6, 1e-9), (10, 0.05)])
def test_moments_include_the_spread_between_supports(truth, rng, real, columns, tolerance):
    A = truth.normal(rng, 5, columns, real=real) / 2
    _, y = truth.measure(rng, A, [1, 4], 0.1)
    supports = truth.subsets(columns)
    likelihoods, means, covariances = map(
        np.array, zip(*(truth.dense(A, y, s, 1.0, 0.1) for s in supports), strict=True)
    )
    weights = truth.softmax(likelihoods + [truth.log_prior(s, 0.2, columns) for s in supports])
    deviations = means - weights @ means
    covariance = np.tensordot(weights, covariances, 1) + (deviations.T * weights) @ deviations.conj()

    post = fbmp(A, y, 0.2, 1.0, 0.1)
    assert_allclose(post.probability, np.sort(weights)[::-1][:64], rtol=2 * tolerance, atol=1e-12)
    assert_allclose(post.mean, weights @ means, atol=tolerance)
    assert_allclose(post.variance, covariance.diagonal().real, atol=tolerance)
    assert_allclose(post.covariance([4, 0, 1]), covariance[np.ix_([4, 0, 1], [4, 0, 1])], atol=tolerance)
    samples = post.sample(1500, seed=3)
    assert_allclose(samples.mean(axis=0), weights @ means, atol=0.07)
    assert_allclose(np.cov(samples.T), covariance, atol=0.07)
    assert_array_equal(post.sample(20, seed=4) != 0, post.sample_supports(20, seed=4))


def test_inclusion_with_several_means(truth, rng):
    A, means = truth.fourier(3, 6), np.array([1, -0.5 + 1j])
    y = A[:, 2] + 0.4 * truth.normal(rng, 3)
    states = np.array(list(product(range(3), repeat=6)))
    scores = [
        truth.dense(A, y, s > 0, 0.2, 0.16, means[s[s > 0] - 1])[0] + np.count_nonzero(s) * np.log(0.15 / 0.7)
        for s in states
    ]
    post = fbmp(A, y, 0.3, 0.2, 0.16, means=means)
    assert_allclose(post.inclusion, truth.softmax(scores) @ (states > 0), atol=0.03)


@pytest.mark.parametrize("snr_db", [10, 40, 100])
@pytest.mark.parametrize("learned", [False, True])
def test_identical_columns_share_their_probability(truth, rng, snr_db, learned):
    A = truth.normal(rng, 32, 64, real=True) / np.sqrt(32)
    A[:, 40] = A[:, 7]
    noise_var = 10 ** (-snr_db / 10) / 16
    y = A[:, 7] - A[:, 20] + np.sqrt(noise_var) * rng.standard_normal(32)
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        post = fbmp(A, y) if learned else fbmp(A, y, 0.03, 1.0, noise_var)
    assert post.inclusion[7] == pytest.approx(post.inclusion[40], abs=1e-3)
    assert 0.5 <= post.inclusion[7] < 0.55
    assert len({tuple(support) for support in post.supports}) == len(post.supports)
    assert np.isfinite([post.mean, post.variance]).all()
    assert post.probability.sum() == pytest.approx(post.coverage)
    assert post.noise_var == pytest.approx(noise_var, rel=0.6)
    sets = post.credible_sets()
    assert sorted(sorted(one.columns) for one in sets) == [[7, 40], [20]]
    assert all(one.probability > 0.95 and one.purity == pytest.approx(1) for one in sets)


@pytest.mark.parametrize(("priors", "alarms"), [((0.001, 1.0, 0.05), 1), ((), 1)])
def test_pure_noise_gives_the_empty_support(truth, rng, priors, alarms):
    A = truth.normal(rng, 32, 100) / np.sqrt(32)
    sizes = [len(fbmp(A, np.sqrt(0.05) * truth.normal(rng, 32), *priors).supports[0]) for _ in range(20)]
    assert np.count_nonzero(sizes) <= alarms


def test_a_failed_search_says_so(truth, rng):
    A = truth.normal(rng, 30, 200, real=True) / np.sqrt(30)
    _, y = truth.measure(rng, A, np.arange(18), 1e-3)
    assert "chains disagree" in repr(fbmp(A, y, 0.09, 1.0, 1e-3))
    tall = truth.normal(rng, 60, 10, real=True)
    assert "unexplained" in fbmp(tall, rng.standard_normal(60), 0.1, 1.0, 0.01).doubts[0]


@pytest.mark.parametrize("real", [False, True])
def test_a_second_opinion_rescues_a_greedy_failure(truth, rng, real):
    A = truth.normal(rng, 60, 160, real=real) / np.sqrt(60)
    size = 19 if real else 30
    y = A[:, :size] @ np.sign(truth.normal(rng, size, real=real)) + 0.01 * truth.normal(rng, 60, real=real)
    priors = (size / 160, 1.0, 1e-4)
    assert fbmp(A, y, *priors, refine=False).inclusion[:size].min() < 0.5
    assert fbmp(A, y, *priors).inclusion[:size].min() > 0.99


def test_results_repeat(truth, rng):
    A = truth.fourier(8, 32)
    _, y = truth.measure(rng, A, [3, 9, 20], 0.05)
    assert_array_equal(fbmp(A, y).inclusion, fbmp(A, y).inclusion)
