import bz2
import csv
import gzip
import io
import lzma
import zipfile
from datetime import date, datetime

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import weighup as wu

CLEAN = (
    "id,name,amount,day\n007,Zoë Müller,1200.5,2024-01-15\n008,NA,33.25,2024-02-03\n"
    "009,None,,2024-03-28\n"
)
ROWS = [
    ("007", "Zoë Müller", 1200.5, date(2024, 1, 15)),
    ("008", "NA", 33.25, date(2024, 2, 3)),
    ("009", "None", None, date(2024, 3, 28)),
]
GERMAN = (
    "id;name;amount;day\n007;Zoë Müller;1.200,50 €;15.01.2024\n008;NA;33,25 €;03.02.2024\n"
    "009;None;;28.03.2024\n"
)
AMERICAN = (
    'id,name,amount,day\n007,Zoë Müller,"$1,200.50",1/15/24\n008,NA,$33.25,2/3/24\n'
    "009,None,n/a,3/28/24\n"
)


def zipped(content):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("table.csv", content)
    return stream.getvalue()


SAVED = {
    "clean": CLEAN.encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "pipes": CLEAN.replace(",", "|").encode(),
    "spaces after commas": CLEAN.replace(",", ", ").replace("Zoë Müller", '"Zoë Müller"').encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "American": AMERICAN.encode(),
    "title": ("Loans, 2024\n\n" + GERMAN).encode(),
    "padded title": ("Loans,,,\nExported:,2024-05-01,,\n,,,\n" + CLEAN).encode(),
    "separator line": ("sep=;\n" + GERMAN).encode(),
    "empty rows": CLEAN.replace("\n008", "\n\n,,,\n  \n008").encode(),
    "repeated header": CLEAN.replace("\n008", "\nid,name,amount,day\n008").encode(),
    "spare separators": CLEAN.replace("\n", ",\n").encode(),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
    "JSON Lines": pl.DataFrame(ROWS, ["id", "name", "amount", "day"], orient="row")
    .write_ndjson()
    .encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return wu.read_table(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    table = read(content)
    assert (table.columns, table.rows()) == (["id", "name", "amount", "day"], ROWS)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN + "Total,,1233.75,\n",
        CLEAN + "\nSource: the ledger\n",
        CLEAN.replace("\n007", "\n,,EUR,\n007"),
    ],
)
def test_rows_that_are_not_cases_are_left_out_and_named(read, content):
    with pytest.warns(wu.WeighupWarning, match="is not a case"):
        assert read(content).rows() == ROWS


@pytest.mark.parametrize("text", ["Nië Sänô-Duçséfü", "补窟苟稿", "Бепо Лудене", '5" nail', "a\nb"])
def test_text_arrives_unchanged(read, text):
    cell = f'"{text}"' if "\n" in text else text
    assert read(f"name,size\n{cell},1\nplain,2\n")["name"].to_list() == [text, "plain"]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$1,200", "$950"], [1200, 950]),
        (["(35.50)", "−2", "4-", "-$3"], [-35.5, -2, -4, -3]),
        (["7.1%", "100 %"], [0.071, 1]),
        (["1\u00a0234,5", "2,25"], [1234.5, 2.25]),
        (["1'234.5", "12,34,567.5"], [1234.5, 1234567.5]),
        (["36 months", " 60 months"], [36, 60]),
        (["1e3", "#N/A", " 2 "], [1000, None, 2]),
        (["4111111111111111", "4012888888881881"], ["4111111111111111", "4012888888881881"]),
        (["1.2.30", "1.4.12"], ["1.2.30", "1.4.12"]),
    ],
)
def test_numbers_as_people_write_them(cells, numbers):
    assert wu.read_table({"x": cells})["x"].to_list() == numbers


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-25 14:30",
        "2024-03-25T16:30:00+02:00",
        "2024-03-25T09:00:00-05:30",
        "25/03/2024 2:30 PM",
        "3/25/2024 14:30:00",
        "Mon, 25 Mar 2024 14:30 GMT",
        "March 25th, 2024 14:30",
        "25-Mar-24 14:30",
        "2024/3/25 14:30",
    ],
)
def test_dates_as_people_write_them(cell):
    assert wu.read_table({"x": [cell]})["x"].to_list() == [datetime(2024, 3, 25, 14, 30)]


