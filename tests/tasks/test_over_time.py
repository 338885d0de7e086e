from datetime import date, datetime

import gymnasium
import numpy as np
import polars as pl
import pytest

import weighup as wu

COLUMNS = ["state", "action", "next_state", "reward"]


def log(*steps):
    return pl.DataFrame([step[:4] for step in steps for _ in range(step[4])], COLUMNS, orient="row")


def test_a_table_of_probabilities_gives_the_exact_plan():
    table = gymnasium.make("FrozenLake-v1").unwrapped.P
    rows = [(s, a, *step) for s in table for a in table[s] for step in table[s][a]]
    found = wu.plan(
        pl.DataFrame(
            rows, ["state", "action", "probability", "next_state", "reward", "done"], orient="row"
        ),
        0.99,
    )
    assert found["value"][0] == pytest.approx(0.542026, abs=1e-6)
    assert found["state"].to_list() == [str(s) for s in range(16)]


def test_a_long_log_gives_a_near_best_plan():
    mdp, random = (
        wu.MDP.from_gymnasium(env := gymnasium.make("FrozenLake-v1"), 0.95),
        np.random.default_rng(0),
    )
    steps = [
        (s, a, *env.unwrapped.P[s][a][k % len(env.unwrapped.P[s][a])][1:])
        for s, a, k in random.integers([16, 4, 3], size=(40_000, 3)).tolist()
    ]
    found = wu.plan(pl.DataFrame(steps, [*COLUMNS, "done"], orient="row"))
    assert mdp.evaluate(found["action"].cast(int).to_numpy())[0] > 0.95 * mdp.solve().values[0]


@pytest.mark.parametrize("unlucky", [0, 9])
def test_one_lucky_try_is_not_recommended(unlucky):
    found = wu.plan(
        log(
            ("a", "steady", "a", 1, 50),
            ("a", "gamble", "a", 100, 1),
            ("a", "gamble", "a", 0, unlucky),
        )
    )
    assert found["action", "value", "tries"].row(0) == ("steady", pytest.approx(20), 50)
    assert "gamble, tried" in found["notes"][0]


def test_thin_states_ends_and_horizons():
    steps = log(
        ("new", "use", "Worn ", 5, 8),
        ("worn", "use", "worn", 1, 9),
        ("worn", "sell", "gone", 4, 9),
        ("odd", "use", "new", 0, 1),
    )
    found = {row[0]: row[1:] for row in wu.plan(steps, horizon=2).rows()}
    assert found["new"] == ("use", 9, 8, None)
    assert found["odd"][3] == "too thin to trust: tried once"
    assert found["gone"] == (None, 0, 0, "never left, so taken for an end")
    with pytest.raises(wu.InputError, match="without end"):
        wu.plan(steps, discount=1.0)
    with pytest.raises(wu.InputError, match=r"'use' in state 'new' add up to 0\.8"):
        wu.plan(steps.with_columns(probability=0.1))


@pytest.mark.parametrize(
    ("start", "every", "season", "following"),
    [
        (date(2015, 1, 31), "1mo", 12, date(2022, 1, 31)),
        (date(2000, 1, 1), "3mo", 4, date(2021, 1, 1)),
        (date(2024, 1, 1), "1d", 7, date(2024, 3, 25)),
        (datetime(2024, 1, 1), "1h", 24, datetime(2024, 1, 4, 12)),
    ],
)
def test_dates_in_any_order_with_gaps_find_their_season(start, every, season, following):
    times = pl.select(
        pl.lit(start).dt.offset_by(pl.format("{}" + every[1:], pl.int_range(84) * int(every[0])))
    ).to_series()
    truth = 100 + 20 * np.sin(2 * np.pi * np.arange(88) / season)
    table = pl.DataFrame(
        {"when": times, "sold": truth[:84] + np.random.default_rng(0).normal(size=84)}
    )
    messy = table.filter(pl.int_range(84) % 17 != 5).sample(fraction=1, shuffle=True, seed=0)
    found = wu.forecast(messy, "sold", "when", 4, {"quantity": {"under": 19, "over": 1}})
    assert found.table["when"][0] == following
    np.testing.assert_allclose(found.table["mean"], truth[84:], atol=2)
    np.testing.assert_allclose(found.table["action"], found.table["high"])
    with pytest.raises(wu.InputError, match="is also in row 4"):
        wu.forecast(pl.concat([table, table[3]]), "sold", "when", 4)


def test_working_days_regressors_and_costs_known_ahead():
    days, price = (
        np.busday_offset("2024-01-01", np.arange(43)),
        np.random.default_rng(0).uniform(1, 3, 43),
    )
    table = pl.DataFrame(
        {"day": days, "price": price, "sold": np.where(np.arange(43) < 40, 90 - 20 * price, np.nan)}
    )
    found = wu.forecast(
        table, "sold", "day", 3, {"quantity": {"under": "price", "over": 1}}, regressors="price"
    )
    assert found.table["day"].to_list() == days[40:].tolist()
    np.testing.assert_allclose(found.table["action"], 90 - 20 * price[40:], rtol=1e-4)
    with pytest.raises(wu.InputError, match="a row for each coming period"):
        wu.forecast(table, "sold", "day", 4, regressors="price")


def test_growth_in_proportion_and_no_negative_orders():
    noise = np.random.default_rng(0).normal(size=80)
    growing = wu.forecast(
        {"t": range(80), "y": np.exp(0.05 * np.arange(80) + 0.05 * noise)}, "y", "t", 10
    )
    assert growing.table["mean"][-1] == pytest.approx(np.exp(0.05 * 89), rel=0.1)
    assert (
        wu.forecast({"t": range(80), "y": np.maximum(noise, 0)}, "y", "t", 3).table["low"].min()
        == 0
    )
