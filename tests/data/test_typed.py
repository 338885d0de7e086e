"""Values that come with a type keep it, from every kind of source."""

import enum
import io
import ipaddress
import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import weighup as wu
from weighup.data.formats import parquet
from weighup.data.frames import like
from weighup.data.read import open_table
from weighup.data.table import Table

NAN = np.nan
KEY = uuid.UUID("0e5f3a1c-9b7d-4c21-8f06-d2a4b6c8e0f1")


class Grade(enum.Enum):
    TOP = "a"


class Unprintable:
    def __str__(self):
        raise RuntimeError("no text")


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ([np.int32(3), 0.25, np.float32(0.5), True, Fraction(1, 8)], [3, 0.25, 0.5, 1, 0.125]),
        ([1.125, "-", "1.125", "2,5"], [1.125, NAN, 1125, 2.5]),
        ([Decimal("1.125"), Decimal("NaN"), Decimal("sNaN"), 2], [1.125, NAN, NAN, 2]),
        ([Decimal("1.125"), Decimal("-Infinity"), Decimal("1e60")], [1.125, -np.inf, 1e60]),
        ([Decimal("1e30"), Decimal("1e-30")], [1e30, 1e-30]),
        ([1.125, pd.NA, pd.NaT, np.datetime64("NaT")], [1.125, NAN, NAN, NAN]),
        ([10**50, 1], [1e50, 1]),
        (np.array([1, 2], "timedelta64[m]"), [60, 120]),
        ([timedelta(minutes=1), pd.Timedelta(seconds=2), "-"], [60, 2, NAN]),
        (np.array([1.125, 2], ">f8"), [1.125, 2]),
        (np.ma.array([1.125, 2], mask=[False, True]), [1.125, NAN]),
        (pd.Series([1.125, None], dtype="Float64"), [1.125, NAN]),
        (pd.Series([1.125, None], dtype="float64[pyarrow]"), [1.125, NAN]),
        (pd.Series([1.125, None, "?"], dtype="category"), [1.125, NAN, NAN]),
        (pd.Series([1.125, NAN], dtype="Sparse[float]"), [1.125, NAN]),
        (pa.array([Decimal("1.125"), None], pa.decimal256(60, 3)), [1.125, NAN]),
        (pl.Series([1.125, "-"], dtype=pl.Object), [1.125, NAN]),
    ],
)
def test_a_typed_number_is_not_subject_to_the_decimal_mark(cells, numbers):
    table = open_table({"x": cells}, decimal=",")
    assert table.columns == ["x"]
    np.testing.assert_array_equal(table.numbers("x").values, numbers)
    assert not len(table.numbers("x").unreadable)


def test_a_typed_number_is_no_evidence_of_a_spelling():
    table = open_table({"x": [0.5, 0.25, "-"], "y": ["1.200", "3.400", "5.600"], "z": ["0,5"] * 3})
    assert list(table.numbers("y").values) == [1200, 3400, 5600]


def test_typed_numbers_count_as_bare_ones_for_the_unit():
    table = open_table({"x": [36, 60, 24, "5 years"]})
    assert table.unit("x") == ""
    assert list(table.numbers("x").unreadable) == [3]


def test_a_duration_is_converted_to_the_unit_that_is_asked_for():
    table = open_table({"x": [timedelta(hours=36)]})
    assert table.numbers("x", "day").values[0] == 1.5
    assert list(table.numbers("x", "kg").unreadable) == [0]


