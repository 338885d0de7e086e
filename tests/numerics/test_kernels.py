import os
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from weighup.numerics import elementary
from weighup.numerics.gram import gram
from weighup.numerics.linear_maps import add_products
from weighup.numerics.products import combine_lines, dot_lines
from weighup.numerics.qr import Triangle
from weighup.numerics.residuals import ResidualSums

shapes = st.tuples(st.integers(1, 300), st.integers(1, 70))


@given(shapes, st.sampled_from([np.ascontiguousarray, np.asfortranarray, scipy.sparse.csr_array]))
def test_gram_equals_numpy(shape, layout):
    random = np.random.default_rng(shape)
    X = random.normal(size=shape)
    weight = random.random(shape[0])
    extra = random.normal(size=(2, shape[0]))
    shift, scale = random.normal(size=shape[1]), 1 + random.random(shape[1])
    Z = np.c_[extra.T, (X - shift) / scale]
    np.testing.assert_allclose(
        gram(layout(X), shift, scale, weight, extra), (Z.T * weight) @ Z, atol=1e-10
    )


def test_gram_loses_nothing_to_a_far_origin_in_either_precision():
    Z = np.random.default_rng(0).integers(-9, 9, (5000, 30)).astype(float)
    for precision in (np.float32, np.float64):
        result = gram(
            Z + 1e12, np.full(30, 1e12), np.ones(30), np.ones(5000), np.ones((0, 5000)), precision
        )
        np.testing.assert_array_equal(result, Z.T @ Z)


@given(shapes, st.sampled_from([np.float32, np.float64]))
def test_products_equal_numpy_and_stay_within_their_arrays(shape, dtype):
    random = np.random.default_rng(shape)
    X = random.normal(size=shape).astype(dtype)
    v = random.normal(size=shape[1])
    r = random.normal(size=shape[0])
    dots, sums = np.ones(shape[0] + 8), np.ones(shape[1] + 8)
    dot_lines(X, v, dots, 0)
    combine_lines(X, r, sums, 0)
    np.testing.assert_allclose(dots, 1 + np.pad(X @ v, (0, 8)), atol=1e-12)
    np.testing.assert_allclose(sums, 1 + np.pad(r @ X, (0, 8)), atol=1e-12)


def test_a_kernel_refuses_a_vector_with_gaps():
    with pytest.raises(TypeError, match="neighbours in memory"):
        dot_lines(np.ones((4, 8)), np.ones(16)[::2], np.zeros(4), 0)


@given(st.floats(-700, 700))
def test_exp_and_log_equal_the_library(x):
    assert elementary.exp(x) == pytest.approx(np.exp(x), rel=1e-15, abs=0)
    assert elementary.log(np.exp(x)) == pytest.approx(np.log(np.exp(x)), rel=1e-15, abs=0)


def test_exp_and_log_hand_on_nan():
    assert np.isnan([elementary.exp(np.nan), elementary.log(np.nan)]).all()


@given(shapes)
def test_triangles_add_up_to_the_gram_matrix(shape):
    X = np.random.default_rng(shape).normal(size=shape)
    R = (Triangle.of(X[:40]) + Triangle.of(X[40:])).factor
    np.testing.assert_allclose(R.T @ R, X.T @ X, atol=1e-10)
    assert not np.tril(R, -1).any()


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_residual_sums_equal_exact_arithmetic(layout):
    random = np.random.default_rng(0)
    X, coef, weight = 1e9 + random.normal(size=(70, 2)), np.array([1.1, -0.7]), random.random(70)
    y, exact = X @ coef + 3.3, np.vectorize(Fraction, otypes=[object])
    pulls = exact(weight) * (exact(y) - Fraction(3.3) - exact(X) @ exact(coef))
    halves = [
        ResidualSums.of(layout(X[rows]), y[rows], weight[rows], 3.3, coef)
        for rows in (slice(33), slice(33, None))
    ]
    expected = [float(value) for value in (pulls.sum(), *(pulls @ (exact(X) - 10**9)))]
    np.testing.assert_allclose(
        (halves[0] + halves[1]).shifted(np.full(2, 1e9)), expected, rtol=1e-12
    )


def test_a_cpu_without_wide_vectors_gets_the_same_fit(tmp_path):
    program = """
import numpy as np, weighup as wu
random = np.random.default_rng(0)
X = np.asfortranarray(random.normal(size=(501, 27)))
print(*wu.LogisticRegression().fit(X, X[:, 0] > random.logistic(size=501)).coef_[0])
print(*wu.PCA().fit(X).explained_variance_, *wu.KMeans(init=X[:8]).fit_predict(X))
"""
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    wide, narrow = (
        subprocess.run(
            [sys.executable, "-c", program],
            env=os.environ | variables,
            capture_output=True,
            text=True,
            check=True,
        )
        for variables in ({}, generic)
    )
    np.testing.assert_allclose(
        np.array(narrow.stdout.split(), float), np.array(wide.stdout.split(), float), rtol=1e-9
    )
    assert narrow.stderr.count("Compiling") == 1


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("count", [1, 2, 4, 11])
@pytest.mark.parametrize("filled", [0, 0.1, 0.9])
def test_products_with_a_few_vectors_are_added_to_their_rows_alone(layout, count, filled):
    random = np.random.default_rng(count)
    X = random.normal(size=(2500, 45)) * (random.random((2500, 45)) < filled)
    vectors, expected = random.normal(size=(count, 45)), np.ones((count, 2500))
    expected[:, 7:2401] += vectors @ X[7:2401].T
    add_products(layout(X), slice(7, 2401), vectors, out := np.ones((count, 2500)))
    np.testing.assert_allclose(out, expected, atol=1e-12)
