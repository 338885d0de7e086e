from datetime import UTC, date, datetime
from uuid import UUID

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from weighup.data.table import Spelling, Table
from weighup.history.keys import Key

KEY = Key(["key"])


def codes_of(cells, key=KEY):
    codes, known = key.read(Table(pl.DataFrame({"key": cells})), ["key"])
    return [
        code if is_known else None for code, is_known in zip(codes.tolist(), known, strict=True)
    ]


@pytest.mark.parametrize(
    "spellings",
    [
        [1001, 1001.0, "1001", "1001.0", " 1001", "001001", "1001.000"],
        ["AB-7", "ab-7", " Ab-7 "],
        ["Zoë Ng", "ZOË  NG"],
        [4111111111111111, "4111111111111111", 4111111111111111.0],
        [2**63 + 5, str(2**63 + 5)],
    ],
)
def test_a_key_is_the_same_however_it_is_written(spellings):
    codes = {codes_of([cell])[0] for cell in spellings}
    assert codes == {KEY.read_cells([cell], Spelling()) for cell in spellings}
    assert len(codes) == 1
    assert None not in codes


def test_long_numbers_that_a_float_would_confuse_stay_apart():
    assert (
        len(set(codes_of(["90071992547409921", "90071992547409922", "9" * 25, "9" * 24 + "8"])))
        == 4
    )


def test_blanks_are_nobody_s_key():
    assert set(codes_of(["", " ", None, "NULL", "NaN", "NA", "n/a"])) == {None}
    assert codes_of([float("nan"), None]) == [None, None]


def test_na_is_a_key_among_short_codes():
    cells = ["DE", "NA", "FR"]
    assert None not in codes_of(cells, Key.learn(Table(pl.DataFrame({"key": cells})), ["key"]))


@given(st.lists(st.text("01-+.,eE aZ_é", max_size=6), min_size=1, max_size=12))
def test_one_cell_gets_the_code_that_its_column_gets(cells):
    assert codes_of(cells) == [KEY.read_cells([cell], Spelling()) for cell in cells]


def test_a_uuid_is_its_text():
    assert KEY.read_cells([UUID(int=2**100)], Spelling()) == codes_of([str(UUID(int=2**100))])[0]


def test_several_columns_make_one_key():
    table = Table(pl.DataFrame({"shop": [1, 2, 1, None], "item": ["2", "1", "x", "x"]}))
    key = Key(["shop", "item"])
    codes, known = key.read(table, key.columns)
    assert known.tolist() == [True, True, True, False]
    assert codes[:3].tolist() == [key.read_cells(row, Spelling()) for row in table.cells.rows()[:3]]
    assert len(set(codes[:3])) == 3


@pytest.mark.parametrize(
    "spellings",
    [
        [date(2024, 3, 25), datetime(2024, 3, 25), "2024-03-25", "25/03/2024", "2024-03-25 00:00"],
        [datetime(2024, 3, 25, 9, tzinfo=UTC), "2024-03-25T09:00:00Z", "2024-03-25T10:00:00+01:00"],
    ],
)
def test_a_date_is_one_key_however_it_is_written(spellings):
    key = Key.learn(Table(pl.DataFrame({"key": spellings[-1:]})), ["key"])
    codes = {codes_of([cell, None], key)[0] for cell in spellings}
    assert codes == {key.read_cells([cell], Spelling()) for cell in spellings}
    assert len(codes) == 1
    assert codes.isdisjoint([None, *codes_of(["2024-03-25 09:00"], key)])
