import zipfile
from datetime import date, datetime, time, timedelta

import numpy as np
import pytest
import xlsxwriter

import weighup as wu
from weighup.data.read import open_table

FORMATS = {date: "dd/mm/yyyy", datetime: "dd/mm/yyyy hh:mm", time: "hh:mm", timedelta: "[h]:mm"}


@pytest.fixture
def saved(tmp_path):
    def saved(rows, merged=(), corner=(0, 0)):
        with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
            sheet = book.add_worksheet()
            for cells in merged:
                sheet.merge_range(cells, None)
            for row, cells in enumerate(rows, corner[0]):
                for column, cell in enumerate(cells, corner[1]):
                    if isinstance(cell, str) and cell.startswith("#"):
                        sheet.write_formula(row, column, "=1/0", None, cell)
                    elif cell is not None:
                        shown = book.add_format({"num_format": FORMATS.get(type(cell), "General")})
                        sheet.write(row, column, cell, shown)
        return path

    return saved


@pytest.mark.parametrize("gap", ["-", "n/a", "***", " ", "#DIV/0!", "#NAME?"])
@pytest.mark.parametrize("decimal", [None, ","])
def test_a_mark_among_numbers_changes_none_of_them(saved, gap, decimal):
    doses = [1.375, 3e-14, gap, 1 / 3]
    path = saved([("dose", "fee"), *((dose, "7,25 €") for dose in doses)])
    table = wu.read_table(path, decimal=decimal)
    assert table["dose"].to_list() == [1.375, 3e-14, None, pytest.approx(1 / 3, abs=1e-15)]


def test_typed_and_spelled_numbers_share_a_column(saved):
    path = saved([("name", "fee"), ("a", 1.125), ("b", "1.125,50 €"), ("c", "2.500")])
    assert wu.read_table(path)["fee"].to_list() == [1.125, 1125.5, 2500]


def test_each_kind_of_cell_keeps_its_value(saved):
    first = (1001, date(2024, 2, 1), time(14, 30), timedelta(hours=30), True, "007")
    second = (1002, datetime(2024, 2, 3, 9, 15), time(0, 5), timedelta(minutes=1), False, "NA")
    table = wu.read_table(saved([("id", "day", "at", "took", "paid", "code"), first, second]))
    assert table.rows() == [(1001, datetime(2024, 2, 1), *first[2:]), second]
    assert table["id"].dtype.is_integer()


def test_a_total_below_does_not_turn_columns_into_text(saved):
    rows = [("id", None, "day", "kg"), *((7 + k, None, date(2024, 1, 2), 1.125) for k in range(3))]
    with pytest.warns(wu.WeighupWarning, match="Total"):
        table = open_table(saved([*rows, ("Total", None, "-", 3.375)]))
    assert table.cells.row(0) == (7, datetime(2024, 1, 2), 1.125)


def test_a_model_that_learned_times_of_day_as_dates_still_gets_them(saved):
    table = open_table(saved([("name", "at"), ("a", time(14, 30)), ("b", "-")]))
    assert table.dates("at").values[0] == np.datetime64("1899-12-31T14:30:00").astype(int)


def test_a_merged_cell_fills_its_rows(saved):
    rows = [
        ("Sales by region", None, None),
        ("region", "shop", "rate"),
        ("north", "a", 0.5),
        (None, "b", None),
        (None, "c", 0.25),
        ("south", "d", 0.75),
        (None, None, None),
        ("west", "e", None),
    ]
    path = saved(rows, ["C2:E2", "C4:C5", "E4:E5", "C7:C8"], corner=(1, 2))
    assert wu.read_table(path).rows() == [
        ("north", "a", 0.5),
        ("north", "b", 0.5),
        (None, "c", 0.25),
        ("south", "d", 0.75),
        ("west", "e", None),
    ]
    assert list(open_table(path).lines) == [4, 5, 6, 7, 9]


def test_a_merged_cell_fills_its_rows_in_opendocument(tmp_path):
    def cell(text, spans=""):
        return (
            f'<table:table-cell office:value-type="string" {spans}>'
            f"<text:p>{text}</text:p></table:table-cell>"
        )

    rows = [
        cell("shop") + cell("region"),
        cell("a") + cell("north", 'table:number-rows-spanned="2"'),
        cell("b") + "<table:covered-table-cell/>",
        cell("c") + "<table:table-cell/>",
    ]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text", "manifest")
    )
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(path := tmp_path / "book.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", f"<manifest:manifest {spaces}/>")
        book.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="shops">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert wu.read_table(path).rows() == [("a", "north"), ("b", "north"), ("c", None)]


def test_a_sheet_with_only_a_header_has_no_rows(saved):
    table = wu.read_table(saved([("name", "fee")]))
    assert (table.columns, len(table)) == (["name", "fee"], 0)
