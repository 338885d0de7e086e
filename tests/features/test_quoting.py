"""How a reason quotes a cell."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import weighup as wu
from weighup.features.columns import quoting


@pytest.mark.parametrize(
    ("cell", "quoted"),
    [
        ("0.8370000000000001", "0.837"),
        ("2.9999999999999996", "3"),
        ("-0,3333333333", "-0,333333"),
        ("1234567.8912345", "1234567.89"),
        ("0.00001234567891", "0.0000123457"),
        ("1.234567891e-07", "1.23457e-7"),
        ("0.000000000", "0"),
        ("1.50", "1.50"),
        ("$1,200.25", "$1,200.25"),
        ("123456789012345678", "123456789012345678"),
    ],
)
def test_only_a_long_fraction_is_rounded(cell, quoted):
    assert quoting.short_number(cell) == quoted
    assert quoting.short_numbers(pl.Series([None, cell])).to_list() == [None, quoted]


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_one_cell_is_quoted_as_in_a_batch_and_stays_near_its_value(value):
    quoted = quoting.short_number(repr(value))
    assert quoting.short_numbers(pl.Series([repr(value)])).item() == quoted
    assert float(quoted) == pytest.approx(value, rel=1e-5, abs=0)


def test_reasons_have_no_machine_digits_and_name_a_bare_outcome():
    """Simulated: the risk rises with a computed share, and with the date of birth."""
    rng = np.random.default_rng(0)
    share = rng.integers(1, 999, 2000) * 0.001
    days = rng.integers(0, 15000, 2000)
    born = [datetime(1950, 1, 1) + timedelta(days=int(day)) for day in days]
    failed = rng.random(2000) < 1 / (1 + np.exp(5 - 5 * share - days / 3000))
    table = pl.DataFrame({"share": share, "born": born, "default": failed.astype(int)})
    costs = {"actions": {"approve": {"0": 0, "1": 1}, "decline": {"0": 1, "1": 0}}}
    advisor = wu.fit(table, "default", costs, model="additive")

    case = {"share": 0.8370000000000001, "born": datetime(1988, 5, 17)}
    reasons = advisor.decide(pl.DataFrame([case]))["reasons"].item()
    assert "share = 0.837 (default=1 +" in reasons
    assert "born = 1988-05-17 (default=1 +" in reasons
    assert advisor.decide_one(case, reasons=3)["reasons"] == reasons
