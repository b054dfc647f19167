"""Every form of A, and bad arguments."""

import tracemalloc

import numpy as np
import pytest
import scipy.fft
import scipy.sparse
from numpy.testing import assert_allclose
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from sarsparse import InputError, fbmp


class PartialFourier(LinearOperator):
    """Half of the lowest frequencies of a cube, which is 2.5 times oversampled along each axis."""

    def __init__(self, side, rng):
        self.cube, self.products = (side,) * 3, 0
        band = np.zeros(self.cube, bool)
        band[(slice(round(side / 2.5)),) * 3] = True
        self.kept = band & (rng.random(self.cube) < 0.5)
        super().__init__(complex, (self.kept.sum(), side**3))
        self.spread = scipy.fft.ifftn(self.kept, norm="forward") / self.shape[0]

    def _matvec(self, x):
        self.products += 1
        return scipy.fft.fftn(x.reshape(self.cube))[self.kept] / np.sqrt(self.shape[0])

    def _rmatvec(self, y):
        self.products += 1
        spectrum = np.zeros(self.cube, complex)
        spectrum[self.kept] = y / np.sqrt(self.shape[0])
        return scipy.fft.ifftn(spectrum, norm="forward").ravel()

    def gram(self, rows, columns):
        places = zip(np.unravel_index(rows, self.cube), np.unravel_index(columns, self.cube), strict=True)
        return self.spread[tuple(np.subtract.outer(*pair) for pair in places)]

    def column_norms(self):
        return np.ones(self.shape[1])


def scene(truth, rng, A, count, channels):
    support = np.sort(rng.choice(A.shape[1], count, replace=False))
    x = np.zeros((A.shape[1], channels), complex)
    x[support] = 10 ** (rng.uniform(18, 45, (count, 1)) / 20) * np.exp(
        2j * np.pi * rng.random((count, channels))
    )
    return support, A @ x + truth.normal(rng, A.shape[0], channels)


