from datetime import UTC, date, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

from weighup.data.read import open_table

NEW_YORK = ZoneInfo("America/New_York")
INDIA = timezone(timedelta(hours=5, minutes=30))
WINTER, SUMMER = datetime(2024, 1, 6, 23, 30), datetime(2024, 7, 6, 2, 15)


def years(reading):
    return [datetime.fromtimestamp(value, UTC).year for value in reading.values]


HOLDERS = {
    "records": lambda times: [{"at": at} for at in times],
    "text": lambda times: {"at": [at and at.isoformat() for at in times]},
    "pandas": lambda times: pd.DataFrame({"at": times}),
    "a pandas column": lambda times: {"at": pd.Series(times)},
}


@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
@pytest.mark.parametrize(
    "zones", [(NEW_YORK, NEW_YORK), (INDIA, INDIA), (NEW_YORK, INDIA), (None, INDIA), (None, None)]
)
def test_the_clock_is_as_written_and_the_date_is_the_instant(hold, zones):
    times = [WINTER.replace(tzinfo=zones[0]), SUMMER.replace(tzinfo=zones[1])]
    table = open_table(hold([None, *times]))
    assert table.columns == ["at"]
    table = table.take(np.array([2, 1, 0]))
    clocks = [at.replace(tzinfo=UTC).timestamp() for at in times]
    instants = [at.replace(tzinfo=at.tzinfo or UTC).timestamp() for at in times]
    np.testing.assert_array_equal(table.clock("at").values, [*clocks[::-1], np.nan])
    np.testing.assert_array_equal(table.dates("at").values, [*instants[::-1], np.nan])


def test_a_zoned_polars_column_has_its_local_clock():
    times = pl.Series([WINTER, SUMMER]).dt.replace_time_zone("America/New_York")
    table = open_table(pl.DataFrame({"at": times}))
    assert list(table.dates("at").values - table.clock("at").values) == [5 * 3600, 4 * 3600]


@pytest.mark.parametrize(
    ("column", "span"),
    [
        ("DOB", range(1935, 1960)),
        ("joined", range(1950, 2020)),
        ("sold", range(1995, 2025)),
        ("matures", range(2025, 2060)),
    ],
)
def test_two_digit_years_fall_in_the_century_that_the_column_shows(column, span):
    table = open_table({column: [f"25/06/{year % 100:02d}" for year in span]})
    assert years(table.dates(column)) == list(span)
    for year in (span[0], span[-1]):
        alone = open_table({column: [f"25/06/{year % 100:02d}"]})
        assert years(alone.dates(column, table.last_year(column))) == [year]


def test_full_years_settle_the_century_of_later_short_ones():
    last_year = open_table({"built": [date(1931, 1, 1), date(1990, 1, 1)]}).last_year("built")
    later = open_table({"built": ["25/06/50", "25/06/05"]})
    assert years(later.dates("built", last_year)) == [1950, 2005]
    assert years(later.dates("built", 2068)) == [2050, 2005]


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("20240325", datetime(2024, 3, 25)),
        (20240325, datetime(2024, 3, 25)),
        (20240325.0, datetime(2024, 3, 25)),
        (20240325143005, datetime(2024, 3, 25, 14, 30, 5)),
        ("20240325T143005Z", datetime(2024, 3, 25, 14, 30, 5)),
        ("20240325 14:30", datetime(2024, 3, 25, 14, 30)),
        ("2024.03.25.", datetime(2024, 3, 25)),
        ("2024. 03. 25. 14:30", datetime(2024, 3, 25, 14, 30)),
        ("25.3.2024.", datetime(2024, 3, 25)),
        ("25MAR2024", datetime(2024, 3, 25)),
        ("25MAR24:14:30:05", datetime(2024, 3, 25, 14, 30, 5)),
        ("2024年3月25日", datetime(2024, 3, 25)),
        ("3/25/2024 2:30\u202fPM", datetime(2024, 3, 25, 14, 30)),
        ("Mar-24", datetime(2024, 3, 1)),
        ("Sep-85", datetime(1985, 9, 1)),
        ("Mar '24", datetime(2024, 3, 1)),
        ("2024M03", datetime(2024, 3, 1)),
        ("2024Q1", datetime(2024, 1, 1)),
        ("2024-Q4", datetime(2024, 10, 1)),
        ("Q3 2024", datetime(2024, 7, 1)),
        ("2025-W01", datetime.fromisocalendar(2025, 1, 1)),
    ],
)
def test_rarer_spellings_are_dates(cell, moment):
    table = open_table({"x": [cell, None]})
    assert table.kind("x") == "date"
    assert table.dates("x").values[0] == moment.replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([str(20_240_101 + step) for step in range(300)], "number"),
        (list(range(19_000_000, 21_000_000, 7919)), "number"),
        (["202401", "202402"], "number"),
        (pd.date_range("2023-01-01", periods=60).strftime("%b-%d").tolist(), "text"),
        (["Q1", "Q2"], "text"),
        (["1:10", "1:100", "1:1000"], "text"),
        (["09:00", "12:00", "18:00"] * 20, "text"),
    ],
)
def test_what_only_resembles_a_date_or_a_time_is_none(cells, kind):
    assert open_table({"x": cells}).kind("x") == kind


def test_a_model_that_took_20240325_for_a_number_still_gets_it():
    assert open_table({"x": ["20240325"]}).numbers("x").values[0] == 20_240_325


@pytest.mark.parametrize(
    "cells",
    [
        ["14:30:00", "00:00:36", None],
        ["2:30 pm", "12:00:36 AM", "n/a"],
        [time(14, 30), time(0, 0, 36), None],
        [time(14, 30), time(0, 0, 36), "-"],
    ],
)
def test_times_of_day_are_hours_since_midnight(cells):
    table = open_table({"x": cells})
    assert (table.kind("x"), table.unit("x")) == ("number", "time of day")
    np.testing.assert_array_equal(table.numbers("x", "time of day").values, [14.5, 0.01, np.nan])
    assert list(table.numbers("x", "minute").unreadable) == [0, 1]


def test_a_spreadsheets_day_number_is_a_date_in_any_batch():
    table = open_table({"x": ["45376", "2024-03-25", "7"]})
    assert table.dates("x").values[0] == table.dates("x").values[1]
    assert list(table.dates("x").unreadable) == [2]


def test_a_long_record_goes_on_in_two_digit_years():
    last_year = open_table({"day": [date(1880, 1, 1), date(2022, 1, 1)]}).last_year("day")
    assert years(open_table({"day": ["25/06/23"]}).dates("day", last_year)) == [2023]
