import numpy as np
import pytest
from scipy import stats

import weighup as wu

LEVELS = np.array([0.01, 0.3, 0.5, 0.77, 0.999])
PAIRS = {
    "normal": (wu.Normal([3.0], 2.0), stats.norm(3, 2)),
    "student": (wu.StudentT([3.0], 2.0, 6.0), stats.t(6, 3, 2)),
    "poisson": (wu.Counts([4.2], 0.0), stats.poisson(4.2)),
    "negative binomial": (wu.Counts([4.2], 0.5), stats.nbinom(2, 2 / 6.2)),
    "beta": (wu.Beta(10, 4), stats.beta(10, 4)),
    "successes": (wu.Successes(10, 4, 7), stats.betabinom(7, 10, 4)),
    "quantiles": (
        wu.Quantiles([[0.0, 1.5, 2.5, 9.0]], [0, 0.2, 0.9, 1]),
        stats.rv_histogram(([0.2, 0.7, 0.1], [0, 1.5, 2.5, 9]), density=False),
    ),
}


@pytest.mark.parametrize(("ours", "oracle"), PAIRS.values(), ids=PAIRS)
def test_numbers_equal_scipy(ours, oracle):
    log_prob = getattr(oracle, "logpmf", None) or oracle.logpdf
    assert [ours.mean()[0], ours.std()[0]] == pytest.approx([oracle.mean(), oracle.std()])
    assert [ours.quantile(q)[0] for q in LEVELS] == pytest.approx(oracle.ppf(LEVELS))
    assert np.ravel(ours.interval(0.8)) == pytest.approx(oracle.interval(0.8))
    for y in (1, 2, 7, oracle.median()):
        assert [ours.cdf(y)[0], ours.log_prob([y])[0]] == pytest.approx(
            [oracle.cdf(y), log_prob(y)]
        )
    cut = 0.77 * oracle.mean()
    excess = oracle.expect(lambda y: np.maximum(y - cut, 0))
    assert ours.excess(cut)[0] == pytest.approx(excess, rel=1e-6)
    assert ours.expect(lambda y: np.maximum(y - cut, 0))[0] == pytest.approx(excess, rel=1e-3)
    assert ours.sample(20_000, random_state=0).mean() == pytest.approx(oracle.mean(), abs=0.06)


def test_large_counts_keep_their_mean():
    assert wu.Counts([1e7], 0.01).expect(lambda y: y)[0] == pytest.approx(1e7, rel=1e-5)


def test_equal_quantiles_are_a_point_mass():
    claims = wu.Quantiles([[0.0, 0.0, 10.0]], [0, 0.8, 1])
    assert (claims.cdf(0)[0], claims.cdf(-1)[0], claims.mean()[0]) == pytest.approx((0.8, 0, 1))
    assert np.exp(claims.log_prob(0)[0]) == pytest.approx(0.8)


def test_classes_go_by_their_labels():
    belief = wu.Categorical([[0.0, 0.3, 0.7], [0.5, 0.5, 0.0]], ["low", "mid", "high"])
    assert belief.prob(["high", "low"]).tolist() == [0.7, 0.5]
    assert belief.expect(lambda y: 10 * (y == "mid")).tolist() == [3, 5]
    assert belief.cdf("mid").tolist() == [0.3, 1]
    assert belief.quantile(0).tolist() == ["mid", "low"]
    assert (belief[0].sample(5000, random_state=0) == "high").mean() == pytest.approx(0.7, abs=0.02)
    with pytest.raises(wu.InputError, match="No outcome is called 'top'"):
        belief.log_prob("top")


@pytest.mark.parametrize(
    "make",
    [
        lambda: wu.Categorical([0.2, 0.8], ["a", "b"]),
        lambda: wu.Categorical([[20, 80]], ["a", "b"]),
        lambda: wu.Categorical([[-0.2, 1.2]], ["a", "b"]),
        lambda: wu.Normal([0.0], -1.0),
        lambda: wu.Quantiles([[2.0, 1.0]], [0, 1]),
        lambda: wu.Normal([0.0], 1.0).quantile(90),
    ],
)
def test_nonsense_is_refused(make):
    with pytest.raises(wu.InputError):
        make()
