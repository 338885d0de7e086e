"""Every statistic against brute force, and the three ways of computing them against each other."""

from dataclasses import replace
from functools import partial
from statistics import fmean

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from weighup.data.formats.parts import held
from weighup.data.pieces import Pieces
from weighup.data.table import Spelling, Table
from weighup.history.keys import Key
from weighup.history.quantities import Quantity
from weighup.history.recipe import STATISTICS, Aggregation, Feature, HistoryRecipe, Pace
from weighup.history.running import RunningHistory
from weighup.history.spool import Spool
from weighup.history.stage import Sources, staged
from weighup.history.times import Delay, Timescale

AMOUNT, BAD = 0, 1
OF_QUANTITY = {
    None: STATISTICS[:4],
    AMOUNT: ("total", "mean", "ratio", "excess", "last"),
    BAD: ("total", "share", "last_share", "since_marked", "since_first_marked"),
}
FEATURES = [
    Feature(f"{statistic} {quantity} {window}", statistic, window, quantity)
    for quantity, statistics in OF_QUANTITY.items()
    for statistic in statistics
    for window in (1.0, 4.0, 50.0)
]
SCHEMA = {"key": pl.String, "at": pl.Int64, "amount": pl.Float64, "bad": pl.Int64}

# Few keys and few times, so that ties abound. Quarters add up without rounding.
a_row = st.tuples(
    st.sampled_from(["a", "A ", "7", "7.0", "b", None]),
    st.integers(0, 12),
    st.none() | st.integers(-8, 40).map(lambda quarters: quarters / 4),
    st.sampled_from([0, 0, 1, None]),
)
logs = st.lists(a_row, min_size=1, max_size=30)
delays = st.sampled_from([0, 1, 3])


def recipe_with(delay):
    scale = Timescale(dated=False)
    quantities = [Quantity("amount"), Quantity("bad", is_outcome=True, levels=["0", "1"], level=1)]
    own = Aggregation(Key(["key"]), None, scale, Pace(0, 1, 1, 1), quantities, FEATURES)
    return HistoryRecipe("at", scale, Delay(delay, 0, ""), Spelling(), [], [own])


def pieces_of(rows, size=1000):
    table = Table(pl.DataFrame(rows, SCHEMA, orient="row"))
    starts = range(0, max(len(rows), 1), size)
    return Pieces("log", [held(table.take(slice(at, at + size))) for at in starts], Spelling())


def in_batch(rows, delay, past=(), size=1000, room=None):
    recipe, sources = recipe_with(delay), Sources(pieces_of(list(past), size), [])
    with Spool() as spool:
        spool.room = spool.room if room is None else room
        result = staged(recipe, pieces_of(rows, size), sources, spool, checked=False)
        return result.pieces.whole().cells.select(recipe.derived).to_numpy()


def by_brute_force(rows, delay):
    def label(key):
        return key.strip().lower().removesuffix(".0")

    def feature_of(case, feature):
        key, time, own, _ = case
        if key is None:
            return np.inf
        earlier = [row for row in rows if row[0] and label(row[0]) == label(key) and row[1] < time]
        if feature.quantity == BAD and delay:
            inside = [row for row in earlier if 0 <= time - delay - row[1] < feature.window]
        else:
            inside = [row for row in earlier if time - row[1] <= feature.window]
        place = 2 + (feature.quantity or 0)
        values = [row[place] for row in inside if row[place] is not None]
        ages = [time - row[1] for row in inside]
        marked = [time - row[1] for row in inside if row[3] == 1]
        latest = [r[place] for r in inside if time - r[1] == min(ages) and r[place] is not None]
        mean = fmean(values) if values else np.nan
        own = np.nan if own is None else own
        return {
            "count": len(inside),
            "new": not inside,
            "since_first": max(ages, default=np.nan),
            "since_last": min(ages, default=np.nan),
            "total": sum(values),
            "mean": mean,
            "share": sum(values) / len(inside) if inside else np.nan,
            "ratio": own / mean if mean > 0 else np.nan,
            "excess": own - mean,
            "last": fmean(latest) if latest else np.nan,
            "last_share": sum(latest) / ages.count(min(ages)) if inside else np.nan,
            "since_marked": min(marked, default=np.nan),
            "since_first_marked": max(marked, default=np.nan),
        }[feature.statistic]

    return np.array([[feature_of(case, each) for each in FEATURES] for case in rows], np.float32)


def test_every_statistic_is_tried():
    assert {feature.statistic for feature in FEATURES} == set(STATISTICS)


@given(logs, delays)
def test_the_features_are_those_of_brute_force(rows, delay):
    np.testing.assert_array_equal(in_batch(rows, delay), by_brute_force(rows, delay))


