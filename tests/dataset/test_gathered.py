import numpy as np
import pytest

from weighup.dataset.gathered import Gathered


@pytest.mark.parametrize(
    "use",
    [
        lambda x: x[1],
        lambda x: x[-1, np.array([4, 0])],
        lambda x: x[:, ::2],
        lambda x: x[1:, np.arange(5) > 2],
        lambda x: x[:, 3],
        lambda x: x[[2, 0]],
        lambda x: x.take(np.array([2, 2, -1]), axis=1),
        lambda x: x.take(np.array([1]), axis=0),
        lambda x: np.vstack([x, np.ones(5)]),
        lambda x: 2 * x.T + x.copy().sum(),
        lambda x: x > 0.5,
        lambda x: np.array(list(x)).reshape(x.shape),
    ],
)
def test_it_reads_as_the_array_would(use):
    table, rows = np.random.default_rng(0).random((3, 9)), np.array([8, 2, 2, 0, 5])
    np.testing.assert_array_equal(
        use(Gathered(list(table), rows)), use(table[:, rows]), strict=True
    )
