import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from weighup.data.table import Spelling, Table


def table_of(cells, **options):
    return Table(pl.DataFrame({"x": cells}, {"x": pl.String}), **options)


def read(cells, unit, **options):
    """The numbers, with "?" for an unreadable cell and None for a blank."""
    reading = table_of(cells, **options).numbers("x", unit)
    return [
        "?" if row in reading.unreadable else None if np.isnan(value) else value
        for row, value in enumerate(reading.values)
    ]


@pytest.mark.parametrize(
    ("cells", "unit"),
    [
        (["36 months", "1 month", "5 Years"], "month"),
        (["2.5kg", "3 KG", "7"], "kg"),
        (["$5", "$1.2M", "¥100"], "$"),
        (["5 €", "EUR 7", "12EUR"], "EUR"),
        (["4%", "5.5 %"], "%"),
        (["40k", "55k", "1.2M"], ""),
        (["5 m", "7 m"], "m"),
        (["300 K", "280 K"], "K"),
        (["$12/h", "$15/h"], "$ /h"),
        (["1", "2", "3", "4 years"], ""),
        (["1", "2.5", None], ""),
    ],
)
def test_a_column_shows_its_unit(cells, unit):
    assert table_of(cells).unit("x") == unit


@pytest.mark.parametrize(
    ("unit", "cells", "numbers"),
    [
        ("month", ["5 years", "18 mo", "7", "30 days", "6M", "$5"], [60, 18, 7, "?", "?", "?"]),
        ("year", ["18 months", "2 yrs.", "n/a"], [1.5, 2, None]),
        ("day", ["2 weeks", "36 h", "1 month"], [14, 1.5, "?"]),
        ("kg", ["250 g", "1 lb", "2 tons", "5%"], [0.25, 0.45359237, "?", "?"]),
        ("m", ["1.5 km", "5m", "12 in", "5 M"], [1500, 5, 0.3048, "?"]),
        ("mile", ["40k", "45K miles"], [40_000, 45_000]),
        ("K", ["300 K", "300K", "20 °C"], [300, 300, "?"]),
        ("$", ["$1.1k", "($1.2M)", "5m", "USD 2bn"], [1100, -1.2e6, 5e6, 2e9]),
        ("$", ["¥100", "CA$100", "100 €", "100 kg", "100"], ["?", "?", "?", "?", 100]),
        ("CAD", ["$100", "US$100"], [100, "?"]),
        ("EUR", ["2 Mio. €", "40k EUR", "£3"], [2e6, 40_000, "?"]),
        ("%", ["7.1%", "0.071", "$7"], [0.071, 0.071, "?"]),
        ("", ["40k", "40K", "$1.2M", "£3m", "5%"], [40_000, 40_000, 1.2e6, 3e6, 0.05]),
        ("", ["5 years", "5 m", "5m", "300 K", "12B"], ["?"] * 5),
    ],
)
def test_cells_are_read_in_the_unit_that_is_asked_for(unit, cells, numbers):
    assert read(cells, unit) == numbers


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["36 months", "60 months"], [36, 60]),
        (["40k", "55k"], [40, 55]),
        (["$4M", "$5.5M"], [4, 5.5]),
        (["40k", "950", "700"], [40_000, 950, 700]),
        (["$100", "$200", "¥100"], [100, 200, "?"]),
        (["5 years", "6 years", "36 months"], ["?", "?", "?"]),
    ],
)
def test_without_a_unit_only_a_suffix_that_the_cells_share_is_dropped(cells, numbers):
    assert read(cells, None) == numbers


def test_a_column_in_several_units_holds_numbers():
    assert table_of(["36 months", "5 years", "24 months", "1 year"]).kind("x") == "number"
    assert table_of(["12A", "14C", "3F", "22D"]).kind("x") == "text"


spelled = st.builds(
    "{}{}{}".format,
    st.sampled_from(["", "", "$", "¥", "EUR "]),
    st.sampled_from(["5", "1.250", "1,250", "2,5", "0.5", "1e3", "-3"]),
    st.sampled_from(["", "", "k", "M", " m", " km", " years", " months", "%", " K"]),
)


@given(
    st.lists(spelled, min_size=2, max_size=6),
    st.sampled_from(["", "$", "m", "month", "%"]),
    st.sampled_from(".,"),
)
def test_a_cell_reads_the_same_in_any_batch(cells, unit, mark):
    alone = [read([cell], unit, stated=Spelling(mark))[0] for cell in cells]
    assert read(cells, unit, stated=Spelling(mark)) == alone
