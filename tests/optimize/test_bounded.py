import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

from weighup.optimize.bounded import solve_signed


@given(st.integers(2, 25), st.integers(0, 999))
def test_signed_least_squares_equals_scipy(size, seed):
    random = np.random.default_rng(seed)
    A, b = random.normal(size=(30, size)) + random.normal(size=(30, 1)), random.normal(size=30)
    signed = np.append(False, random.random(size - 1) < 0.8)
    x, _, _ = solve_signed(A.T @ A, A.T @ b, signed, random.random(size) < 0.5)
    np.testing.assert_allclose(
        x, lsq_linear(A, b, (np.where(signed, 0, -np.inf), np.inf), "bvls").x, atol=1e-8
    )
