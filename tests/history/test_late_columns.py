"""A joined column that was filled in after the case is not learned from."""

import numpy as np
import polars as pl
import pytest

import weighup as wu

DAY_ONE = np.datetime64("2022-01-01")
COUNT, DAYS = 1200, 700


@pytest.fixture(scope="module")
def book():
    """Simulated applications, and two earlier loans for each.

    A later shock sinks a customer's loans, old and new alike. Only the `amount` was known in time.
    """
    random = np.random.default_rng(0)
    size, is_sunk = random.normal(size=COUNT), random.random(COUNT) < 0.3
    is_bad = size + 2 * is_sunk + random.logistic(size=COUNT) > 1
    cases = pl.DataFrame(
        {
            "customer": np.arange(COUNT),
            "applied": DAY_ONE + random.integers(400, DAYS, COUNT),
            "income": random.normal(size=COUNT),
            "risk": np.where(is_bad, "bad", "good"),
        }
    )
    who = np.tile(np.arange(COUNT), 2)
    day = random.integers(0, DAYS, len(who))
    loans = pl.DataFrame(
        {
            "customer": who,
            "day": DAY_ONE + day,
            "amount": (5 + size[who] + 0.2 * random.normal(size=len(who))).round(2),
            "sunk": is_sunk[who] & (random.random(len(who)) < 0.8),
            "age": DAYS - day,
        }
    )
    return cases, loans


def columns_read(cases, join, **options):
    advisor = wu.fit(cases, "risk", join=join, model="linear", **options)
    if not advisor.model.history.aggregations:
        return set(advisor.model.column_names) - {"income", "applied"}
    return {each.column for each in advisor.model.history.aggregations[0].quantities}


def either(sunk, sound, when="sunk"):
    return pl.when(when).then(pl.lit(sunk)).otherwise(pl.lit(sound))


SHOWN_BY_NOW = pl.col("sunk") & (pl.col("age") > 120)
#: The table's time, and a late column's name and cells.
LATE = {
    "a final status": ("day", "status", either("B", "A")),
    "values that are endings": ("day", "x", either("Charged Off", "Fine")),
    "a flag of what only began": ("issued", "x", pl.col("sunk")),
    "lateness at a due date": ("due", "days_late", 20 * pl.col("sunk") + pl.col("age") % 7),
    "a flag that the newest have not raised": ("day", "x", SHOWN_BY_NOW.cast(int)),
    "a code that the newest do not have": ("day", "x", either("B", "A", SHOWN_BY_NOW)),
    "a total that grows": ("day", "x", pl.col("age") * (1 - 0.5 * pl.col("sunk"))),
}


@pytest.mark.parametrize("kind", LATE)
def test_a_late_column_of_a_dated_table_is_set_aside(book, kind):
    cases, loans = book
    time, name, cells = LATE[kind]
    table = loans.select("customer", "amount", pl.col("day").alias(time), cells.alias(name))
    assert columns_read(cases, wu.Join(table, "customer", time)) == {"amount"}


def test_a_state_is_used_if_it_is_vouched_for_or_joined_when_it_was_written(book):
    cases, loans = book
    table = loans.select("customer", "day", status=either("B", "A"))
    assert columns_read(cases, wu.Join(table, "customer", "day"), keep="status") == {"status"}
    closed = table.rename({"day": "closed_on"})
    assert columns_read(cases, wu.Join(closed, "customer", "closed_on")) == {"status"}
    events = loans.select("customer", "day", event=either("cancelled", "renewed"))
    assert columns_read(cases, wu.Join(events, "customer", "day")) == {"event"}


@pytest.mark.parametrize("rows", [COUNT, 2 * COUNT])
def test_a_state_in_a_table_without_times_is_set_aside(book, rows):
    cases, loans = book
    table = loans.head(rows).select("customer", "amount", status=either("B", "A"))
    assert columns_read(cases, wu.Join(table, "customer")) == {"amount"}
    assert columns_read(cases, wu.Join(table, "customer", at=False)) == {"amount", "status"}


def test_a_target_that_is_looked_up_is_no_state(book):
    cases, _ = book
    join = wu.Join(cases.select("customer", status="risk"), "customer")
    advisor = wu.fit(cases.drop("risk"), "status", join=join, model="linear")
    assert "Set aside 'status'" not in repr(advisor)


def test_times_of_any_form_stop_a_join_without_at(book):
    cases, loans = book
    by_month = loans.select("customer", "amount", month=pl.col("day").dt.month())
    with pytest.raises(wu.InputError, match="at month"):
        columns_read(cases, wu.Join(by_month, "customer"))

    numbered = cases.with_columns(month=pl.col("applied").dt.month()).drop("applied")
    reviews = by_month.head(COUNT).rename({"month": "review_month"})
    with pytest.raises(wu.InputError, match="'review_month' is later than the case"):
        columns_read(numbered, wu.Join(reviews, "customer"), time="month")

    timed = cases.with_columns(pl.col("applied").cast(pl.Datetime) + pl.duration(hours=9))
    calls = timed.select("customer", called=pl.col("applied") + pl.duration(hours=2))
    with pytest.raises(wu.InputError, match="'called' is later than the case"):
        columns_read(timed, wu.Join(calls, "customer"))
    with pytest.raises(wu.InputError, match="the cases have none to compare"):
        columns_read(cases.drop("applied"), wu.Join(calls, "customer"), time=False)
