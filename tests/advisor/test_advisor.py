import re

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import weighup as wu


def test_the_table_has_the_fixed_columns(advisor, new_loans):
    table = advisor.decide(new_loans)
    assert table.columns == [
        *("loan_id", "action", "expected_cost", "cost_approve", "cost_decline", "p_bad", "p_good"),
        *("confidence", "information_value", "reasons", "notes"),
    ]
    assert table["loan_id"].equals(new_loans["loan_id"])


def test_actions_and_costs_follow_the_closed_forms(advisor, new_loans):
    table, amount = advisor.decide(new_loans), new_loans["amount"]
    assert (
        table["action"].to_list() == np.where(table["p_bad"] > 0.2, "decline", "approve").tolist()
    )
    np.testing.assert_allclose(table["cost_approve"], 0.8 * amount * table["p_bad"])
    np.testing.assert_allclose(
        table["information_value"], np.minimum(table["cost_approve"], table["cost_decline"])
    )


def test_rows_without_an_id_are_numbered(advisor, new_loans):
    assert advisor.predict(new_loans.drop("loan_id")).columns == ["row", "p_bad", "p_good", "notes"]


def test_an_empty_table_gets_the_same_columns(advisor, new_loans):
    assert advisor.decide(new_loans.head(0)).schema == advisor.decide(new_loans).schema


def test_an_advisor_has_only_the_methods_of_the_manual():
    methods = {name for name, each in vars(wu.Advisor).items() if callable(each) and name[0] != "_"}
    assert methods == {
        "decide",
        "decide_one",
        "advise",
        "predict",
        "predict_dist",
        "evaluate",
        "update",
        "derive",
        "load_past",
        "looking_ahead",
        "scorecard",
    }


def test_confidence_tells_how_often_a_refit_would_agree(advisor, simulate_loans, loan_costs):
    new = simulate_loans(2000, seed=1)
    ours = advisor.decide(new)
    others = [
        wu.fit(simulate_loans(800, seed).drop("chance"), "risk", loan_costs).decide(new)
        for seed in (2, 3, 4)
    ]
    agreed = np.mean([other["action"] == ours["action"] for other in others], axis=0)
    doubtful, sure = ours["confidence"].to_numpy() < 0.7, ours["confidence"].to_numpy() > 0.95
    assert 0.4 < agreed[doubtful].mean() < 0.75
    assert agreed[sure].mean() > 0.97


def test_new_costs_need_no_refit(advisor, new_loans):
    costs = wu.Costs({"approve": {"good": 0, "bad": 9}, "review": 1}, capacity={"review": 7})
    table = advisor.decide(new_loans, costs)
    assert (table["action"] == "review").sum() == 7
    assert set(table.top_k(7, by="p_bad")["action"]) == {"review"}


def test_a_row_is_decided_the_same_alone_and_however_it_is_typed(advisor, new_loans):
    expected = advisor.decide(new_loans).drop("reasons", "notes")
    messy = new_loans.select(
        pl.format("${}", pl.col("amount")).alias("Amount"),
        pl.format(" {} ", pl.col("region").str.to_uppercase()),
        "age",
        "income",
        "loan_id",
        spare=1,
    )
    assert_frame_equal(advisor.decide(messy).drop("reasons", "notes"), expected)
    assert_frame_equal(advisor.decide(new_loans[17]).drop("reasons", "notes"), expected[17])