@given(logs, delays, st.data())
def test_nothing_later_or_not_yet_known_changes_a_case(rows, delay, data):
    case, *others = rows
    changed = [(*case[:3], data.draw(a_row)[3])]
    for key, time, amount, bad in others:
        new = data.draw(a_row)
        if time >= case[1]:  # it may be deleted, or become any other row that is not earlier
            changed += [(new[0], max(new[1], case[1]), *new[2:])] * data.draw(st.integers(0, 2))
        else:
            changed.append((key, time, amount, new[3] if time + delay > case[1] else bad))
    np.testing.assert_array_equal(in_batch(changed, delay)[0], in_batch(rows, delay)[0])


@settings(max_examples=30)
@given(logs, delays, st.integers(1, 7))
def test_pieces_that_wait_on_disk_give_the_batch_s_features(rows, delay, size):
    np.testing.assert_array_equal(in_batch(rows, delay, size=size, room=0), in_batch(rows, delay))


@given(logs, delays, st.integers(0, 30), st.integers(0, 30))
def test_a_past_that_overlaps_the_cases_counts_each_row_once(rows, delay, first, overlap):
    rows = sorted(rows, key=lambda row: row[1])
    # The cases start with a time of their own, as two alike rows of one time are taken for one.
    first = [row[1] for row in rows].index(rows[first % len(rows)][1])
    found = in_batch(rows[first:], delay, past=rows[: first + overlap])
    np.testing.assert_array_equal(found, in_batch(rows, delay)[first:])


@given(logs, delays, st.integers(0, 12), st.booleans())
def test_single_cases_get_the_batch_s_features(rows, delay, start, outcomes_come_late):
    rows = sorted(rows, key=lambda row: row[1])
    loaded = [row for row in rows if row[1] < start]
    past = RunningHistory(recipe_with(delay), Sources(pieces_of(loaded), []), allow_shift=True)
    found, waiting = [], []
    for row in rows[len(loaded) :]:
        case = dict(zip(SCHEMA, row, strict=True))
        while waiting and waiting[0]["at"] + delay <= case["at"]:
            past.add_outcome(waiting.pop(0))
        if outcomes_come_late and case["bad"] is not None:
            waiting.append(case)
            case = case | {"bad": None}
        found.append(past.answer(case, lambda full: [full[each.name] for each in FEATURES]))
    expected = in_batch(rows, delay)[len(loaded) :]
    np.testing.assert_array_equal(np.array(found).reshape(expected.shape), expected)


@given(logs, delays)
def test_rows_may_be_added_in_any_order_and_again_after_the_past_had_them(rows, delay):
    half = rows[::2]
    past = RunningHistory(recipe_with(delay), Sources(pieces_of(half), []), allow_shift=True)
    cases = [dict(zip(SCHEMA, row, strict=True)) for row in rows]
    for case in [*cases[::2], *cases[1::2]]:
        past.add(case)
    found = [list(past.describe(case).values()) for case in cases]
    np.testing.assert_array_equal(found, in_batch(rows, delay))


def test_running_state_stays_bounded_and_right_as_time_goes_by():
    random = np.random.default_rng(0)
    count = 12_000
    times = np.arange(count) // 4
    keys = np.where(random.random(count) < 0.5, times // 20 + 10, random.integers(0, 3, count))
    columns = [keys.astype(str), times, random.integers(0, 9, count) / 4, times % 7 // 6]
    rows = list(zip(*(column.tolist() for column in columns), strict=True))
    past = RunningHistory(recipe_with(3), Sources(pieces_of([]), []), allow_shift=True)
    features = partial(past.answer, decide=lambda full: [full[each.name] for each in FEATURES])
    found = [features(dict(zip(SCHEMA, row, strict=True))) for row in rows]
    np.testing.assert_array_equal(found, in_batch(rows, 3))

    ledgers = past._feeds[0].ledgers.of_key.values()
    assert len(ledgers) < 15  # of 153 keys
    assert sum(len(ledger) for ledger, _ in ledgers) < 1000  # twice the reach holds 424 rows


def test_a_count_is_unknown_while_its_window_reaches_past_the_start_of_the_log():
    recipe = recipe_with(0)
    count = Feature("count", "count", 4.0, known_from=4.0)
    recipe = replace(recipe, aggregations=[replace(recipe.aggregations[0], features=[count])])
    with Spool() as spool:
        rows = pieces_of([("a", time, 1.0, 0) for time in range(6)])
        result = staged(recipe, rows, Sources(None, []), spool, checked=False)
        np.testing.assert_array_equal(result.pieces.whole().cells["count"], [np.nan] * 4 + [4, 4])
