"""A folder is every table in it, read in the same way by every command."""

import gzip
import io
import os
import threading
import zipfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import weighup as wu
from weighup.data import pieces
from weighup.data.read import open_table


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, content in files.items():
        (path := Path("in", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def zipped(**members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return stream.getvalue()


def test_every_table_is_read_and_any_other_file_is_named():
    write(
        {
            "1.csv": "k,x\n1,a\n",
            "2.JSON": '[\n {\n  "x": "a", "k": 2}]',
            "3.zip": zipped(t_csv="k,x\n3,a\n"),
            "part-4.gz": gzip.compress(b"K;X\n4;a\n"),
            "../elsewhere/5.tab": "k\tx\n5\ta\n",
            "README.txt": "Read me",
            "photo.png": b"\x89PNG",
            "_SUCCESS": "",
        }
    )
    Path("in/z").symlink_to("../elsewhere")
    pl.DataFrame({"k": [3.5], "x": ["a"]}).write_excel("in/4.xlsm")
    assert wu.read_table("in")["k"].to_list() == [1, 2, 3, 3.5, 4, 5]
    write({"settings.json": '{\n "a": 1\n}', "_old.csv": "k,x\n0,a\n", "sales.bak": "k"})
    with pytest.warns(wu.WeighupWarning, match="'_old.csv', 'sales.bak' and 'settings.json'"):
        assert len(wu.read_table("in")) == 6


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"b.feather": "ARROW1"}, "b.feather is in a format"),
        ({"_delta_log/0.json": "{}"}, "Delta table"),
        ({"b.zip": zipped(b_csv="k\n1\n", c_csv="k\n2\n")}, "ZIP of 2 files"),
    ],
)
def test_a_table_that_cannot_be_read_is_not_passed_over(files, message):
    write({"a.csv": "k\n0\n"} | files)
    with pytest.raises(wu.InputError, match=message):
        wu.read_table("in")


@pytest.mark.parametrize("source", ["in", "in/*", "in/**/*.parquet", "in/city=*/*/*.parquet"])
def test_hive_partitions_are_columns(source):
    table = pl.DataFrame(
        {"x": [1, 2, 3], "city": ["A/B = 100%", "São Paulo", None], "year": [2023, 2024, 2024]}
    )
    table.to_pandas().to_parquet("in", partition_cols=["city", "year"], index=False)
    assert_frame_equal(wu.read_table(source).sort("x"), table)


def test_each_file_keeps_its_own_spelling():
    write(
        {
            "a.csv": "day;n\n25/02/2024;1.200\n01/02/2024;2,5\n",
            "b.csv": 'day,n\n02/25/2024,1.200\n01/02/2024,"1,200"\n',
        }
    )
    pl.DataFrame({"day": [date(2024, 3, 4)], "n": [1.125]}).write_parquet("in/c.parquet")
    table = wu.read_table("in")
    assert table["n"].to_list() == [1200, 2.5, 1.2, 1200, 1.125]
    days = [(2, 25), (2, 1), (2, 25), (1, 2), (3, 4)]
    assert table["day"].to_list() == [date(2024, *day) for day in days]


def test_a_file_in_doubt_follows_the_others_only_if_they_agree():
    write({"a.csv": "day\n25/02/2024\n", "b.csv": "day\n01/02/2024\n"})
    assert wu.read_table("in")["day"][1] == date(2024, 2, 1)
    write({"c.csv": "day\n02/25/2024\n"})
    with pytest.raises(wu.InputError, match=r"b\.csv, row 2.*dates="):
        wu.read_table("in")


def test_every_command_reads_a_folder_alike(loan_costs):
    random = np.random.default_rng(0)
    days = [date(2023, 1, 1) + timedelta(int(k)) for k in random.integers(0, 365, 900)]
    risks = [
        "bad" if random.random() < 0.02 + 0.6 * (day.weekday() > 4) else "good" for day in days
    ]
    table = pl.DataFrame({"day": days, "amount": random.integers(500, 900, 900), "risk": risks})
    Path("in").mkdir()
    table[:400].write_csv("in/a.csv", date_format="%d/%m/%Y")
    table[400:].write_csv("in/b.csv", date_format="%m/%d/%Y")
    advisor = wu.fit(table, "risk", loan_costs, model="additive")
    expected = advisor.decide(table, reasons=0)
    assert expected["action"].n_unique() == 2
    assert_frame_equal(advisor.decide("in", reasons=0), expected)
    assert_frame_equal(advisor.advise("in", reasons=0).table, expected)
    measured = [advisor.evaluate(data, allow_seen=True).cost_per_case for data in ("in", table)]
    assert measured[0] == measured[1]
    refitted = wu.fit("in", "risk", loan_costs, model="additive")
    assert_frame_equal(refitted.decide(table, reasons=0), expected)


def test_results_are_numbered_as_the_rows_of_their_files(advisor, new_loans, monkeypatch):
    lines = new_loans.drop("loan_id").head(60).write_csv().splitlines(keepends=True)
    write(
        {
            "a.csv": "".join([*lines[:3], "\n", *lines[3:41]]),
            "b.csv": "".join(lines[:1] + lines[41:]),
        }
    )
    for size in (2**23, 300):
        monkeypatch.setattr(pieces, "BYTES", size)
        for table in (advisor.decide("in"), advisor.advise("in").table):
            assert table["row"].to_list() == [1, 2, *range(4, 62)]


def test_paths_in_cells_start_from_their_own_file():
    listed = "photo,label\n1.png,x\n"
    write({"a/t.csv": listed, "a/1.png": "first", "b/t.csv": listed, "b/1.png": "second"})
    table = open_table("in")
    assert [(table.folder / cell).read_text() for cell in table.text("photo")] == [
        "first",
        "second",
    ]


def test_a_cluster_reads_what_one_process_does(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(pieces, "BYTES", 400)
    text = "k,x\n" + "".join(f'{k},5" nail\n{k},"a\nb"\n' for k in range(100))
    write({"n=1/a.csv": text + "Total,\n", "n=2/b.csv.gz": gzip.compress(text.encode())})
    options = {
        "n_workers": 1,
        "threads_per_worker": 1,
        "dashboard_address": None,
        "host": "127.0.0.1",
    }
    with (
        distributed.Client(**options, set_as_default=False) as client,
        pieces.open_pieces("in", scheduler=client) as found,
        pytest.warns(wu.WeighupWarning, match="row 202"),
    ):
        rows = found.whole().cells.rows()
    assert rows == [(str(k), x, n) for n in "12" for k in range(100) for x in ('5" nail', "a\nb")]


def test_a_pipe_can_be_read_twice():
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=["k\n1\n2\n"], daemon=True).start()
    with pieces.open_pieces("pipe") as found:
        assert (len(found.whole()), len(found.whole())) == (2, 2)
