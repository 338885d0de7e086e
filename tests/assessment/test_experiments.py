import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import weighup as wu
from weighup.assessment.experiments import expected_best_mean
from weighup.cli.main import run


def test_nine_successes_in_twelve(tmp_path):
    wu.save(wu.BetaBinomial().fit(9, 12), tmp_path / "model")
    model = wu.load(tmp_path / "model")
    assert (model.posterior_.a, model.posterior_.b, model.mle_, model.map_) == (10, 4, 0.75, 0.75)
    assert np.exp(model.predict_dist(7).log_prob(4)).round(5) == 0.18447
    assert stats.binom.pmf(4, 7, model.mle_).round(5) == 0.17303
    assert wu.BetaBinomial(2, 2).fit([9, 0], [12, 0]).map_.tolist() == [10 / 14, 0.5]


@pytest.mark.parametrize(
    "results", [{"a": (9, 12), "b": (5, 12), "c": (0, 0)}, {"a": (0, 3000), "b": (2, 9000)}]
)
def test_chances_and_losses_equal_integration(results):
    rates = [stats.beta(1 + s, 1 + n - s) for s, n in results.values()]

    def if_best(own, f):
        return integrate.quad(
            lambda u: f(p := own.ppf(u)) * np.prod([r.cdf(p) for r in rates if r is not own]), 0, 1
        )[0]

    options = wu.compare_options(results, value=50, prior=(1, 1)).options
    top = sum(if_best(rate, lambda p: p) for rate in rates)
    assert [o.chance_best for o in options] == pytest.approx(
        [if_best(rate, lambda p: 1) for rate in rates], abs=1e-5
    )
    assert [o.expected_loss for o in options] == pytest.approx(
        [50 * (top - rate.mean()) for rate in rates], rel=1e-5
    )


@pytest.mark.parametrize("trials", [1, 40, 20_000])
def test_the_worth_of_more_trials_equals_simulation(trials):
    random, a, b = np.random.default_rng(0), np.array([41.0, 46.0]), np.array([61.0, 66.0])
    means = (a + random.binomial(trials, random.beta(a, b, (400_000, 2)))) / (a + b + trials)
    assert expected_best_mean(wu.Beta(a, b), trials) == pytest.approx(
        means.max(axis=1).mean(), abs=2e-4
    )


def test_trials_stop_paying_when_dear_or_when_the_answer_is_clear():
    close = {"old": (40, 100), "new": (44, 100)}
    free, dear = (wu.compare_options(close, 10, 50_000, cost) for cost in (0, 500))
    assert 0 < free.more_trials_gain < free.horizon_loss
    assert (
        dear.more_trials
        == wu.compare_options({"old": (400, 1000), "new": (600, 1000)}, 10, 50_000).more_trials
        == 0
    )
    assert wu.compare_options(close, value=-10).best == "old"


@pytest.mark.parametrize("successes", [0, 1, 5, 60])
def test_no_success_in_fifty_does_not_beat_a_well_tried_option(successes):
    comparison = wu.compare_options({"few": (0, 50), "many": (successes, 5000)})
    assert comparison.best == "many"
    assert comparison.options[0].chance_best <= 0.5 + 1e-9
    assert comparison.options[0].high == pytest.approx(stats.beta(1, 51).ppf(0.95))


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 5000)), min_size=2, max_size=2))
def test_of_two_rare_rates_the_best_is_never_the_one_that_did_worse(counts):
    results = {name: (s, 2 * s + n) for name, (s, n) in zip("ab", counts, strict=True)}
    comparison = wu.compare_options(results)
    rates = {option.name: option.rate for option in comparison.options}
    assert rates[comparison.best] == max(rates.values())


def test_the_prior_is_flat_where_the_rates_lie_on_both_sides_of_a_half():
    results = {"a": (9, 12), "b": (5, 12)}
    assert wu.compare_options(results) == wu.compare_options(results, prior=(1, 1))


def test_the_command(capsys):
    assert (
        run(
            [
                "ab",
                "old=400/1,000",
                "new=440/1000",
                "--value",
                "20",
                "--horizon",
                "100000",
                "--json",
            ]
        )
        == 0
    )
    result = json.loads(capsys.readouterr().out)
    assert result["horizon_loss"] == pytest.approx(1e5 * result["options"][1]["expected_loss"])
    assert run(["ab", "old=400/1000", "new=440/1000"]) == 0
    assert capsys.readouterr().out.startswith(
        "The best choice now is new. Its chance of truly being best is 96.5%."
    )
    wrong = [
        ["a=1/2"],
        ["a=3/2", "b=1/2"],
        ["a=1/2", "a=1/3"],
        ["a=1/2", "b=0.5"],
        ["a=1/2", "b=1/2", "--horizon", "0"],
    ]
    assert [run(["ab", *arguments]) for arguments in wrong] == [2] * 5