def test_a_large_operator_takes_few_products_and_little_memory(truth, rng):
    A = PartialFourier(60, rng)
    support, Y = scene(truth, rng, A, 30, 2)
    fbmp(np.eye(3, dtype=complex), np.ones(3))  # so that compilation is not traced
    A.products = 0
    tracemalloc.start()
    post = fbmp(A, Y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert post.supports[0].tolist() == support.tolist()
    assert post.covered
    assert_allclose(post.noise_var, 1, rtol=0.05)
    assert A.products <= 20
    assert peak < 300e6  # an M × M matrix would take 760 MB


def test_a_large_operator_without_hooks(truth, rng):
    A = PartialFourier(20, rng)
    support, Y = scene(truth, rng, A, 5, 1)
    plain = LinearOperator(A.shape, A.matvec, A.rmatvec, dtype=complex)
    post = fbmp(plain, Y[:, 0], 1e-3, 3e3, 1.0)
    assert post.supports[0].tolist() == support.tolist()
    assert_allclose(post.log_joint[0], fbmp(A, Y[:, 0], 1e-3, 3e3, 1.0).log_joint[0], atol=1e-8)


def test_screening_a_tall_operator_with_estimated_norms(truth, rng):
    A = scipy.sparse.random_array((2500, 3000), density=0.004, rng=rng, data_sampler=rng.standard_normal)
    A = (A + scipy.sparse.eye_array(2500, 3000)).tocsc() * rng.uniform(0.5, 5, 3000)
    y = A.tocsc()[:, [5, 900, 2400]] @ [1, -2, 1.5] + 0.02 * rng.standard_normal(2500)
    A = A.tocsc()[:, abs(A).sum(axis=0) > 0]
    for form in (A, aslinearoperator(A)):
        assert fbmp(form, y).supports[0].tolist() == [5, 900, 2400]


def test_screening_agrees_with_searching_every_column(truth, rng, monkeypatch):
    A = truth.fourier(64, 256)
    _, y = truth.measure(rng, A, [10, 14, 100, 180, 240], 0.02)
    whole = fbmp(A, y, 0.02, 1.0, 0.02)
    monkeypatch.setattr("sarsparse.bayes.solver.WHOLE_ENTRIES", 0)
    screened = fbmp(A, y, 0.02, 1.0, 0.02)
    assert_allclose(screened.inclusion, whole.inclusion, atol=0.05)
    assert screened.probability[0] == pytest.approx(whole.probability[0], rel=0.3)


@pytest.mark.parametrize("refine", [False, True])
@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize(
    "form", [scipy.sparse.csr_matrix, aslinearoperator, np.asfortranarray, np.ndarray.tolist]
)
def test_every_form_gives_the_same_posterior(truth, rng, form, real, refine):
    A = truth.normal(rng, 12, 20, real=real) * rng.uniform(0.1, 2, 20)
    y = A[:, 3] * 1j + 0.3 * truth.normal(rng, 12)
    expected, post = (fbmp(B, y, 0.1, 1.0, 0.09, refine=refine) for B in (A.astype(complex), form(A)))
    assert_allclose(post.log_joint, expected.log_joint, atol=1e-9)
    assert_allclose(post.mean, expected.mean, atol=1e-9)


def test_priors_refer_to_the_columns_as_given(truth, rng):
    A, norms = truth.fourier(8, 16), 10 ** rng.uniform(-6, 6, 16)
    _, y = truth.measure(rng, A, [2, 11], 0.02)
    unit, scaled = fbmp(A, y, 0.1, 1.0, 0.02), fbmp(A * norms, y, 0.1, norms**-2, 0.02)
    assert_allclose(scaled.inclusion, unit.inclusion, atol=1e-8)
    assert_allclose(scaled.mean * norms, unit.mean, atol=1e-8)


GOOD = np.arange(1.0, 13).reshape(3, 4)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(
            ("A", A)
            for A in (
                GOOD * [1, np.nan, 1, 1],
                GOOD * 1e200,
                GOOD * 1e-200,
                GOOD[0],
                GOOD[:, :0],
                "text",
                None,
            )
        ),
        *(
            ("A", form(GOOD * [1, bad, 1, 1]))
            for form in (scipy.sparse.csr_array, aslinearoperator)
            for bad in (1e200, np.nan)
        ),
        ("A", [GOOD, GOOD]),
        *(
            ("y", y)
            for y in (
                [1, np.inf, 3],
                [1e200] * 3,
                [1e-200] * 3,
                [1, 2],
                np.ones((3, 1, 1)),
                [],
                np.ma.masked_equal([1, 2, 3], 2),
            )
        ),
        *(("p_active", p) for p in (1.1, 1.0, -0.1, np.nan, [0.1, 0.2], 0.1j)),
        *(("signal_var", v) for v in (0.0, np.inf, 1e-320, 1e308, [1, 1, -1, 1], np.ones((4, 2)))),
        *(("noise_var", v) for v in (0, -1.0, [1, 2], 1e-40)),
        *(("means", means) for means in ([], [1, 1], [1j], [np.nan], [1e200])),
        *(("always", always) for always in ([4], [0.5], [1, 1])),
        *(("beam", beam) for beam in (0, 2.5)),
        *(("criterion", criterion) for criterion in ("best", "glrt")),
        *(("size", size) for size in (-1, 5)),
        *(("models", models) for models in ([], [[0], [0]], [[4]], [[1, 1]])),
    ],
)
def test_bad_arguments_are_named(name, value):
    with pytest.raises(InputError, match=rf"\b{name}\b"):
        fbmp(**{"A": GOOD, "y": np.ones(3), name: value})


@pytest.mark.parametrize("fault", ["inverse", "transpose", "scale", "missing"])
def test_a_wrong_adjoint_is_refused(truth, rng, fault):
    A = truth.normal(rng, 20, 20)
    wrong = {
        "inverse": np.linalg.inv(A).dot,
        "transpose": A.T.dot,
        "scale": (1.05 * A.conj().T).dot,
        "missing": None,
    }
    with pytest.raises(InputError, match="adjoint"):
        fbmp(LinearOperator(A.shape, A.dot, wrong[fault], dtype=complex), A[:, 3])


def test_an_operator_in_single_precision_passes(truth, rng):
    A = truth.normal(rng, 50, 80).astype(np.complex64)
    operator = LinearOperator(A.shape, lambda x: A @ x.astype("c8"), lambda y: A.conj().T @ y.astype("c8"))
    assert fbmp(operator, A[:, 3] + 0.1 * truth.normal(rng, 50)).supports[0].tolist() == [3]


def test_an_indefinite_gram_hook_is_refused(truth, rng):
    A = PartialFourier(6, rng)
    A.spread[1, 0, 0] = A.spread[-1, 0, 0] = -0.9
    with pytest.raises(InputError, match="indefinite"):
        fbmp(A, truth.normal(rng, A.shape[0]))


def test_scores_that_overflow_are_refused():
    with pytest.raises(InputError, match="overflow"):
        fbmp(GOOD, np.ones(3), 0.1, 1e-290, 1.0, means=[1e20])


def test_a_trusted_adjoint_costs_no_forward_product(truth, rng):
    A = PartialFourier(6, rng)
    A.trust_adjoint, A._matvec = True, None
    assert len(fbmp(A, truth.normal(rng, A.shape[0])).supports[0]) == 0
