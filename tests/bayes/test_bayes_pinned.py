"""Columns that are always in, or never."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from scipy.sparse.linalg import aslinearoperator

from sarsparse import InputError, fbmp

P = np.array([0.2, 1, 0.3, 0, 0.1, 1, 0.2])


@pytest.mark.parametrize("size", [None, 3])
@pytest.mark.parametrize("real", [False, True])
def test_pinned_columns_match_enumeration(truth, rng, real, size):
    A = truth.normal(rng, 6, 7, real=real)
    _, y = truth.measure(rng, A, [0, 3], 0.1)
    supports = [s for s in truth.subsets(7) if {1, 5} <= set(s) and 3 not in s and size in (None, len(s))]
    prior = np.array([np.prod(np.where(np.isin(range(7), s), P, 1 - P)) for s in supports])
    likelihoods, means, _ = zip(*(truth.dense(A, y, s, 1.0, 0.1) for s in supports), strict=True)
    scores = likelihoods + np.log(prior / prior.sum())

    post = fbmp(A, y, P, 1.0, 0.1, size=size)
    assert_allclose(post.log_joint, np.sort(scores)[::-1], atol=1e-9)
    assert_allclose(
        post.inclusion, truth.softmax(scores) @ [np.isin(range(7), s) for s in supports], atol=0.01
    )
    assert_allclose(post.mean, truth.softmax(scores) @ means, atol=0.01)
    assert post.p_active == pytest.approx(P)
    assert post.evaluate([0, 1]).log_joint == post.evaluate([1, 3, 5]).log_joint == -np.inf


@pytest.mark.parametrize(
    "options",
    [
        {"refine": False},
        {"criterion": "bic"},
        {"criterion": "zellner"},
        {"means": [1, -1]},
        {"models": [[0], [1, 5], [0, 1, 5]]},
    ],
)
@pytest.mark.parametrize("priors", [(), (1.0, 0.1)])
def test_every_search_respects_them(truth, rng, priors, options):
    A = truth.normal(rng, 20, 7)
    post = fbmp(A, truth.measure(rng, A, [0, 3], 0.1)[1], P, *priors, **options)
    assert all({1, 5} <= set(support) and 3 not in support for support in post.supports)
    assert post.inclusion[[1, 3, 5]].tolist() == [1, 0, 1]
    assert np.isfinite(post.log_joint).all()


@pytest.mark.parametrize("count", [100, 3000])
def test_an_intercept_takes_any_offset(rng, count):
    A = np.column_stack([np.ones(80), rng.normal(size=(80, count))])
    y = A[:, [7, 30]] @ [1, -0.5] + 0.1 * rng.normal(size=80)
    for offset in (0, 100, -1e4):
        post = fbmp(A, y + offset, always=[0])
        assert post.supports[0].tolist() == [0, 7, 30]
        assert_allclose(post.mean[[0, 7, 30]], [offset, 1, -0.5], atol=0.05)
        assert post.noise_var == pytest.approx(0.01, rel=0.4)
        assert post.covered


def test_a_missing_intercept_is_a_doubt(rng):
    A = rng.normal(size=(80, 100))
    assert "offset" in repr(fbmp(A, A[:, 7] + 100 + 0.1 * rng.normal(size=80)))


def test_all_columns_in_is_ridge_regression(truth, rng):
    A, y = truth.normal(rng, 10, 30), truth.normal(rng, 10)
    post = fbmp(A, y, 1, 2.0, 0.5)
    likelihood, mean, _ = truth.dense(A, y, np.arange(30), 2.0, 0.5)
    assert_allclose(post.log_joint, [likelihood], atol=1e-8)
    assert_allclose(post.mean, mean, atol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array, aslinearoperator])
@pytest.mark.parametrize(("count", "options"), [(12, {}), (12, {"criterion": "bic"}), (2500, {})])
def test_a_zero_column_is_inactive(rng, form, count, options):
    A = rng.normal(size=(40, count))
    y = A[:, [3, 8]] @ [1, -1] + 0.1 * rng.normal(size=40)
    padded = np.column_stack([A, np.zeros((40, 2))])
    plain, post = fbmp(A, y, **options), fbmp(form(padded), y, always=[count], **options)
    assert not post.inclusion[count:].any() and not post.mean[count:].any()
    assert_allclose(post.mean[:count], plain.mean, atol=0.01)


def test_a_column_may_be_zero_in_one_channel(truth, rng):
    As = truth.normal(rng, 2, 12, 6)
    As[0, :, 2] = 0
    ys = [truth.measure(rng, A, [2, 4], 0.01)[1] for A in As]
    post = fbmp(list(As), ys, 0.2, 1.0, 0.01)
    expected = sum(truth.dense(A, y, [2, 4], 1.0, 0.01)[0] for A, y in zip(As, ys, strict=True))
    assert post.log_joint[0] == pytest.approx(expected + truth.log_prior([2, 4], 0.2, 6))


@pytest.mark.parametrize("options", [{"size": 1}, {"models": [[1], [1, 3, 5]]}, {"always": [3]}])
def test_contradictions_are_named(rng, options):
    with pytest.raises(InputError, match=next(iter(options))):
        fbmp(rng.normal(size=(9, 7)), np.ones(9), P, **options)
