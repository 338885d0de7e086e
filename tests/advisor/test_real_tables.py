"""The main job on public tables, from their raw files. The costs are worked out here again."""

import numpy as np
import polars as pl
import pytest

import weighup as wu


@pytest.fixture
def held_out(shared_data, tmp_path):
    def run(file, target, costs):
        header, *lines = (shared_data / file).read_text().splitlines(keepends=True)
        (tmp_path / "past.csv").write_text(
            header + "".join(line for i, line in enumerate(lines) if i % 4)
        )
        (tmp_path / "new.csv").write_text(header + "".join(lines[::4]))
        advisor = wu.fit(tmp_path / "past.csv", target, costs, progress=False)
        return advisor, advisor.decide(tmp_path / "new.csv").hstack(
            pl.read_csv(tmp_path / "new.csv")
        )

    return run


def test_german_credit_with_its_published_costs(held_out):
    costs = {"approve": {"good": 0, "bad": 5}, "decline": {"good": 1, "bad": 0}}
    advisor, new = held_out("german_credit/german_credit.csv", "risk", costs)
    paid = np.mean([costs[action][risk] for action, risk in new.select("action", "risk").rows()])
    assert paid < 0.9 * (new["risk"] == "good").mean()
    assert (advisor.summary.set_aside, advisor.summary.assessment.best_constant_cost) == (
        [],
        pytest.approx(0.7, abs=0.02),
    )


def test_sales_fraud_with_a_capacity_for_review(held_out):
    actions = {
        "accept": {"ok": 0, "fraud": "value"},
        "stop": {"ok": 2000, "fraud": 0},
        "review": 100,
    }
    _, new = held_out(
        "sales_fraud/sales_inspected.csv",
        "inspection",
        wu.Costs(actions, capacity={"review": "5%"}),
    )
    assert (new["action"] == "review").sum() == len(new) // 20
    assert new["action"].is_null().equals(new["value"].is_null())
    fraud = pl.col("inspection") == "fraud"
    costs = new.drop_nulls("value").select(
        "action", accept=fraud * pl.col("value"), stop=~fraud * 2000, review=100
    )
    assert np.mean([row[row["action"]] for row in costs.rows(named=True)]) < 0.4 * min(
        costs["accept"].mean(), costs["stop"].mean()
    )


@pytest.mark.parametrize(
    ("file", "target", "share", "leaks"),
    [
        ("munich_rent/rent99.csv", "rent", 0.7, ["rentsqm"]),
        ("us_rent/apartments.csv", "price", 0.5, []),
    ],
)
def test_rents_with_a_three_to_one_cost(held_out, file, target, share, leaks):
    advisor, new = held_out(file, target, {"quantity": {"under": 3, "over": 1}})
    # Only a blank that training hardly had may withhold a rent.
    undecided = new.filter(pl.col("action").is_null())
    assert len(undecided) < 0.005 * len(new)
    assert undecided["notes"].str.contains("missing, as it (seldom|never) was").all()
    new = new.drop_nulls("action")
    y = new[target].to_numpy()
    paid, constant = (
        np.maximum(3 * (y - q), q - y).mean()
        for q in (new["action"].to_numpy(), np.quantile(y, 0.75))
    )
    assert paid < share * constant
    assert 0.87 <= np.mean((new["low"].to_numpy() <= y) & (y <= new["high"].to_numpy())) <= 0.93
    assert [each.column for each in advisor.summary.set_aside] == leaks
