"""Log joints and conditional means against dense formulas and the authors' MATLAB results."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sarsparse import fbmp

REFERENCES = sorted((Path(__file__).parent / "fbmp_reference").glob("*.npz"))
EXACT = {"rtol": 0, "atol": 1e-9}


def reference(path, **options):
    case = dict(np.load(path))
    priors = (case[name] for name in ("p1", "signal_var", "noise_var"))
    return case, fbmp(case["A"], case["y"], *priors, means=case["means"][1:], **options)


@pytest.mark.parametrize("number", range(6))
def test_reference_supports_match(number):
    case, post = reference(REFERENCES[number])
    for run in ("d1", "d5", "d10_nostop"):
        fields = (case[f"{run}_{name}"] for name in ("supports", "mean_index", "nu", "xcond"))
        for support, states, log_joint, mean in zip(*fields, strict=True):
            found = post.evaluate(support[support >= 0], states[support >= 0] - 1)
            assert_allclose(found.log_joint, log_joint, **EXACT)
            assert_allclose(found.mean, mean, **EXACT)
    assert post.log_joint[0] >= case["d10_nostop_nu"][0] - 1e-9


@pytest.mark.parametrize("number", range(6))
def test_a_beam_of_one_follows_the_reference_path(number):
    case, post = reference(REFERENCES[number], beam=1, refine=False)
    found = {tuple(s): log_joint for s, log_joint in zip(post.supports, post.log_joint, strict=True)}
    for support, log_joint in zip(case["d1_supports"], case["d1_nu"], strict=True):
        assert_allclose(found[tuple(np.sort(support[support >= 0]))], log_joint, **EXACT)


@given(seed=st.integers(0, 10**6), real=st.booleans(), refine=st.booleans(), states=st.integers(0, 3))
def test_every_support_matches_the_dense_formula(truth, seed, real, refine, states):
    """With columns of any norm, priors per column, and means that may be complex."""
    rng = np.random.default_rng(seed)
    A = truth.normal(rng, 10, 16, real=real) * rng.uniform(0.05, 3, 16)
    p, signal_var = rng.uniform(0.02, 0.3, 16), rng.uniform(0.2, 3, 16)
    means = truth.normal(rng, states, real=real) if states else np.zeros(1)
    _, y = truth.measure(rng, A, [1, 5], 0.05)
    post = fbmp(A, y, p, signal_var, 0.05, refine=refine, means=means)

    hypotheses = list(zip(post.supports, post.mean_index, strict=True))
    assert len({(tuple(s), tuple(index)) for s, index in hypotheses}) == len(hypotheses)
    assert (np.diff(post.log_joint) <= 0).all()
    dense = [truth.dense(A, y, s, signal_var, 0.05, means[index]) for s, index in hypotheses]
    for (support, index), (likelihood, mean, _), log_joint in zip(
        hypotheses, dense, post.log_joint, strict=True
    ):
        assert (np.diff(support) > 0).all()
        prior = truth.log_prior(support, p, 16) - len(support) * np.log(len(means))
        assert_allclose(log_joint, likelihood + prior, **EXACT)
        assert_allclose(post.evaluate(support, index).mean, mean, **EXACT)
    assert_allclose(post.map_estimate, dense[0][1], **EXACT)
    if not refine:
        assert_allclose(post.mean, post.probability @ [mean for _, mean, _ in dense], **EXACT)


@pytest.mark.parametrize("refine", [False, True])
@pytest.mark.parametrize("shared", [False, True])
def test_channels_share_a_support(truth, rng, shared, refine):
    As = [truth.normal(rng, 12, 20)] * 2 if shared else [truth.normal(rng, m, 20) for m in (12, 9)]
    noise_var, signal_var = [0.1, 0.3], rng.uniform(0.5, 2, (20, 2))
    ys = [truth.measure(rng, A, [3, 11], noise)[1] for A, noise in zip(As, noise_var, strict=True)]
    post = fbmp(
        *((As[0], np.column_stack(ys)) if shared else (As, ys)), 0.1, signal_var, noise_var, refine=refine
    )
    for support, log_joint in zip(post.supports, post.log_joint, strict=True):
        parts = [truth.dense(As[c], ys[c], support, signal_var[:, c], noise_var[c]) for c in range(2)]
        assert_allclose(log_joint, parts[0][0] + parts[1][0] + truth.log_prior(support, 0.1, 20), **EXACT)
        assert_allclose(post.evaluate(support).mean.T, [parts[0][1], parts[1][1]], **EXACT)
    assert post.supports[0].tolist() == [3, 11]
    assert post.mean.shape == post.variance.shape == (20, 2)
    assert post.covariance([3, 11, 4]).shape == (2, 3, 3)
    assert post.sample(5).shape == (5, 20, 2)


def test_the_tree_keeps_the_best_distinct_extensions(truth, rng):
    A = truth.fourier(8, 14)
    _, y = truth.measure(rng, A, [2, 7, 9], 0.02)
    post = fbmp(A, y, 0.1, 1.0, 0.02, beam=3, refine=False)
    level, expected = [()], {()}
    for _ in range(6):  # the tail rule: ⌈1.4 + 3.89 √1.26⌉
        children = {tuple(sorted({*support, n})) for support in level for n in range(14) if n not in support}
        level = sorted(children, key=lambda s: -truth.dense(A, y, list(s), 1.0, 0.02)[0])[:3]
        expected.update(level)
    assert {tuple(support) for support in post.supports} == expected
    assert not post.covered


def test_the_tree_deepens_while_the_metric_rises(truth, rng):
    A = truth.normal(rng, 80, 100, real=True)
    y = A[:, :20].sum(axis=1) + 0.01 * rng.standard_normal(80)
    assert fbmp(A, y, 1e-3, 1.0, 1e-4, refine=False).inclusion[:20].min() > 0.99
