"""Files and folders as pandas, Dask, R and database tools write them."""

import sqlite3
import sys
import zipfile
from contextlib import closing
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import weighup as wu
from weighup.data import pieces, several
from weighup.data.formats import delimited
from weighup.data.read import open_table
from weighup.errors import WeighupWarning

RANDOM = np.random.default_rng(0)
COUNTS = RANDOM.integers(0, 50, (40, 3))
LABELS = RANDOM.choice(["yes", "no"], 40)
SALES = pd.DataFrame({"shop": list("aabbcc"), "day": [1, 2] * 3, "sold": [5, 7, 2, 4, 9, 1]})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()


def saved(text):
    Path("table.csv").write_text(text)
    return "table.csv"


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(COUNTS),
        pd.DataFrame(COUNTS, columns=[36, 38, 40]),
        pd.DataFrame(COUNTS, columns=[3, 7, 20]).assign(label=LABELS),
        pd.DataFrame(COUNTS + 0.25, columns=[10, 20, 50]),
    ],
    ids=["positions", "sizes", "beside a label", "above measurements"],
)
def test_numbers_can_name_columns_and_a_case_cannot(frame):
    table = wu.read_table(saved(frame.to_csv(index=False)))
    assert table.columns == list(map(str, frame.columns))
    assert table.rows() == list(frame.itertuples(index=False))
    with pytest.raises(wu.InputError, match="no header"):
        wu.read_table(saved(frame.to_csv(index=False, header=False)))


@pytest.mark.parametrize("keys", [["shop"], ["shop", "day"]])
@pytest.mark.parametrize("form", ["csv", "excel"])
def test_a_grouped_summary_of_pandas_keeps_its_names_and_gains_no_row(keys, form):
    summary = SALES.assign(price=SALES.sold + 0.5).groupby(keys)[["sold", "price"]]
    summary = summary.agg(["min", "max"])
    name = "table.csv" if form == "csv" else "table.xlsx"
    getattr(summary, f"to_{form}")(name)
    table = wu.read_table(name)
    assert table.columns == [*keys, "sold min", "sold max", "price min", "price max"]
    assert table.rows() == list(summary.reset_index().itertuples(index=False))


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("id,x,note\n1,2,hi\n2,3\n3,4,ho\n", (2, 3, None)),
        ("id,town,x\n1,Ely,2\n2,Rye\n3,Diss,4\n", (2, "Rye", None)),
        ("id,x,y\n1,2,\n2,3\n3,4,\n", (2, 3, None)),
    ],
)
def test_a_lone_row_may_leave_off_its_end_if_no_cell_can_have_moved(text, row):
    assert wu.read_table(saved(text)).row(1) == row


@pytest.mark.parametrize(
    "text",
    [
        "id,x,note\n1,2,hi\n23,ha\n3,4,ho\n",
        "id,town,x\n1,Ely,2\n2,Rye3\n3,Diss,4\n",
        "id,x,y\n1,2,3\n2,34\n3,4,5\n",
        "id,x,y\n1,2,\n23,\n3,4,\n",
        "id,x,note\n1,25,hi\n2,3",
    ],
)
def test_a_lone_row_that_may_have_lost_a_separator_or_been_cut_off_is_refused(text):
    with pytest.raises(wu.InputError, match="row 3 has 2 cells"):
        wu.read_table(saved(text))


@pytest.mark.parametrize(
    ("top", "foot"), [("", "3 rows selected.\n"), ("", "# end\n"), ("--,-\n", "")]
)
def test_what_database_tools_add_is_no_case(top, foot):
    with pytest.warns(WeighupWarning, match="is not a case"):
        table = wu.read_table(saved(f"id,x\n{top}1,2\n2,3\n3,4\n{foot}"))
    assert table.rows() == [(1, 2), (2, 3), (3, 4)]


def test_the_message_says_what_to_do_with_row_names_and_with_a_database():
    with pytest.raises(wu.InputError, match="as R writes it"):
        wu.read_table(saved('"x","y"\n"1",2,3\n"2",4,5\n"3",6,7\n'))
    with closing(sqlite3.connect("shop.db")) as database:
        SALES.to_sql("sales", database)
    with pytest.raises(wu.InputError, match=r"wu\.Query"):
        wu.read_table("shop.db")


def test_a_folder_that_dask_wrote_is_read():
    dd = pytest.importorskip("dask.dataframe")
    dd.from_pandas(SALES, 3).to_csv("data", index=False)
    assert wu.read_table("data").rows() == list(SALES.itertuples(index=False))


@pytest.mark.parametrize("extra", ["latest.csv", "archive.zip", "manifest.json"])
def test_what_lies_beside_a_table_adds_no_row(extra):
    SALES.to_csv("data/sales.csv", index=False)
    pd.DataFrame().to_csv("data/no_sales.csv")
    path = Path("data", extra)
    if extra == "latest.csv":
        path.symlink_to("sales.csv")
    elif extra == "archive.zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.write("data/sales.csv")
    else:
        path.write_text('{"rows": 6}')
    with pytest.warns(WeighupWarning, match=extra):
        assert len(wu.read_table("data")) == len(SALES)


