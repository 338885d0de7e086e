import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import weighup as wu

COSTS = {"approve": {"good": 0, "bad": 5}, "decline": {"good": 1, "bad": 0}}
P = np.linspace(0.01, 0.99, 50)


@pytest.mark.parametrize(
    "belief",
    [
        wu.Categorical(np.c_[P, 1 - P], ["bad", "good"]),
        wu.Categorical(np.c_[1 - P, P], [" GOOD", "Bad"]),
    ],
)
def test_two_outcomes_follow_the_closed_form_whatever_their_order(belief):
    decision = wu.decide(belief, COSTS)
    assert decision.action.tolist() == np.where(P > 1 / 6, "decline", "approve").tolist()
    np.testing.assert_allclose(decision.costs, np.c_[5 * P, 1 - P])
    np.testing.assert_allclose(decision.information_value, np.minimum(5 * P, 1 - P))
    assert np.isnan(decision.confidence).all()


def test_costs_by_row_and_a_row_without_them():
    costs = {"approve": {"good": "-0.1 * amount", "bad": "amount"}, "decline": 0, "review": 10}
    belief = wu.Categorical([[0.05, 0.95], [0.5, 0.5], [0.5, 0.5]], ["bad", "good"])
    decision = wu.decide(belief, costs, {"Amount": ["$1,000", "200", None]})
    assert decision.action.tolist() == ["approve", "decline", None]
    np.testing.assert_allclose(decision.expected_cost, [-45, 0, np.nan])
    np.testing.assert_allclose(decision.information_value, [50, 10, np.nan])


def test_an_action_on_a_number_follows_the_normal_loss_integral():
    asking, z = np.array([90.0, 100.0, 130.0]), np.array([15, 5, -25]) / 20
    costs = {"buy": "asking - sale", "skip": 0}
    decision = wu.decide(wu.Normal(np.full(3, 105.0), 20.0), costs, {"asking": asking})
    assert decision.action.tolist() == ["buy", "buy", "skip"]
    np.testing.assert_allclose(decision.costs[:, 0], asking - 105)
    np.testing.assert_allclose(
        decision.information_value,
        20 * (stats.norm.pdf(z) - abs(z) * stats.norm.sf(abs(z))),
        rtol=1e-3,
    )


def test_a_step_in_the_outcome_is_its_probability():
    decision = wu.decide(wu.Normal([0.0], 1.0), {"wait": "100 * (delay > 2)", "rebook": 3})
    assert decision.costs[0, 0] == pytest.approx(100 * stats.norm.sf(2), abs=0.05)


def test_the_true_outcome_is_never_read():
    belief = wu.Normal([105.0], 1.0)
    costs = {"buy": "asking - sale", "skip": 0}
    data = {"asking": [100], "sale": [0]}
    assert wu.decide(belief, costs, data, target="sale").action[0] == "buy"
    with pytest.raises(wu.InputError, match="target="):
        wu.decide(belief, costs, data)


def test_a_quantity_is_the_newsvendors():
    costs = wu.Costs(quantity={"under": 4, "over": "0.2 * unit_cost"})
    decision = wu.decide(wu.Normal([100.0] * 3, 10.0), costs, {"unit_cost": [5, 20, -5]})
    z = stats.norm.ppf([0.8, 0.5, np.nan])
    np.testing.assert_allclose(decision.action, 100 + 10 * z)
    np.testing.assert_allclose(decision.expected_cost, np.array([5, 8, 0]) * 10 * stats.norm.pdf(z))


def test_a_counted_quantity_equals_brute_force():
    demand, stock = np.arange(80)[:, None], np.arange(20)
    costs = stats.poisson.pmf(demand[:, 0], 6.3) @ np.maximum(3 * (demand - stock), stock - demand)
    decision = wu.decide(wu.Counts([6.3], 0.0), {"quantity": {"under": 3, "over": 1}})
    assert (decision.action[0], decision.expected_cost[0]) == pytest.approx(
        (costs.argmin(), costs.min())
    )


def test_confidence_is_the_posterior_chance_that_the_action_is_best():
    random = np.random.default_rng(0)
    X = random.normal(size=(80, 1))
    model = wu.LinearRegression(inference="laplace").fit(X, X[:, 0] + random.normal(size=80))
    belief = model.predict_dist(np.linspace(-0.4, 0.4, 9)[:, None])
    error = np.sqrt(belief.std() ** 2 - model.predictor_.design.family.noise**2)
    confidence = wu.decide(belief, {"buy": "-gain", "skip": 0}).confidence
    np.testing.assert_allclose(confidence, stats.norm.cdf(abs(belief.mean()) / error), atol=0.01)


def test_any_scikit_learn_classifier_or_pipeline_can_decide():
    X, y = np.arange(8.0)[:, None], ["good"] * 3 + ["bad", "good"] + ["bad"] * 3
    for last in (LogisticRegression(), wu.LogisticRegression()):
        model = make_pipeline(StandardScaler(), last).fit(X, y)
        np.testing.assert_allclose(
            wu.decide(wu.predict_dist(model, X), COSTS).costs[:, 0],
            5 * model.predict_proba(X)[:, 0],
        )
    with pytest.warns(wu.WeighupWarning, match="class weights"):
        wu.predict_dist(LogisticRegression(class_weight="balanced").fit(X, y), X)
    with pytest.raises(wu.InputError, match="no probabilities"):
        wu.predict_dist(Ridge().fit(X, X), X)


@pytest.mark.parametrize(
    ("belief", "costs", "message"),
    [
        (np.array([[0.5, 0.5]]), COSTS, "takes a distribution"),
        (wu.Categorical([[0.5, 0.5]], ["good", "late"]), COSTS, "no cost for the outcome 'late'"),
        (wu.Normal([0.0], 1.0), COSTS, "the outcome is a number"),
        (
            wu.Categorical([[0.5, 0.5]], ["a", "b"]),
            {"quantity": {"under": 1, "over": 1}},
            "as a number",
        ),
    ],
)
def test_costs_that_do_not_fit_the_belief_are_refused(belief, costs, message):
    with pytest.raises(wu.InputError, match=message):
        wu.decide(belief, costs)
