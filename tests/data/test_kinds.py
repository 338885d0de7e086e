import numpy as np
import pytest

from weighup.data.read import open_table


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["15E2", "3E11", "902E4"], "text"),
        ([*map(str, range(1000, 4000)), "41E7", "4001"], "text"),
        ([*map(str, range(100, 200)), "120A", "120C", "131F", "120M"], "text"),
        (["1e3", "2e5", "1e10"], "number"),
        (["1.5E3", "2.25E10"], "number"),
        (["1E+10", "12E-3"], "number"),
        (["500", "20e3", "12000", "7"], "number"),
    ],
)
def test_a_letter_is_an_exponent_or_a_multiplier_except_in_codes(cells, kind):
    assert open_table({"x": cells}).kind("x") == kind


@pytest.mark.parametrize("mark", ["*", "*****", "..", "…", "---", ":", "#NAME?", "#SPILL!", " NA "])
def test_a_mark_for_no_value_is_missing_among_numbers_and_dates(mark):
    table = open_table({"x": ["1.5", mark], "day": ["2024-03-25", mark]})
    assert (table.kind("x"), table.kind("day")) == ("number", "date")
    for reading in (table.numbers("x"), table.dates("day")):
        assert np.isnan(reading.values[1])
        assert not len(reading.unreadable)


def test_stars_by_themselves_are_categories():
    table = open_table({"stars": ["*", "***", "**"]})
    assert (table.kind("stars"), table.labels("stars")[1]) == ("text", ["*", "**", "***"])
