import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der, rosen_hess

import weighup as wu


@pytest.mark.parametrize(
    ("solver", "options", "most_steps"),
    [
        ("quasi-newton", {}, 150),
        ("newton", {}, 40),
        ("newton", {"gradient": rosen_der, "hessian": rosen_hess}, 40),
        ("gradient-descent", {"gradient": rosen_der}, 5000),
        ("adam", {"gradient": rosen_der, "rate": 0.05}, 9000),
    ],
)
def test_rosenbrocks_valley(solver, options, most_steps):
    found = wu.minimize(rosen, [-1.2, 1.0, 0.8], solver, max_steps=most_steps, **options)
    assert found.converged
    np.testing.assert_allclose(found.x, 1, atol=1e-4)
    assert found.values.tolist() == [rosen(x) for x in found.path]


def test_a_fixed_rate_follows_the_closed_form_and_too_large_a_one_fails():
    def descend(rate):
        return wu.minimize(
            lambda x: 2 * x[0] ** 2, [1.0], "gradient-descent", gradient=lambda x: 4 * x, rate=rate
        )

    np.testing.assert_allclose(descend(0.1).path[:9, 0], 0.6 ** np.arange(9))
    assert (descend(0.1).converged, descend(0.9).converged) == (True, False)


def test_adams_first_steps_are_its_rate_whatever_the_scale():
    found = wu.minimize(lambda x: x @ [1e3, -1e-3], [0.0, 0.0], "adam", rate=0.1, max_steps=3)
    np.testing.assert_allclose(found.path, np.outer(range(4), [-0.1, 0.1]), rtol=1e-4)


@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_batches_of_rows_reach_the_least_squares_line(solver):
    random, sizes = np.random.default_rng(0), []
    A, b = random.normal(size=(500, 3)), random.normal(size=500)

    def gradient(x, rows):
        sizes.append(len(rows))
        return (A[rows] @ x - b[rows]) @ A[rows] / len(rows)

    found = wu.minimize(
        lambda x: np.mean((A @ x - b) ** 2) / 2,
        np.ones(3),
        solver,
        gradient=gradient,
        rows=500,
        batch_size=10,
        random_state=0,
    )
    np.testing.assert_allclose(found.x, np.linalg.lstsq(A, b)[0], atol=1e-5)
    assert sizes[:53] == [500, 500, *[10] * 50, 500]


def test_newton_leaves_a_hilltop_and_stays_where_the_function_is_defined():
    assert wu.minimize(lambda x: np.cos(x[0]), [0.1], "newton").value == pytest.approx(-1)
    assert wu.minimize(lambda x: x[0] - np.log(x[0]), [9.0], "newton").x == pytest.approx(
        1, abs=1e-5
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"solver": "simplex"}, "Choose one of"),
        ({"gradient": lambda x: x[:1]}, "has shape"),
        ({"x0": [np.nan, 0]}, "finite"),
        ({"f": lambda x: x}, "one number"),
    ],
)
def test_a_wrong_call_says_what_to_do(arguments, message):
    with pytest.raises(wu.InputError, match=message):
        wu.minimize(**{"f": rosen, "x0": [0.0, 0.0]} | arguments)