def test_what_could_be_read_two_ways_is_not_guessed(read):
    with pytest.raises(wu.InputError, match=r"row 2, column 'day': '01/02/2024'.*dates="):
        read("a,day\nx,01/02/2024\n")
    assert read("a,day\nx,01/02/2024\n", dates="dmy")["day"][0] == date(2024, 2, 1)
    assert read("other,day\n13/02/2024,01/02/2024\n")["day"][0] == date(2024, 2, 1)
    with pytest.raises(wu.InputError, match=r"'1\.200'.*decimal="):
        read("a;n\nx;1.200\n")
    assert read("a;n\nx;1.200\n", decimal=",")["n"][0] == read("a;n\n0,5;1.200\n")["n"][0] == 1200


def test_the_sheet_is_found_or_asked_for(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Read me first")
        for name, first in (("May", 0.123456789012345), ("June", 2.0)):
            sheet = book.add_worksheet(name)
            for row, cells in {
                1: ["Loans"],
                3: ["id", "amount"],
                4: ["007", first],
                6: ["008", 5],
            }.items():
                sheet.write_row(row, 1, cells)
    with pytest.raises(wu.InputError, match=r"'May' and 'June'.*sheet="):
        wu.read_table(path)
    assert wu.read_table(path, sheet="may").rows() == [("007", 0.123456789012345), ("008", 5)]
    with pytest.raises(wu.InputError, match="cut off"):
        wu.read_table(path.write_bytes(path.read_bytes()[:900]) and path)


def test_parquet_keeps_its_types_and_a_cut_off_one_is_refused(read):
    stream = io.BytesIO()
    pl.DataFrame(ROWS, ["id", "name", "amount", "day"], orient="row").write_parquet(stream)
    assert read(stream.getvalue(), "table.parquet").rows() == ROWS
    with pytest.raises(wu.InputError, match="cut off"):
        read(stream.getvalue()[:-20], "table.parquet")


def test_a_pandas_frame_with_awkward_columns():
    frame = pd.DataFrame(
        {
            "mixed": [1, "a", None],
            "count": pd.array([1, None, 3], dtype="Int64"),
            "kind": pd.Categorical(["x", None, "y"]),
            0: pd.to_datetime(["2024-01-01 01:00", None, "2024-01-02 01:00"]).tz_localize(
                "Europe/Paris"
            ),
        }
    )
    assert wu.read_table(frame).rows() == [
        ("1", 1, "x", datetime(2024, 1, 1)),
        ("a", None, None, None),
        (None, 3, "y", datetime(2024, 1, 2)),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n" + "1,2\n" * 200 + "3,4,5\n", "row 202 has 3 cells"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "row 3 has 3 cells"),
        ('a,b\n1,"2\n3,4\n', "double quote"),
        ("a,a\n1,2\n", "2 columns called 'a'"),
        ('{"a": 1}\n{"a": \n', "row 2 is not a JSON object"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut off"),
    ],
)
def test_a_broken_file_gets_its_cause(read, content, message):
    with pytest.raises(wu.InputError, match=message):
        read(content)


words = st.text('abc é,;"|\n', min_size=1, max_size=6).map(lambda text: f"w{text}w")


@given(
    st.lists(st.tuples(words, st.integers(-999, 10**9), words), min_size=1, max_size=12),
    st.sampled_from(",;\t"),
)
def test_whatever_the_csv_module_quotes_comes_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, delimiter=separator).writerows([("first", "second", "third"), *rows])
    assert wu.read_table(path).rows() == rows
