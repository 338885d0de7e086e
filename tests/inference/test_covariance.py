import numpy as np
import pytest

from weighup.inference.covariance import axes_of

SPECTRA = {
    "falling": 0.9 ** np.arange(500),
    "repeated": np.r_[[2.0] * 3, [1.5] * 9, np.linspace(0.5, 0, 488)],
    "of low rank": np.r_[3.0, 1.0, np.zeros(498)],
    "level": np.linspace(1, 0.9, 500),
}


@pytest.mark.parametrize("name", SPECTRA)
@pytest.mark.parametrize("count", [4, 8, 15])
def test_a_few_axes_of_a_large_matrix_have_its_largest_eigenvalues(name, count):
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(500, 500)))[0]
    matrix = turn * SPECTRA[name] @ turn.T
    values, axes = axes_of(matrix, count, graded=False)
    np.testing.assert_allclose(values, SPECTRA[name][:count], atol=1e-12)
    np.testing.assert_allclose(axes @ matrix, values[:, None] * axes, atol=1e-9)
    np.testing.assert_allclose(axes @ axes.T, np.eye(count), atol=1e-10)


def test_a_tolerance_is_relative_to_the_smallest_eigenvalue_returned():
    spectrum = np.r_[1e4, 0.97 ** np.arange(499)]
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(500, 500)))[0]
    matrix = turn * spectrum @ turn.T
    values, axes = axes_of(matrix, 4, graded=False, tolerance=1e-5)
    residuals = np.linalg.norm(axes @ matrix - values[:, None] * axes, axis=1)
    assert residuals.max() <= 1e-5 * spectrum[3]