@pytest.mark.parametrize(
    ("cells", "text"),
    [
        ([KEY, None], [str(KEY), None]),
        (pa.array([KEY.bytes, None], pa.uuid()), [str(KEY), None]),
        (np.array([b"north"]), ["north"]),
        ([ipaddress.ip_address("192.0.2.1")], ["192.0.2.1"]),
        ([Grade.TOP], ["a"]),
        (pd.cut(pd.Series([1, 9, None]), [0, 5, 10]), ["(0, 5]", "(5, 10]", None]),
        ([2**63 + 1, None], [str(2**63 + 1), None]),
        ([2**53 + 1, 0.5], [str(2**53 + 1), "0.5"]),
        ([1, "NA", "b"], ["1", "NA", "b"]),
        ([{"b", "a"}, ("c",), [1, "d"]], ["a|b", "c", "1|d"]),
    ],
)
def test_labels_and_ids_keep_their_text(cells, text):
    assert open_table({"x": cells}).text("x").to_list() == text


@pytest.mark.parametrize(
    "cells",
    [
        pd.Series(pd.PeriodIndex(["2024Q2"], freq="Q")),
        [pd.Period("2024-04")],
        np.array(["2024-04"], "datetime64[M]"),
        np.array(["2024-04-01"], "datetime64[s]"),
        [np.datetime64("2024-04-01T00:00:00.000000000")],
        [date(2024, 4, 1), pd.Timestamp("2024-04-01")],
        pd.Series([date(2024, 4, 1)], dtype="date32[pyarrow]"),
    ],
)
def test_every_type_of_date_is_one(cells):
    table = open_table({"x": cells})
    assert table.kind("x") == "date"
    assert set(table.dates("x").values) == {datetime(2024, 4, 1, tzinfo=UTC).timestamp()}


@pytest.mark.parametrize("odd", [[Unprintable()], ["\ud800"], [{"a": 1}], [1j], [[[1], "a"]]])
def test_an_odd_column_stops_nobody_who_does_not_use_it(advisor, new_loans, odd):
    case = new_loans.head(1).to_dict(as_series=False)
    assert advisor.predict(case | {"extra": odd}).equals(advisor.predict(case))


def test_a_column_that_cannot_be_converted_is_named_when_it_is_used():
    with pytest.raises(wu.InputError, match=r"column 'x' cannot be read \(no text\)"):
        wu.read_table({"x": [Unprintable()]})


def test_a_repeated_name_matters_only_if_it_is_used_and_its_columns_differ():
    frame = pd.DataFrame([[7, 1, 7, 2, 3]], columns=["key", "note", "key", "note", "kg"])
    table = open_table(frame)
    assert [table.numbers(name).values[0] for name in ("key", "kg")] == [7, 3]
    with pytest.raises(wu.InputError, match="2 columns called 'note'"):
        table.numbers("note")


def test_whole_numbers_with_gaps_go_back_to_pandas_whole():
    result = like(pl.DataFrame({"id": [2**60 + 1, None]}), pd.DataFrame(index=["a", "b"]))
    assert result["id"].tolist() == [2**60 + 1, pd.NA]


def parquet_of(table, **options):
    pq.write_table(table, stream := io.BytesIO(), **options)
    return stream.getvalue()


@pytest.mark.parametrize(("start", "count"), [(0, None), (0, 4), (4, 3), (6, 3), (8, 100), (10, 1)])
def test_parquet_with_types_that_polars_lacks(start, count, capfd):
    steps = np.arange(10)
    columns = {
        "at": pa.array(steps * 1000, pa.timestamp("ms", "+05:45")),
        "kg": pa.array([Decimal(int(step)) / 8 for step in steps], pa.decimal256(70, 30)),
    }
    wanted = steps[start:][:count]
    for name in columns:
        content = parquet_of(pa.table({name: columns[name]}), row_group_size=3)
        assert parquet.shape(content) == (10, 1)
        table = Table(parquet.read_parquet(content, start, count))
        if name == "kg":
            assert list(table.numbers("kg").values) == list(wanted / 8)
        else:
            assert list(table.dates("at").values) == list(wanted)
            assert list(table.clock("at").values) == list(wanted + 5.75 * 3600)
    assert capfd.readouterr().err == ""


