from datetime import timedelta

import numpy as np
import pytest

from weighup.errors import InputError
from weighup.history.times import DAY, Delay, Timescale, extent

DATED = Timescale(dated=True)


def seconds(text):
    return float(np.datetime64(text, "s").astype(int))


@pytest.mark.parametrize(
    ("given", "hours"),
    [("36h", 36), ("7d", 168), ("2 weeks", 336), ("90min", 1.5), (0, 0), (timedelta(days=1), 24)],
)
def test_a_delay_is_read(given, hours):
    assert Delay.of(given, DATED, "at").cutoff(0) == -3600 * hours


@pytest.mark.parametrize(
    ("given", "dated"), [(7, True), ("6m", True), ("-1d", True), ("7d", False)]
)
def test_an_unclear_delay_is_refused(given, dated):
    with pytest.raises(InputError, match="known_after= is"):
        Delay.of(given, Timescale(dated), "at")


@pytest.mark.parametrize(
    ("now", "then"),
    [
        ("2024-03-01", "2024-02-01"),
        ("2024-03-30T08:00", "2024-02-29T08:00"),
        ("2024-02-29", "2024-01-31"),
        ("2024-01-15", "2023-12-15"),
    ],
)
def test_months_are_the_calendar_s(now, then):
    delay = Delay.of("1mo", DATED, "at")
    assert delay.cutoff(seconds(now)) == seconds(then)
    assert delay.cutoffs(np.array([seconds(now)])).tolist() == [seconds(then)]


def test_no_stretch_of_months_is_longer_than_the_longest():
    days = np.arange(1500) * DAY
    for months in (1, 2, 6, 12, 24):
        delay = Delay.of(f"{months}mo", DATED, "at")
        assert (days - delay.cutoffs(days)).max() <= delay.longest


def test_a_stray_date_is_not_the_end_of_a_log():
    times = np.append(np.arange(1000.0) + 50_000, [0, 900_000])
    assert extent(times) == (50_000, 50_999)
