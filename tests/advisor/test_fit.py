import numpy as np
import pandas as pd
import polars as pl
import pytest

import weighup as wu


def test_savings_that_exist_only_within_a_customer_are_not_quoted():
    random = np.random.default_rng(0)
    customer = np.arange(1500) // 10
    table = {"who": customer, "y": random.integers(0, 2, 150)[customer]}
    table |= {
        name: random.normal(size=150)[customer] + random.normal(0, 0.01, 1500) for name in "ab"
    }
    assert wu.fit(table, "y", drop="who").summary.assessment.beats_constant
    grouped = wu.fit(table, "y", group="who")
    assert repr(grouped).startswith("This model is no better than a constant")


def test_a_protected_column_is_not_read_but_is_reported_on(loans, new_loans, loan_costs):
    advisor = wu.fit(loans, "risk", loan_costs, protect=["region", "age"])
    decided = advisor.decide(new_loans.drop("region", "age"))
    groups = {(g.column, g.value): g for g in advisor.evaluate(new_loans).groups}
    rows = decided.hstack(new_loans.select("region", "risk", "amount")).filter(region="NA")
    declined = rows["action"] == "decline"
    bad = rows["risk"] == "bad"
    group = groups["region", "NA"]
    assert (len(groups), group.rows, group.actions["decline"]) == (
        7,
        len(rows),
        pytest.approx(declined.mean()),
    )
    assert group.record.false_positive_rate == pytest.approx(declined.filter(~bad).mean())
    assert group.record.cost_per_case == pytest.approx(
        (rows["amount"] * (0.8 * (bad & ~declined) + 0.2 * (declined & ~bad))).mean()
    )


def test_rows_without_an_outcome_are_counted_and_compared(loans):
    def cautions(unknown):
        summary = wu.fit(
            loans.with_columns(pl.when(~unknown).then("risk")), "risk", model="linear"
        ).summary
        assert summary.rows_without_outcome == 800 - summary.rows == loans.filter(unknown).height
        return " ".join(summary.cautions)

    assert "differ from the others in 'income'." in cautions(pl.col("income") < 2200)
    assert "differ" not in cautions(pl.int_range(pl.len()) % 4 == 0)


def test_awkward_names_and_values_do_no_harm(loans):
    table = loans.with_columns(huge=pl.when(pl.col("age") > 60).then(1.7e308).otherwise("age"))
    table.columns = ["action", "^in.*$", "*", "", "amount", "risk", "huge"]
    decided = wu.fit(table, "risk", {"a": {"good": 0, "bad": "amount"}, "b": 200}).decide(table)
    assert decided.get_column("action (given)").to_list() == loans["loan_id"].to_list()
    assert decided["reasons"].str.contains("^in.*$ = ", literal=True).mean() > 0.5


def test_a_pandas_frame_comes_back_as_one(advisor, new_loans):
    frame = pd.DataFrame(new_loans.to_dict(as_series=False), index=range(1000, 1300))
    decided = advisor.decide(frame)
    assert decided.index.equals(frame.index)
    assert decided["action"].tolist() == advisor.decide(new_loans)["action"].to_list()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.group_by("risk").head(3), {}, "only 6 distinct cases"),
        (lambda t: t.select("loan_id", "risk"), {}, "no column to learn from"),
        (lambda t: t, {"increasing": "region"}, "has no direction"),
        (lambda t: t, {"group": "age", "time": "age"}, "both name"),
        (lambda t: t, {"drop": "incme"}, "Did you mean 'income'"),
        (lambda t: t.with_columns(w=-1), {"weight": "w"}, "row 1, column 'w'"),
        (lambda t: t, {"outcome": "number"}, "not a finite number"),
        (lambda t: t, {"rates": {"bad": 5}}, "above 0 and below 1"),
        (lambda t: t.hstack(pl.DataFrame(np.ones((800, 2000)))), {}, "limit is 2,000"),
    ],
)
def test_a_fit_that_cannot_work_says_why(loans, change, options, message):
    with pytest.raises(wu.InputError, match=message):
        wu.fit(change(loans), "risk", **options)