def test_periods_and_bands_that_pandas_saved_in_parquet():
    months, bands = pd.period_range("2024-01", periods=2, freq="M"), pd.interval_range(0, 2)
    content = parquet_of(pa.Table.from_pandas(pd.DataFrame({"month": months, "band": bands})))
    rows = parquet.read_parquet(content).rows()
    assert rows == [(datetime(2024, 1, 1), "(0, 1]"), (datetime(2024, 2, 1), "(1, 2]")]


# A workbook keeps 15 digits. Thousandths are what a decimal comma would misread.
amounts = st.integers(1001, 999_999).map(lambda n: n / 1000) | st.floats(-1e12, 1e12).map(
    lambda x: float(f"{x:.15g}") if abs(x) > 1e-300 else 0.0
)
moments = st.integers(0, 2 * 10**9).map(lambda s: datetime(1970, 1, 1) + timedelta(seconds=s))
records = st.fixed_dictionaries(
    {
        "key": st.integers(1, 10**14),
        "amount": st.none() | amounts,
        "at": st.none() | moments,
        "word": st.none() | st.sampled_from(["NA", "007", "é 1,5", "12E3", "=1"]),
        "mixed": amounts | st.sampled_from(["-", "***"]),
    }
).map(lambda record: dict(sorted(record.items())))


def through_excel(rows, folder):
    options = {"default_date_format": "dd/mm/yy hh:mm", "strings_to_formulas": False}
    with xlsxwriter.Workbook(path := folder / "typed.xlsx", options) as book:
        sheet = book.add_worksheet()
        for line, cells in enumerate([rows[0].keys(), *(row.values() for row in rows)]):
            sheet.write_row(line, 0, cells)
    return path


def through_sqlite(rows, folder):
    (path := folder / "typed.db").unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE t (amount, at, key, mixed, word)")
        stored = [row | {"at": row["at"] and row["at"].isoformat()} for row in rows]
        database.executemany("INSERT INTO t VALUES (:amount, :at, :key, :mixed, :word)", stored)
    return wu.Query(path, "SELECT * FROM t")


def through_arrow(rows, folder):
    """Its columns have one type each."""
    typed = [row | {"mixed": None if type(row["mixed"]) is str else row["mixed"]} for row in rows]
    return pa.Table.from_pylist(typed)


def through_parquet(rows, folder):
    pq.write_table(through_arrow(rows, folder), path := folder / "typed.parquet")
    return path


ROADS = {
    "Excel": through_excel,
    "SQLite": through_sqlite,
    "Parquet": through_parquet,
    "Arrow": through_arrow,
    "Polars": lambda rows, folder: pl.from_arrow(through_arrow(rows, folder)),
    "pandas": lambda rows, _: pd.DataFrame(rows),
    "pandas objects": lambda rows, _: pd.DataFrame(rows, dtype=object),
    "pandas nullable": lambda rows, _: pd.DataFrame(rows).astype(
        {"key": "Int64", "amount": "Float64"}
    ),
    "records": lambda rows, _: rows,
}


@pytest.mark.parametrize("road", ROADS.values(), ids=ROADS)
@settings(max_examples=25)
@given(rows=st.lists(records, min_size=1, max_size=8), mark=st.sampled_from([None, ".", ","]))
def test_a_typed_table_reads_back_equal(tmp_path_factory, road, rows, mark):
    table = open_table(road(rows, tmp_path_factory.getbasetemp()), decimal=mark)
    assert table.columns == list(rows[0])
    assert table.column("key").to_list() == [row["key"] for row in rows]
    assert table.text("word").to_list() == [row["word"] for row in rows]
    for name in ("amount", "mixed"):
        numbers = [row[name] if type(row[name]) is float else NAN for row in rows]
        np.testing.assert_array_equal(table.numbers(name).values, numbers)
    seconds = [row["at"].replace(tzinfo=UTC).timestamp() if row["at"] else NAN for row in rows]
    np.testing.assert_array_equal(table.dates("at").values, seconds)
