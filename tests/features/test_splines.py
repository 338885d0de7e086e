import numpy as np
import pytest

from weighup.features.splines import add_interpolated


@pytest.mark.parametrize("count", [1, 2, 3, 8, 9, 10, 41, 57, 58, 1000])
def test_interpolation_equals_numpys(count):
    random = np.random.default_rng(count)
    knots, table = np.sort(random.normal(size=count)), random.normal(size=(count + 1, 1))
    x = np.r_[random.normal(size=300), knots, 0, -np.inf, np.inf, np.nan]
    add_interpolated(x, knots, table, out := np.zeros((len(x), 1)), 0)
    expected = np.append(np.interp(x[:-1], knots, table[:-1, 0]), table[-1])
    np.testing.assert_allclose(out[:, 0], expected, atol=1e-12)