def test_a_table_in_two_formats_is_not_counted_twice():
    SALES.to_csv("data/sales.csv", index=False)
    SALES.to_excel("data/sales.xlsx", index=False)
    with pytest.raises(wu.InputError, match="count twice"):
        wu.read_table("data")
    SALES.assign(sold=0).to_excel("data/sales.xlsx", index=False)
    assert len(wu.read_table("data")) == 2 * len(SALES)


@pytest.mark.parametrize("room", [0, 2**20])
def test_a_json_file_may_lack_a_key_that_was_null_throughout(room, monkeypatch):
    monkeypatch.setattr(several, "_KEPT", room)
    Path("data/part-0.json").write_text('{"id":1,"x":5}\n')
    Path("data/part-1.json").write_text('{"id":2,"coupon":0.125,"x":6}\n')
    assert wu.read_table("data").to_dicts() == [
        {"id": 1, "x": 5, "coupon": None},
        {"id": 2, "x": 6, "coupon": 0.125},
    ]
    Path("data/part-2.json").write_text('{"id":3,"name":"Ann","town":"Ely"}\n')
    with pytest.raises(wu.InputError, match="columns change"):
        wu.read_table("data")


def test_types_that_differ_between_files_change_no_value():
    wait, moment = timedelta(hours=1), datetime(2020, 1, 3, 4, 5)
    first = pl.DataFrame({"id": [2**53 + 1], "wait": [wait], "at": [date(2020, 1, 2)]})
    first.cast({"wait": pl.Duration("ns")}).write_parquet("data/a.parquet")
    pl.DataFrame({"id": [3.0], "wait": [2 * wait], "at": [moment]}).write_parquet("data/b.parquet")
    assert open_table("data").cells.select("id", "wait", "at").rows() == [
        (str(2**53 + 1), wait, datetime(2020, 1, 2)),
        ("3", 2 * wait, moment),
    ]


def test_a_wide_decimal_needs_pyarrow_only_if_it_is_used(monkeypatch):
    pa, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    wide = pa.array([Decimal("1.25")], pa.decimal256(50, 2))
    parquet.write_table(pa.table({"wide": wide, "x": [4]}), "table.parquet")
    assert open_table("table.parquet").numbers("wide").values.tolist() == [1.25]
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    table = open_table("table.parquet")
    assert table.numbers("x").values.tolist() == [4]
    with pytest.raises(wu.InputError, match=r"'wide'.*pyarrow"):
        table.numbers("wide")


@pytest.mark.parametrize(
    "command",
    [wu.explore, lambda path: wu.lookalike(SALES, path), lambda path: wu.fit(path, "x0")],
    ids=["explore", "lookalike", "fit"],
)
def test_too_many_columns_are_refused_before_any_row_is_read(command, monkeypatch):
    monkeypatch.delattr(delimited, "_stretches")
    names = ",".join(f"x{place}" for place in range(2001))
    with pytest.raises(wu.InputError, match="2,001 columns, and the limit is 2,000"):
        command(saved(names + "\n" + ("1," * 2000 + "1\n") * 50))


@pytest.mark.parametrize("size", [2**23, *range(40, 50)])
@pytest.mark.parametrize("town", ["Ely", '"Ely, Cambs"'])
def test_the_line_ends_of_python_on_windows_add_no_empty_rows(size, town, monkeypatch):
    monkeypatch.setattr(pieces, "BYTES", size)
    lines = ["id,town", *(f"{number},{town}" for number in range(30))]
    Path("table.csv").write_bytes("".join(f"{line}\r\r\n" for line in lines).encode())
    table = open_table("table.csv")
    assert table.cells.rows() == [(str(number), town.strip('"')) for number in range(30)]
    assert table.row_numbers().tolist() == list(range(1, 31))


@pytest.mark.parametrize("odd", ["won 1,000 or\n2,000 to claim,\nnow", "fine,\n12,", "a,b\n7,c"])
def test_among_many_cells_of_several_lines_one_may_look_like_rows(odd):
    frame = pl.DataFrame({"id": range(201), "text": ["good\nstay"] * 200 + [odd], "stars": 3})
    text = frame.write_csv()
    assert wu.read_table(saved(text)).equals(frame)
    with pytest.raises(wu.InputError, match="has a double quote"):
        wu.read_table(saved(text + '201,",4\n202,",5\n'))
    rows = "".join(f"{number},fine,4\n" for number in range(202, 210))
    with pytest.raises(wu.InputError, match="has a double quote"):
        wu.read_table(saved(f'{text}201,"Best,4\n{rows}210,size 24",5\n'))
