from datetime import UTC, date, datetime, timedelta, timezone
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
    "records": lambda times: [{"at": time} for time in times],
    "text": lambda times: {"at": [time and time.isoformat() for time in times]},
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
    clocks = [time.replace(tzinfo=UTC).timestamp() for time in times]
    instants = [time.replace(tzinfo=time.tzinfo or UTC).timestamp() for time in times]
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
