import re

import numpy as np
import polars as pl
import pytest
from sklearn import datasets

import weighup as wu

BAD, ROW = pl.col("risk") == "bad", pl.int_range(pl.len())


def aside(table, target, **options):
    summary = wu.fit(table, target, model="linear", **options).summary
    return {each.column: each.kind for each in summary.set_aside}


LEAKS = {
    "a status": pl.when(BAD).then(pl.lit("written off")).otherwise(pl.lit("repaid")),
    "a status with mistakes": BAD ^ (ROW % 30 == 0),
    "an amount that is otherwise zero": pl.when(BAD & (ROW % 3 > 0)).then("amount").otherwise(0),
    "a date that is otherwise blank": pl.when(BAD & (ROW % 4 > 0)).then(
        (ROW + 19_000).cast(pl.Date)
    ),
    "blank for the bad only": pl.when(~BAD).then("amount"),
    "a noisy score": BAD + pl.Series(np.random.default_rng(0).normal(0, 0.18, 800)),
}


@pytest.mark.parametrize("leak", LEAKS.values(), ids=LEAKS)
def test_a_column_filled_in_afterwards_is_set_aside_unless_kept(loans, leak):
    table = loans.with_columns(extra=leak)
    assert aside(table, "risk") == {"loan_id": "id", "extra": "leak"}
    assert aside(table, "risk", keep="extra") == {"loan_id": "id"}


@pytest.mark.parametrize(
    "leak",
    [
        pl.col("rent").log(),
        (pl.col("rent") * 1.19).round(),
        (pl.col("rent") / pl.col("area")).round(2),
        (pl.col("rent") // 250).cast(pl.String) + "x",
    ],
)
def test_a_column_made_from_a_numeric_outcome_is_set_aside(simulate_rents, leak):
    assert aside(simulate_rents(600).with_columns(rent_too=leak), "rent") == {"rent_too": "leak"}


@pytest.mark.parametrize("serial", [ROW + 5000, pl.format("L-{}", ROW), 7 * ROW + ROW % 3])
def test_an_id_issued_in_outcome_order_is_set_aside(loans, serial):
    table = loans.drop("loan_id").sort("risk").with_columns(entry=serial)
    assert aside(table, "risk") == {"entry": "id"}


def test_strong_honest_predictors_stay():
    for load in (
        datasets.load_breast_cancer,
        datasets.load_iris,
        datasets.load_wine,
        datasets.load_diabetes,
    ):
        assert aside(load(as_frame=True).frame, "target") == {}
    tumours = datasets.load_breast_cancer(as_frame=True).frame[
        ["worst perimeter", "mean symmetry", "target"]
    ]
    assert aside(tumours, "target") == {}


def test_a_column_that_the_costs_read_is_known_in_time(simulate_rents):
    table = simulate_rents(400).with_columns(asking=pl.col("rent") + ROW % 9)
    assert aside(table, "rent", costs={"lease": "asking - rent", "skip": 0}) == {}


SHIFTS = {
    "yearly": (pl.col("income") * 12, "income.* times as large"),
    "thousands": (pl.col("income") / 1000, "income.* times smaller"),
    "cents in a cost": (pl.col("amount") * 100, "amount"),
    "year of birth": ((2024 - pl.col("age")).alias("age"), "age"),
    "another origin": (pl.col("age") + 40, "age"),
    "recoded": (pl.col("region").str.len_chars(), "region.*never seen"),
    "not exported": (pl.lit(None).alias("income"), "income.*empty"),
    "words": (("in " + pl.col("region")).alias("income"), "income.*not numbers"),
}


@pytest.mark.parametrize(("change", "message"), SHIFTS.values(), ids=SHIFTS)
def test_a_shifted_batch_is_stopped_unless_allowed(advisor, new_loans, change, message):
    for rows in (25, 300):
        batch = new_loans.head(rows).with_columns(change)
        with pytest.raises(wu.InputError, match=f"{message}.*allow_shift=True"):
            advisor.decide(batch)
        assert len(advisor.decide(batch, allow_shift=True)) == rows


def test_ordinary_batches_go_through(advisor, simulate_loans):
    new = simulate_loans(3000, seed=5)
    batches = [new.slice(40 * k, size) for size in (1, 2, 5, 12, 40) for k in range(20)]
    batches += [
        new,
        new.filter(region="NA"),
        new.top_k(50, by="age"),
        new.bottom_k(100, by="income"),
    ]
    batches += [new.with_columns(pl.col("income") * 1.15)]
    assert [len(advisor.predict(batch)) for batch in batches] == [len(batch) for batch in batches]


def test_next_year_is_no_shift(loans):
    advisor = wu.fit(
        loans.with_columns(year=2020 + ROW % 2 + (BAD & (ROW % 3 == 0))), "risk", model="linear"
    )
    assert len(advisor.predict(loans.with_columns(year=2024))) == 800


def test_a_change_of_unit_is_quoted_by_the_medians(advisor, loans, new_loans):
    with pytest.raises(wu.InputError) as caught:
        advisor.decide(new_loans.with_columns(pl.col("income") * 12))
    quoted = float(re.search(r"([\d.]+) times as large", str(caught.value))[1])
    ratio = new_loans["income"].median() / loans["income"].median()
    assert quoted == pytest.approx(12 * ratio, rel=0.01)
