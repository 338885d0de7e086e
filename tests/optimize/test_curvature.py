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


def of_dependent(Z):
    def times(vectors):
        return Z.T @ (Z @ vectors), np.square(Z @ vectors).sum(axis=0)

    return Curvature.of_dependent(Z.T @ Z, times, 1e-10)


def with_two_sums(mixing):
    """Twenty unit columns that are correlated by `mixing`, a column of zeros, and two sums."""
    random = np.random.default_rng(0)
    Z = random.normal(size=(400, 20)) + mixing * random.normal(size=(400, 1))
    Z = np.c_[Z, Z[:, :3].sum(axis=1), Z[:, 2] - Z[:, 9]]
    return np.c_[np.zeros(400), Z / np.linalg.norm(Z, axis=0)]


@pytest.mark.parametrize("mixing", [0, 300])
def test_exact_combinations_give_the_pseudo_inverse(mixing):
    Z = with_two_sums(mixing)
    curvature, root = of_dependent(Z), np.linalg.pinv(Z, rcond=1e-12)
    assert curvature.null.shape == (23, 3)
    np.testing.assert_allclose(Z @ curvature.null, 0, atol=1e-14)
    np.testing.assert_allclose(curvature.inverse, root @ root.T, atol=1e-8 * np.sum(root**2))


@pytest.mark.parametrize("mixing", [0, 300])
@pytest.mark.parametrize("apart", [1e-7, 1e-9, 1e-12])
def test_a_combination_that_is_only_near_is_not_taken_for_exact(mixing, apart):
    Z = with_two_sums(mixing)
    Z[:, -2] += apart * np.random.default_rng(1).normal(size=400) / 20
    assert of_dependent(Z) is None
