import numpy as np
import pytest

from weighup.numerics.interpolation import add_curves, sum_by_knot


@pytest.mark.parametrize("outputs", [1, 3])
def test_curves_are_numpys_and_the_sums_their_transpose(outputs):
    random = np.random.default_rng(0)
    knots = [np.sort(random.normal(size=count)) for count in (1, 2, 41, 1500)]
    tables = [random.normal(size=(len(own) + 1, outputs)) for own in knots]
    features = random.normal(size=(4, 1111))
    features[:, :3] = np.nan, np.inf, -np.inf
    features[:, 3:5] = [own[[0, -1]] for own in knots]
    expected = np.zeros((1111, outputs))
    for x, own, table in zip(features, knots, tables, strict=True):
        for k in range(outputs):
            expected[:, k] += np.where(np.isnan(x), table[-1, k], np.interp(x, own, table[:-1, k]))

    layout = np.concatenate(knots), np.cumsum([len(own) for own in knots])
    found = np.zeros(expected.shape)
    add_curves(features, *layout, np.vstack(tables), found)
    np.testing.assert_allclose(found, expected, atol=1e-11)
    amounts = random.normal(size=expected.shape)
    sums = sum_by_knot(features, *layout, amounts)
    assert (sums * np.vstack(tables)).sum() == pytest.approx((amounts * expected).sum())
