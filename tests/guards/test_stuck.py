"""Batches that a guard must stop, beside honest ones that look like them."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import weighup as wu
from weighup.guards.shared_values import is_shared


def machines(weeks, seed):
    """Simulated inspections. All those of one week share its `humidity`."""
    random, rows = np.random.default_rng(seed), 20 * len(weeks)
    week = np.repeat(weeks, 20)
    humidity = np.random.default_rng(9).uniform(30, 70, 400).round(2)[week]
    heat, shifts = random.normal(70, 8, rows).round(1), random.integers(1, 4, rows)
    leak = random.uniform(-0.1, 2, rows).clip(0).round(2)
    alarms = np.where(random.random(rows) < 0.6, 0, random.exponential(40, rows).round(1))
    years = random.integers(0, 40, rows)
    score = (heat - 70) / 8 + leak + (humidity - 50) / 12 + 0.5 * shifts + alarms / 40 + years / 15
    return pl.DataFrame(
        {"week": week, "humidity": humidity, "heat": heat, "shifts": shifts, "leak": leak}
        | {"alarms": alarms, "service": years, "failed": random.logistic(size=rows) < score - 5}
    )


@pytest.fixture(scope="module", params=["in order", "shuffled", "by date"])
def advisor(request):
    past = machines(np.arange(150), seed=0)
    if request.param == "by date":
        days = [date(2020, 1, 6) + timedelta(7 * w + k % 5) for k, w in enumerate(past["week"])]
        past = past.with_columns(inspected=pl.Series(days)).drop("week")
    if request.param != "in order":
        past = past.sample(fraction=1, shuffle=True, seed=0)
    return wu.fit(past, "failed", model="additive")


NEW = machines(np.arange(150, 200), seed=1).with_columns(inspected=date(2023, 1, 5))


@pytest.mark.parametrize(
    ("name", "value"), [("heat", 70.0), ("heat", 85.5), ("leak", 0), ("service", 0)]
)
@pytest.mark.parametrize("rows", [20, 1000])
def test_a_stuck_measurement_is_stopped_by_name(advisor, name, value, rows):
    batch = NEW.sample(rows, seed=0)
    batch = batch.with_columns(pl.when(pl.int_range(rows) % 20 == 7).then(name).otherwise(value))
    with pytest.raises(wu.InputError, match=f"column '{name}'.*stuck.*allow_shift=True"):
        advisor.predict(batch)
    assert len(advisor.predict(batch, allow_shift=True)) == rows


def test_honest_selections_go_through(advisor):
    variants = NEW[[3] * 30].with_columns(heat=np.linspace(55, 85, 30), leak=0.7, alarms=12.5)
    batches = [NEW.filter(shifts=2), NEW.filter(alarms=0), NEW.filter(service=12), variants]
    batches += NEW.partition_by("week")
    assert [len(advisor.predict(batch)) for batch in batches] == [len(batch) for batch in batches]


def test_time_moves_on_without_a_stop_or_a_note():
    advisor = wu.fit(machines(np.arange(60), seed=0), "failed", time="week", keep="week")
    notes = advisor.predict(machines(np.arange(380, 400), seed=1))["notes"]
    assert not notes.str.contains("week").any()


def test_levels_that_were_often_rare_in_training_are_ordinary():
    def sales(seed):
        random = np.random.default_rng(seed)
        known = random.integers(0, 12, 1500)
        brand = np.where(random.random(1500) < 0.6, random.integers(12, 3000, 1500), known)
        sold = random.random(1500) < np.where(brand < 6, 0.8, 0.3)
        return pl.DataFrame({"brand": [f"b{each}" for each in brand], "sold": sold})

    advisor = wu.fit(sales(0), "sold", {"stock": {True: 0, False: 1}, "skip": 0.5})
    decided = advisor.decide(sales(1))
    assert decided["action"].null_count() == 0
    assert decided["notes"].drop_nulls().str.ends_with("was rare or not seen in training").all()


def test_a_measurement_of_few_values_is_not_shared_for_repeating_within_a_week():
    for seed in range(20):
        past = machines(np.arange(150), seed)
        service, week, humidity = past["service", "week", "humidity"].to_numpy().T
        assert not is_shared(service, [week, humidity], week)


def test_a_number_that_goes_with_another_column_is_shared_in_any_order():
    past = machines(np.arange(150), 0).sample(fraction=1, shuffle=True, seed=0)
    week, humidity = past["week", "humidity"].to_numpy().T
    assert is_shared(humidity, [week], None)


def complaints(rows, seed):
    """Simulated. Each has its own `remark`, and one of a few `topics`."""
    random = np.random.default_rng(seed)
    left, topic = random.random(rows) < 0.3, random.integers(0, 3, rows)
    words = random.choice(["the", "parcel", "came", "today", "and", "it", "was", "big"], (rows, 7))
    moods = np.where(left ^ (random.random(rows) < 0.15), "broken", "lovely")
    return pl.DataFrame(
        {
            "remark": [" ".join([*own, mood]) for own, mood in zip(words, moods, strict=True)],
            "topics": np.array(["post|delay", "price|fee", "post|fee"])[topic],
            "left": left | (topic == 1) & (random.random(rows) < 0.5),
        }
    )


@pytest.fixture(scope="module")
def reader():
    options = {"kinds": {"topics": "tags"}, "encoders": {"remark": "none"}}
    return wu.fit(complaints(800, 0), "left", model="linear", **options)


def test_a_stand_in_for_every_text_is_stopped(reader):
    batch = complaints(50, 1).with_columns(remark=pl.lit("[redacted]"))
    with pytest.raises(wu.InputError, match=r"'remark': 50 of 50 values are '\[redacted\]'"):
        reader.predict(batch)


def test_a_selection_by_a_cell_that_repeated_in_training_passes(reader):
    batch = complaints(150, 1).filter(topics="price|fee")
    assert reader.predict(batch)["p_true"].mean() == pytest.approx(0.65, abs=0.15)
