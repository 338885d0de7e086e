import numpy as np
import pytest
from sklearn.metrics import ndcg_score

from weighup.ranking.ndcg import discounted_gains
from weighup.ranking.queries import Queries
from weighup.ranking.rivals import STATISTICS, compared

BY_HAND = {
    "mean": lambda own, others: own - others.mean(),
    "highest": lambda own, others: own - others.max(),
    "lowest": lambda own, others: own - others.min(),
    "share": lambda own, others: np.mean((others < own) + (others == own) / 2),
}


@pytest.mark.parametrize("statistic", STATISTICS)
def test_comparisons_agree_with_a_loop_over_ties_blanks_and_lone_rows(statistic):
    random = np.random.default_rng(0)
    query = random.integers(90, size=300)
    values = np.where(random.random(300) < 0.15, np.nan, random.integers(-3, 4, size=300))
    expected = np.full(300, 0.5 if statistic == "share" else 0.0)
    for row in np.flatnonzero(~np.isnan(values)):
        others = values[(query == query[row]) & (np.arange(300) != row) & ~np.isnan(values)]
        if len(others):
            expected[row] = BY_HAND[statistic](values[row], others)
    np.testing.assert_allclose(compared(values, Queries.of(query), statistic), expected, atol=1e-12)


@pytest.mark.parametrize("depth", [1, 3, 10])
def test_ndcg_is_scikit_learns_with_ties_shared(depth):
    random = np.random.default_rng(0)
    gains, scores = random.integers(1, 5, size=(2, 40, 12)).astype(float)
    order = random.permutation(480)
    queries = Queries.of(np.repeat(np.arange(40), 12)[order])
    own, ideal = (
        discounted_gains(gains.ravel()[order], by.ravel()[order], queries, depth)
        for by in (scores, gains)
    )
    assert np.mean(own / ideal) == pytest.approx(ndcg_score(gains, scores, k=depth))
