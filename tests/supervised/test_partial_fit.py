import numpy as np
import pytest

import weighup as wu


@pytest.mark.parametrize(
    ("model", "slack"),
    [
        (wu.LinearRegression(), 1e-9),
        (wu.LinearRegression("ridge", strength=50.0), 1e-9),
        (wu.LogisticRegression(), 0.02),
        (wu.PoissonRegression(), 0.02),
        (wu.OrdinalRegression(), 0.02),
    ],
)
@pytest.mark.parametrize("first", ["fit", "partial_fit"])
def test_partial_fit_gives_the_whole_fit(model, slack, first):
    random = np.random.default_rng(0)
    X = np.c_[random.normal(size=(3001, 2)) * [1, 50] + 100, np.arange(3001) > 1500]
    y = np.digitize((X[:, 0] - 100 + X[:, 2]) / 2 + random.logistic(size=3001), [-1, 1])
    streamed = getattr(type(model)(**model.get_params()), first)(X[:1000], y[:1000])
    for start in (1000, 2000, 3000):
        streamed.partial_fit(X[start : start + 1000], y[start : start + 1000])
    np.testing.assert_allclose(streamed.coef_, model.fit(X, y).coef_, atol=slack)
    np.testing.assert_allclose(
        streamed.summary()["std_error"], model.summary()["std_error"], rtol=3 * slack
    )


def test_forgetting_is_a_weight_on_the_old_rows():
    X, y = np.random.default_rng(0).normal(size=(2, 21, 2))
    streamed = (
        wu.LinearRegression()
        .partial_fit(X[:10], y[:10, 0])
        .partial_fit(X[10:], y[10:, 0], forget=0.75)
    )
    np.testing.assert_allclose(
        streamed.coef_,
        wu.LinearRegression().fit(X, y[:, 0], np.where(np.arange(21) < 10, 0.25, 1)).coef_,
    )