@pytest.mark.parametrize("kind", ["two classes", "three classes", "number"])
def test_reasons_are_true_of_the_model(
    kind, advisor, rent_advisor, loans, new_loans, simulate_rents
):
    model, past, new = advisor, loans, new_loans
    if kind == "number":
        model, past, new = rent_advisor, simulate_rents(3000), simulate_rents(200, seed=1)
    elif kind == "three classes":
        past = loans.with_columns(
            risk=pl.when(pl.col("amount").hash() % 10 < pl.col("age") // 15)
            .then(pl.lit("late"))
            .otherwise("risk")
        )
        model = wu.fit(past, "risk", {"a": {"good": 0, "late": 1, "bad": 2}, "b": 1})
    names, now = [column.name for column in model.columns], model.predict(new)
    typical = {
        n: past[n].mode()[0] if past[n].dtype == pl.String else past[n].sort()[(len(past) - 1) // 2]
        for n in names
    }
    without = {
        n: model.predict(new.with_columns(pl.lit(v).alias(n)), allow_shift=True)
        for n, v in typical.items()
    }
    checked = 0
    for row, text in enumerate(model.decide(new, reasons=2)["reasons"]):
        found = re.findall(r"(\w+) = ([^(]*) \((\w+) (odds [x/]|)([-+\d.]+)", text or "")
        for name, value, subject, odds, size in found:
            assert value == str(new[row, name]).removesuffix(".0")
            a, b = (
                table[row, "mean" if kind == "number" else f"p_{subject}"]
                for table in (now, without[name])
            )
            if odds:
                assert (a / (1 - a) / b * (1 - b)) ** (1 if "x" in odds else -1) == pytest.approx(
                    float(size), abs=0.051
                )
            else:
                assert (a - b) * (1 if kind == "number" else 100) == pytest.approx(
                    float(size), rel=0.005, abs=0.051
                )
            checked += 1
    assert checked > len(new)
    assert model.decide(new, reasons=0)["reasons"].null_count() == len(new)


def test_odd_rows_are_decided_with_a_note(advisor, new_loans):
    table = new_loans.head(40).cast(pl.String)
    table[0, "region"] = "Mars"
    table[1, "income"] = "900000"
    # Whatever the age, an income of 7,000 is safe. At 3,400 the age decides.
    for row, income in ((2, "3400"), (3, "7000")):
        table[row, "income"], table[row, "region"] = income, "Europe"
    table[2, "age"] = None
    table[3, "age"] = "old"
    table[4, "amount"] = None
    decided = advisor.decide(table)
    assert decided["action"].is_null().arg_true().to_list() == [2, 4]
    starts = [
        "region = Mars was not seen",
        "income = 900000 is far outside",
        "no action: the action depends on what a missing or unreadable cell holds; age is missing",
        "age = old is not a number",
        "no action: the costs need a number in amount",
    ]
    assert all(
        note.startswith(start) for note, start in zip(decided["notes"], starts, strict=False)
    )
    assert decided["notes"].count() == 5


def test_an_action_may_name_a_numeric_target_which_is_never_read(rent_advisor, simulate_rents):
    new = simulate_rents(50, seed=1).with_columns(rent=pl.lit("unknown"), asking=800)
    table = rent_advisor.decide(new, {"lease": "asking - rent", "skip": 0})
    np.testing.assert_allclose(table["cost_lease"], 800 - table["mean"])
    assert table["confidence"].is_between(0.3, 1).all()
    assert rent_advisor.decide(new)["confidence"].null_count() == 50


def test_the_order_of_a_tables_columns_changes_no_fit(advisor, loans, loan_costs):
    assert (
        wu.fit(loans.select(reversed(loans.columns)), "risk", loan_costs).summary == advisor.summary
    )


def test_dates_are_read_in_the_order_learned_at_the_fit():
    random = np.random.default_rng(0)
    days = pl.Series("day", random.integers(19_000, 19_400, 400)).cast(pl.Date)
    advisor = wu.fit(
        {
            "day": days.dt.to_string("%d/%m/%Y"),
            "y": days.to_physical().to_numpy() + random.normal(0, 30, 400),
        },
        "y",
    )
    means = [
        advisor.predict({"day": [day]})["mean"][0]
        for day in ("01/12/2022", "2022-12-01", "2022-01-12")
    ]
    assert advisor.predict({"day": [44896]})["mean"][0] == means[0]  # as a spreadsheet counts it
    assert means[0] == means[1] > means[2] + 200


def test_the_notebook_summary_keeps_text_as_text(loans):
    page = wu.fit(loans.rename({"risk": "<b>risk"}), "<b>risk", model="linear")._repr_html_()
    assert "Learned &lt;b&gt;risk" in page
    assert "<b>" not in page
