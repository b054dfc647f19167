"""Effects that any of hundreds or thousands of columns could explain."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sarsparse import fbmp


def crowd(rng, count, rivals, samples=100):
    """Real columns, of which the first `rivals` are nearly equal."""
    A = rng.normal(size=(samples, count))
    A[:, :rivals] = A[:, [0]] + 0.03 * rng.normal(size=(samples, rivals))
    return A


def single_scores(A, y, signal_var):
    """ln p(y | column) / p(y | nothing), for unit noise."""
    energy, half = (np.abs(A) ** 2).sum(axis=0), 0.5 if np.isrealobj(A) else 1
    return half * (np.abs(y.conj() @ A) ** 2 / (energy + 1 / signal_var) - np.log1p(energy * signal_var))


@pytest.mark.parametrize(("count", "rivals"), [(600, 300), (4000, 60), (9000, 3000)])
def test_a_set_holds_its_share_of_the_exact_posterior(truth, rng, count, rivals):
    """So small an activity leaves only the supports of one column."""
    A = crowd(rng, count, rivals)
    y = 1.2 * A[:, rivals // 2] + rng.normal(size=100)
    exact = truth.softmax(single_scores(A, y, 1.0))
    post = fbmp(A, y, 1e-9, 1.0, 1.0)

    (found,) = post.credible_sets()
    assert found.probability == pytest.approx(exact[found.columns].sum(), abs=0.005)
    assert len(found.columns) <= 1.02 * (np.sort(exact)[::-1].cumsum().searchsorted(0.95) + 1)
    assert found.purity == pytest.approx(np.corrcoef(A[:, found.columns].T).min(), abs=1e-3)
    assert_allclose(post.inclusion, exact, rtol=0.05, atol=0.001)
    assert post.inclusion[:rivals].sum() == pytest.approx(1, abs=0.02)
    assert post.supports[0].tolist() == [exact.argmax()]
    assert post.probability[0] == pytest.approx(exact.max(), rel=0.35)
    assert_allclose(A @ post.mean, A @ (exact * (y @ A) / ((A**2).sum(axis=0) + 1)), atol=0.02)
    assert post.covered


def test_a_doubtful_effect_gains_from_all_its_rivals(truth, rng):
    """No rival is likely alone, but together they are as likely as not."""
    A = crowd(rng, 6000, 4000)
    y = 0.7 * A[:, 0] + rng.normal(size=100)
    odds = np.exp(single_scores(A, y, 1.0))
    post = fbmp(A, y, 1 / odds.sum(), 1.0, 1.0)
    assert post.inclusion.sum() == pytest.approx(0.5, abs=0.06)
    assert len(post.supports[0]) == 0
    assert post.probability[0] == pytest.approx(0.5, abs=0.06)
    assert not post.credible_sets()


def test_two_close_tones_on_a_very_fine_grid(truth, rng):
    """Their places depend on each other. The truth is the sum over all pairs."""
    A = truth.fourier(16, 2100, oversampling=500)
    y = A[:, [750, 1400]] @ [14, 14j] + truth.normal(rng, 16)
    gram, b, d = A.conj().T @ A, y @ A.conj(), 1 + 1 / 200
    determinant = d**2 - np.abs(gram) ** 2
    fit = d * np.add.outer(np.abs(b) ** 2, np.abs(b) ** 2) - 2 * (b.conj()[:, None] * gram * b).real
    pairs = truth.softmax(fit / determinant - np.log(determinant))

    post = fbmp(A, y, 1e-8, 200.0, 1.0)
    assert_allclose(post.inclusion.cumsum(), 2 * pairs.sum(axis=0).cumsum(), atol=0.1)
    sets = post.credible_sets()
    assert len(sets) == 2
    for found in sets:
        missed = np.delete(np.delete(pairs, found.columns, 0), found.columns, 1).sum()
        assert 1 - missed == pytest.approx(0.95, abs=0.025)


def test_rivals_with_several_means(truth, rng):
    A = crowd(rng, 1500, 400)
    y = -A[:, 5] + rng.normal(size=100)
    scores = [
        single_scores(A[:, [n]], y - A[:, n] * m, 0.1)[0] - ((y - A[:, n] * m) ** 2).sum() / 2
        for n in range(1500)
        for m in (1, -1)
    ]
    exact = truth.softmax(scores).reshape(-1, 2).sum(axis=1)
    post = fbmp(A, y, 1e-9, 0.1, 1.0, means=[1, -1])
    assert_allclose(post.inclusion, exact, atol=0.01)
    assert exact[post.credible_sets()[0].columns].sum() == pytest.approx(0.95, abs=0.01)


def test_two_effects_in_one_block_get_a_set_each(truth, rng):
    A = rng.normal(size=(200, 1)) + 0.4 * rng.normal(size=(200, 2)).repeat(2, axis=1)
    A += 0.01 * rng.normal(size=(200, 4))
    sets = fbmp(A, A[:, 0] + A[:, 2] + 0.3 * rng.normal(size=200), 0.001, 1.0, 0.09).credible_sets()
    assert sorted(sorted(found.columns) for found in sets) == [[0, 1], [2, 3]]


def test_the_best_column_of_a_very_fine_grid_has_its_exact_probability(truth, rng):
    A = truth.fourier(8, 40_000, oversampling=5000)
    y = 7 * A[:, 15_000] + truth.normal(rng, 8)
    exact = truth.softmax(single_scores(A, y, 50.0))
    post = fbmp(A, y, 1e-9, 50.0, 1.0)
    assert_allclose(post.inclusion, exact, atol=1e-6)
    assert post.probability[0] == pytest.approx(exact.max(), rel=0.4)
