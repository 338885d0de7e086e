import numpy as np
import pytest

from weighup.optimize.curvature import Curvature


@pytest.mark.parametrize("size", [1, 7, 65, 201])
def test_the_inverse_is_numpys(size):
    X = np.random.default_rng(size).normal(size=(3 * size, size)) * np.logspace(-3, 3, size)
    matrix = X.T @ X
    np.testing.assert_allclose(Curvature.of(matrix).inverse, np.linalg.inv(matrix), rtol=1e-6)


@pytest.mark.parametrize("least", [1e-3, 1e-8, 1e-11])
@pytest.mark.parametrize("lost", [0, 1, 5])
def test_a_triangle_gives_the_rank_and_pseudo_inverse_of_its_singular_values(least, lost):
    random, size = np.random.default_rng(lost), 30
    left, right = (np.linalg.qr(random.normal(size=(size, size)))[0] for _ in range(2))
    X = left * np.append(np.geomspace(1, least, size - lost), np.zeros(lost)) @ right
    X /= np.linalg.norm(X, axis=0)
    curvature = Curvature.of_factor(np.linalg.qr(X)[1])
    assert curvature.null.shape == (size, lost)
    np.testing.assert_allclose(X @ curvature.null, 0, atol=1e-13)
    np.testing.assert_allclose(curvature.null.T @ curvature.root, 0, atol=1e-12 / least)
    whitened = X @ curvature.root
    np.testing.assert_allclose(whitened.T @ whitened, np.eye(size - lost), atol=1e-13 / least)
