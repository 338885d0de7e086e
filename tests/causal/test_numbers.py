"""An action that is a number."""

import numpy as np
import polars as pl
import pytest

import weighup as wu

PROFIT = "(unit_cost - price) * units"


def sales(rows, seed=0):
    """Demand has an elasticity of −3, so the best price is 1.5 times the unit cost. Prices were
    higher where demand was, so that in the log they go together."""
    random = np.random.default_rng(seed)
    wealth = random.normal(size=rows)
    price = (2.4 * np.exp(0.1 * wealth + 0.15 * random.normal(size=rows))).round(2)
    units = random.poisson(30 * np.exp(1.2 * wealth) * (price / 2.4) ** -3)
    unit_cost = random.choice([1.4, 1.6, 1.8], rows)
    return pl.DataFrame({"wealth": wealth, "unit_cost": unit_cost, "price": price, "units": units})


def fit_prices(log, **choice):
    return wu.fit(log, "units", {"choice": choice | {"cost": PROFIT}}, action="price")


@pytest.fixture(scope="module")
def pricer():
    return fit_prices(sales(4000), between=[0.5, 9])


@pytest.fixture(scope="module")
def shops():
    return sales(600, 1).filter(pl.col("wealth").abs() < 1).drop("price", "units")


def test_the_best_price_is_found_though_the_log_says_that_dearer_sells_more(pricer, shops):
    assert sales(4000).select(pl.corr("price", "units", method="spearman")).item() > 0
    decided = pricer.decide(shops)
    assert (decided["action"] - 1.5 * shops["unit_cost"]).abs().mean() < 0.12
    assert not [name for name in decided.columns if name.startswith("cost_")]
    assert decided["confidence"].mean() > 0.7


def test_no_price_is_beyond_those_that_like_cases_got(pricer, shops):
    decided = pricer.decide(shops, {"choice": {"between": [0.5, 9], "cost": "-price"}})
    highest = 2.4 * np.exp(0.1 * shops["wealth"] + 0.15 * 2.33)
    assert (decided["action"] / highest).mean() == pytest.approx(1, abs=0.06)
    assert decided["action"].max() <= sales(4000)["price"].max()


def test_listed_values_have_a_cost_each_and_an_unseen_one_is_never_chosen(shops):
    advisor = fit_prices(sales(2000), values=[2.1, 2.7, 20])
    decided = advisor.decide(shops)
    assert {"cost_2.1", "cost_2.7", "cost_20"} < set(decided.columns)
    assert set(decided["action"]) == {2.1, 2.7}
    assert "no value outside that is recommended" in repr(advisor)


def test_a_rule_may_read_the_value(pricer, shops):
    costs = {
        "choice": {"between": [1, 4], "cost": PROFIT},
        "forbid": {"price": "price > unit_cost + 0.55"},
    }
    decided = pricer.decide(shops, costs)
    assert (decided["action"] - shops["unit_cost"]).max() <= 0.55 + 1e-9


def test_one_case_gets_the_answer_of_the_batch(pricer, shops):
    batch = pricer.decide(shops.head(3)).drop("row").rows(named=True)
    for case, expected in zip(shops.head(3).rows(named=True), batch, strict=True):
        assert pricer.decide_one(case, reasons=3) == pytest.approx(expected)


def test_evaluate_prices_what_was_done_at_its_own_value(pricer):
    log = sales(1500, 2)
    done = next(rule for rule in pricer.evaluate(log).rules if rule.kind == "current")
    paid = (log["unit_cost"] - log["price"]) * log["units"]
    assert done.cost_per_case == pytest.approx(paid.mean(), rel=0.01)


def test_the_best_dose_follows_the_patient():
    random = np.random.default_rng(0)
    weight, dose = random.uniform(50, 100, 3000), random.uniform(0, 10, 3000)
    y = -((dose - weight / 15) ** 2) / 4 + random.normal(size=3000)
    log = pl.DataFrame({"weight": weight, "dose": dose, "y": y})
    advisor = wu.fit(log, "y", {"choice": {"between": [0, 10], "cost": "-y"}}, action="dose")
    decided = advisor.decide(log.head(200))
    assert np.abs(decided["action"] - weight[:200] / 15).mean() < 0.3
    assert decided["reasons"].str.contains(r"^weight = .* \(dose [+-]").mean() > 0.9


def test_with_three_prices_dealt_by_chance_the_effects_are_the_groups_differences():
    random = np.random.default_rng(0)
    price = random.choice([1.0, 2.0, 4.0], 6000)
    bought = random.random(6000) < np.select([price == 1, price == 2], [0.6, 0.55], 0.1)
    log = pl.DataFrame({"x": random.normal(size=6000), "price": price, "bought": 1 * bought})
    costs = {"choice": {"values": [1, 2, 4], "cost": {1: "-price", 0: 0}}}
    advisor = wu.fit(log, "bought", costs, action="price")
    for value in (2, 4):
        difference = bought[price == value].mean() - bought[price == 1].mean()
        assert advisor.average_effects[str(value)].value == pytest.approx(difference, abs=0.005)
    assert set(advisor.decide(log.head(100))["action"]) == {2}


def test_a_price_that_the_columns_settle_is_refused():
    log = sales(2000).with_columns(price=pl.col("unit_cost") * 1.5 + (pl.col("wealth") > 0))
    with pytest.raises(wu.InputError, match="too little overlap"):
        fit_prices(log.with_columns(wealth=pl.col("wealth") > 0), between=[2, 4])


def test_a_choice_in_other_units_is_refused():
    with pytest.raises(wu.InputError, match="offers nothing within the values of 'price'"):
        fit_prices(sales(300), between=[150, 350])


def test_orange_juice_sells_less_when_dearer_and_has_a_best_price(shared_data):
    """Dominick's data (Kilts Center). The elasticity without any adjustment is −1.6."""
    table = pl.read_csv(shared_data / "orange_juice" / "sales.csv.gz", infer_schema_length=None)
    own_price = pl.concat_list(f"price{brand}" for brand in range(1, 12)).list.get(
        pl.col("brand") - 1
    )
    log = table.filter(pl.col("brand").is_in([1, 5, 10])).select(
        "store",
        "week",
        "deal",
        "feat",
        pl.col("brand").cast(pl.String) + " brand",
        price=64 * own_price,
        units=pl.col("logmove").exp().round(),
        unit_cost=1.4,
    )
    advisor = fit_prices(log, between=[0.5, 6])
    some = log.gather_every(50)
    belief = advisor.predict_dist(some)
    assert (np.diff(belief.mean().mean(axis=0)) < 0).all()
    elasticity = np.log(belief.under("2.5").mean() / belief.under("2").mean()).mean() / np.log(1.25)
    assert -3.5 < elasticity < -1.8
    assert advisor.decide(some, reasons=0)["action"].is_between(1.6, 3.2).all()


def test_a_value_that_no_case_got_has_no_average_effect():
    random = np.random.default_rng(0)
    price, x = random.uniform(1, 3, 400), random.normal(size=400)
    log = {"x": x, "price": price, "y": 10 - 2 * price + random.normal(size=400)}
    costs = {"choice": {"values": [0.2, 1.5, 2.5, 9], "cost": "-price * y"}}
    effects = wu.fit(log, "y", costs, action="price").average_effects
    assert list(effects) == ["1.5", "2.5"]
    assert effects["2.5"].value == pytest.approx(-2, abs=0.6)
