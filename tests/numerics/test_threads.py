import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info

import weighup as wu
from weighup.numerics.threads import in_parallel, row_blocks, serial_blas, thread_count


def fitted(_=None):
    random = np.random.default_rng(0)
    X = random.normal(size=(30_000, 12))
    return wu.LogisticRegression().fit(X, X[:, 0] > random.logistic(size=len(X))).coef_


@given(st.integers(0, 10**7), st.integers(0, 5000))
def test_blocks_cover_every_row_once(rows, width):
    blocks = row_blocks(rows, width)
    assert [block.start for block in blocks] + [rows] == [0] + [block.stop for block in blocks]


def test_results_keep_their_order_and_the_earliest_error_is_raised():
    def square(number):
        time.sleep(0.002 * (number % 3 == 0))
        if number >= 30:
            raise ValueError(number)
        return number**2

    assert list(in_parallel(square, range(30))) == [number**2 for number in range(30)]
    with pytest.raises(ValueError, match=r"^30$"):
        list(in_parallel(square, range(60)))


def test_one_thread_gives_the_very_same_answer(monkeypatch):
    many = fitted()
    monkeypatch.setenv("WEIGHUP_NUM_THREADS", "1")
    assert thread_count() == 1
    assert set(in_parallel(lambda _: threading.get_ident(), range(4))) == {threading.get_ident()}
    np.testing.assert_array_equal(fitted(), many)


def test_fits_can_run_at_once_and_leave_blas_as_it_was():
    expected, before = fitted(), threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_array_equal(list(pool.map(fitted, range(6))), [expected] * 6)
    assert threadpool_info() == before
    with serial_blas():
        assert {
            pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"
        } == {1}


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_gets_a_pool_of_its_own():
    expected = fitted()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(fitted).get(60), expected)
