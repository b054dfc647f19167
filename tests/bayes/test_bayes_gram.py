"""The Gram-domain entry, on many small clusters of rivals."""

from itertools import product

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.special import logsumexp

from sarsparse import InputError
from sarsparse.bayes import fbmp_gram
from sarsparse.bayes.problem import pack
from sarsparse.bayes.walker import LEAST_ANCHOR, Walker


def cluster(normal, rng, size):
    """Two channels of coherent columns of unequal norm, with a return that is often doubtful."""
    A = (normal(rng, 2, 12, 1) + 0.4 * normal(rng, 2, 12, size)) * rng.uniform(0.2, 0.4, size)
    y = A[:, :, 0] * rng.choice([1.5, 2.5, 30]) + normal(rng, 2, 12)
    return A, y, rng.uniform(-2, 1, size), rng.uniform(5, 50, size)


def enumerate_cluster(A, y, log_odds, signal_var):
    """Every mask, and its log probability, from the dense covariance of y."""
    masks = np.array(list(product([False, True], repeat=len(log_odds))))
    covariance = (A * (masks * signal_var)[:, None, None, :]) @ A.conj().mT + np.eye(y.shape[1])
    fit = (y.conj() * np.linalg.solve(covariance, y[..., None])[..., 0]).sum(axis=-1).real
    scores = masks @ log_odds - (fit + np.linalg.slogdet(covariance)[1]).sum(axis=1)
    return masks, scores - logsumexp(scores)


def solve(clusters, **options):
    gram = [block_diag(*(A[c].conj().T @ A[c] for A, *_ in clusters)) for c in range(2)]
    correlation = np.hstack([np.einsum("cmn,cm->cn", A.conj(), y) for A, y, *_ in clusters])
    log_odds, signal_var = (np.concatenate([one[k] for one in clusters]) for k in (2, 3))
    return fbmp_gram(gram, correlation, log_odds=log_odds, signal_var=signal_var, noise_var=1.0, **options)


@pytest.mark.parametrize("start", [None, []])
def test_independent_clusters_are_exact(truth, rng, start):
    clusters = [cluster(truth.normal, rng, size) for size in rng.integers(1, 6, 33)]
    truths = [enumerate_cluster(*one) for one in clusters]
    post = solve(clusters, start=start)

    inclusion = np.concatenate([np.exp(scores) @ masks for masks, scores in truths])
    np.testing.assert_allclose(post.inclusion, inclusion, atol=1e-9)
    best = np.zeros(1)
    for _, scores in truths:
        best = np.sort(np.add.outer(best, scores).ravel())[::-1][:16]
    np.testing.assert_allclose(np.log(post.probability), best, atol=1e-6)
    assert post.coverage < 0.01
    assert post.covered

    draws = post.sample_supports(400, seed=1)
    assert np.abs(draws.mean(axis=0) - inclusion).max() < 0.1
    assert len(np.unique(draws, axis=0)) > 390
    np.testing.assert_array_equal(draws, post.sample_supports(400, seed=1))


def test_a_cluster_too_large_to_enumerate_is_sampled(truth):
    one = cluster(truth.normal, np.random.default_rng(4), 11)
    masks, scores = enumerate_cluster(*one)
    post = solve([one], draws=256)
    assert np.abs(post.inclusion - np.exp(scores) @ masks).max() < 0.04
    assert post.probability[0] == pytest.approx(np.exp(scores.max()), rel=0.25)


def test_without_draws_the_best_support_comes_alone(truth, rng):
    clusters = [cluster(truth.normal, rng, size) for size in rng.integers(1, 6, 33)]
    truths = [enumerate_cluster(*one) for one in clusters]
    post = solve(clusters, start=[0], draws=0)

    best = np.concatenate([masks[scores.argmax()] for masks, scores in truths])
    assert [support.tolist() for support in post.supports] == [np.flatnonzero(best).tolist()]
    lead = post.log_joint[0] - post.evaluate([]).log_joint
    assert lead == pytest.approx(sum(scores.max() - scores[0] for _, scores in truths))
    assert not post.covered


def test_a_large_support_with_many_pools_of_rivals(truth, rng):
    clusters = [cluster(truth.normal, rng, size) for size in [2] * 110 + [9] * 12]
    inclusion = np.concatenate(
        [np.exp(s) @ masks for masks, s in (enumerate_cluster(*one) for one in clusters)]
    )
    post = solve(clusters, start=[], draws=256)

    assert len(post.supports[0]) >= LEAST_ANCHOR
    np.testing.assert_allclose(post.inclusion[:220], inclusion[:220], atol=1e-9)
    np.testing.assert_allclose(post.inclusion, inclusion, atol=0.08)


def test_no_columns():
    post = fbmp_gram(
        np.zeros((2, 0, 0), complex), np.zeros((2, 0)), log_odds=[], signal_var=[], noise_var=1.0
    )
    assert [len(support) for support in post.supports] == [0]
    assert post.probability.tolist() == [1.0]
    assert post.inclusion.shape == (0,)
    assert post.mean.shape == post.map_estimate.shape == (0, 2)
    assert post.sample_supports(3).shape == (3, 0)


def test_mismatched_shapes_are_named():
    with pytest.raises(InputError, match="gram"):
        fbmp_gram(np.eye(3)[None], np.ones((1, 4)), log_odds=0.0, signal_var=1.0, noise_var=1.0)


def test_an_anchored_walker_keeps_exact_scores(truth, rng):
    """Columns all overlap here, so every stored row takes part in every flip."""
    A, count = truth.normal(rng, 2, 120, 160), 160
    start = rng.random(count) < 0.55
    correlation = np.einsum("cmn,cm->cn", A.conj(), 3 * truth.normal(rng, 2, 120))
    options = {"log_odds": 3.0, "signal_var": 0.1, "noise_var": 4.0, "start": start}
    problem = fbmp_gram(A.conj().mT @ A, correlation, draws=0, **options)._problem
    walker = Walker(problem, start)
    assert start.sum() >= LEAST_ANCHOR
    for _ in range(5):
        walker.walk(1, rng)
        scores, supports = zip((walker.score, walker.support), *walker.look_around(8)[1], strict=True)
        np.testing.assert_allclose(scores, problem.fit(pack(np.array(supports))).score, atol=1e-8)


@pytest.mark.parametrize("units", [1, [1e-2, 1, 1e2]])
def test_an_indefinite_gram_matrix_is_refused(units):
    """Every pair of its columns is possible, but not all three."""
    gram = (1.7 * np.eye(3) - 0.7) * np.outer(units, units)
    priors = {"log_odds": -9.0, "signal_var": 1e-3, "noise_var": 1.0}
    with pytest.raises(InputError, match="indefinite"):
        fbmp_gram(gram[None], np.ones((1, 3)), **priors)
    with pytest.raises(InputError, match="Hermitian"):
        fbmp_gram(np.triu(gram)[None], np.ones((1, 3)), **priors)
