"""Selection rules, restricted model sets, decoding and the pairwise error bound."""

from math import comb, factorial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sarsparse import decode, fbmp, pairwise_error_bound, support_separation


def misfit(A, y):
    """The least-squares residual energy of y (M,), or of each column of y."""
    return (np.abs(y - A @ (np.linalg.pinv(A) @ y)) ** 2).sum(axis=0)


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("criterion", ["ml", "aic", "bic", "ric", "zellner"])
def test_each_criterion_ranks_as_its_formula(truth, rng, criterion, real):
    A = truth.normal(rng, 12, 9, real=real)
    A /= np.linalg.norm(A, axis=0)
    _, y = truth.measure(rng, A, [0, 3, 7], 0.1)
    half, supports = 0.5 if real else 1.0, truth.subsets(9)
    if criterion == "ml":
        scores = [truth.dense(A, y, s, 1.0, 0.1)[0] for s in supports]
    else:
        zellner = 1.1 * np.log(11 * 4 ** (1 / half))  # γ = 10, λ = 0.2
        eta = {"aic": 2, "bic": np.log(12), "ric": 2 * np.log(9), "zellner": zellner}[criterion]
        shrink = 1 / 1.1 if criterion == "zellner" else 1
        scores = [-half * shrink * (misfit(A[:, s], y) / 0.1 + eta * len(s)) for s in supports]
    post = fbmp(A, y, 0.2, 1.0, 0.1, criterion=criterion)
    order = np.argsort(scores)[::-1][:10]
    assert [s.tolist() for s in post.supports[:10]] == [supports[i] for i in order]
    assert_allclose(np.diff(post.log_joint[:10]), np.diff(np.take(scores, order)), atol=1e-9)


def test_dependent_columns_are_never_fitted_together(truth, rng):
    A = truth.normal(rng, 5, 20, real=True)
    A[:, 1] = 2 * A[:, 0]
    post = fbmp(A, A[:, 0] + 0.1 * rng.standard_normal(5), noise_var=0.01, criterion="aic")
    assert all(np.linalg.matrix_rank(A[:, s]) == len(s) for s in post.supports)


@pytest.mark.parametrize("size", [0, 1, 3])
def test_known_size(truth, rng, size):
    A, p = truth.fourier(6, 12), rng.uniform(0.1, 0.4, 12)
    _, y = truth.measure(rng, A, [1, 6, 10], 0.1)
    supports = [s for s in truth.subsets(12) if len(s) == size]
    prior = np.log(truth.softmax([truth.log_prior(s, p, 12) for s in supports]))
    scores = prior + [truth.dense(A, y, s, 1.0, 0.1)[0] for s in supports]
    post = fbmp(A, y, p, 1.0, 0.1, size=size)
    assert_allclose(post.log_joint[:10], np.sort(scores)[::-1][:10], atol=1e-9)
    assert_allclose(
        post.inclusion, truth.softmax(scores) @ [np.isin(range(12), s) for s in supports], atol=0.03
    )
    best = min(supports, key=lambda s: misfit(A[:, s], y))
    assert fbmp(A, y, criterion="glrt", size=size).supports[0].tolist() == best


def test_noncoherent_decoding(truth, rng):
    codebook, prior = truth.normal(rng, 7, 5, 2), rng.uniform(1, 5, 7)
    y = codebook[4] @ truth.normal(rng, 2) + truth.normal(rng, 5)
    likelihoods, channels, _ = zip(
        *(truth.dense(B, y, [0, 1], 0.5, 1.0, 0.3j) for B in codebook), strict=True
    )
    expected = truth.softmax(np.log(prior) + likelihoods)
    known = {"signal_var": 0.5, "noise_var": 1.0, "means": 0.3j}
    result = decode(codebook, y, prior, **known)
    assert_allclose(result.probability, expected, atol=1e-9)
    assert_allclose(result.channel, expected @ channels, atol=1e-9)
    assert result.best == expected.argmax()
    assert_allclose(
        decode(codebook, y, prior, criterion="ml", **known).probability, truth.softmax(likelihoods)
    )
    assert decode(codebook, y, criterion="glrt").best == np.argmin([misfit(B, y) for B in codebook])


def test_a_silent_codeword_can_be_decoded(truth, rng):
    codebook = truth.normal(rng, 3, 5, 2) * [[[1]], [[0]], [[1]]]
    y = 0.1 * truth.normal(rng, 5)
    expected = truth.softmax([truth.dense(B, y, [0, 1], 1.0, 0.01)[0] for B in codebook])
    result = decode(codebook, y, signal_var=1.0, noise_var=0.01)
    assert result.best == 1
    assert_allclose(result.probability, expected, atol=1e-9)


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize(
    ("support", "rival", "penalty", "tight"),
    [
        ([0], [1], 0, True),
        ([0, 2], [2], 3, True),
        ([0], [1, 2], 1, True),
        ([0, 1], [2], 2, False),
        ([0], [0, 1], 2, True),
    ],
)
def test_the_error_bound_holds(truth, rng, real, support, rival, penalty, tight):
    A = truth.normal(rng, 8, 4, real=real) + truth.normal(rng, 8, 1, real=real)
    A /= np.linalg.norm(A, axis=0)
    counts = {"missed": len({*support} - {*rival}), "false": len({*rival} - {*support})}
    trials = 60_000
    for snr in (10, 200):
        x = np.sqrt(snr) * truth.normal(rng, len(support), trials, real=real)
        y = A[:, support] @ x + truth.normal(rng, 8, trials, real=real)
        rate = np.mean(
            misfit(A[:, rival], y) + penalty * len(rival) < misfit(A[:, support], y) + penalty * len(support)
        )
        bound = pairwise_error_bound(
            support_separation(A, support, rival), snr, penalty=penalty, real=real, **counts
        )
        assert rate <= bound + 4 * np.sqrt(bound / trials)
    assert rate > 0.75 * bound or not tight


def test_the_complex_bound_is_the_published_lemma():
    missed, false, eta = 3, 2, 1.5
    terms = (
        ((missed - false) * eta) ** k / factorial(k) * comb(missed + false - 1 - k, false - 1)
        for k in range(missed + 1)
    )
    bound = pairwise_error_bound(0.5, 100, missed=missed, false=false, penalty=eta)
    assert bound == pytest.approx(sum(terms) / 50**missed)
    assert_allclose(pairwise_error_bound([0, 0.5, 1], 100), [1, 0.02, 0.01])
