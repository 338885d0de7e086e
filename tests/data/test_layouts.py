"""Headers, footers and quotes as offices export them. Each file is read whole and in pieces."""

import json
import warnings

import pytest
import xlsxwriter

import weighup as wu
from weighup.data import pieces
from weighup.data.formats import delimited, headers
from weighup.data.read import open_table

ITEMS = [(k, f"lamp {k}x", 100 + k) for k in range(1, 41)]


def items(odd=None, separator=",", header=("item", "title", "price")):
    rows = [(item, (odd or {}).get(item, title), price) for item, title, price in ITEMS]
    return "".join(separator.join(map(str, row)) + "\n" for row in [header, *rows] if row)


@pytest.fixture(params=[2**23, 150], ids=["whole", "in pieces"])
def saved(request, tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "BYTES", request.param)

    def saved(text):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return tmp_path / "table.csv"

    return saved


@pytest.mark.parametrize(
    ("separator", "written", "meant"),
    [
        ("\t", '"Mini" toaster', None),
        (",", '"Big" and "small"', None),
        (",", '24" by 18"', None),
        ("\t", '"Best buy', None),
        ("\t", '"', None),
        (",", r'"pipe 3\" long"', 'pipe 3" long'),
        (",", r'"3\", or so"', '3", or so'),
        (",", r'"C:\data\"', "C:\\data\\"),
        (",", '"12 High St, Flat 2\nSoho, London"', "12 High St, Flat 2\nSoho, London"),
        (",", "word " * 30_000 + "end", None),
    ],
    ids=range(10),
)
def test_a_sound_file_gives_every_row(saved, separator, written, meant):
    expected = [(k, (meant or written) if k == 12 else title, price) for k, title, price in ITEMS]
    assert wu.read_table(saved(items({12: written}, separator))).rows() == expected


@pytest.mark.parametrize(
    "text",
    [
        items({12: '"', 13: '"'}),
        items({12: '"', 30: '"', 35: '"two\nlines"', 36: '"three\nshort\nlines"'}, ";"),
        items({12: '"Best buy', 17: 'screen 24"'}, "\t"),
        items({12: '"Best buy', 17: '"lamp, tall"'}),
        items({12: '"cut of'}, "\t").split("\t112")[0],
        "a\tb\n" + "x\ty\n" * 11 + 'x\t"\nz\t"\n',
    ],
    ids=range(6),
)
def test_a_quote_that_could_mean_two_things_names_its_line(saved, text):
    with pytest.raises(wu.InputError, match="line 13 has a double quote"):
        wu.read_table(saved(text))


def test_lines_of_a_cell_may_look_like_rows_by_chance(saved):
    texts = ["hello\nthere"] * 5 + ["hi\nok,see you"]
    table = wu.read_table(saved("label,text\n" + "".join(f'ham,"{text}"\n' for text in texts)))
    assert table["text"].to_list() == texts


def test_empty_cells_may_be_left_off_the_end_of_several_rows(saved):
    text = items().replace(",103\n", "\n").replace(",139\n", "\n").replace(",120\n", ",120,,\n")
    expected = [None if k in (3, 39) else 100 + k for k in range(1, 41)]
    assert wu.read_table(saved(text))["price"].to_list() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (items({3: "two\nlines", 9: "two\nlines"}), "row 5 has 2 cells"),
        (items({3: "a,b,c,d,e,f,g"}), "row 4 has 9 cells"),
        (items({3: "1,200"}).replace(",103", ",").replace(",109", ","), "row 4 has 4 cells"),
        (items({3: '","', 9: '","'}).replace(",103", "").replace(",109", ""), "row 4 has 2"),
        (items(header=()), "no header: row 1"),
        ("2024-03-01,-3.5\n2024-03-02,4\n", "no header"),
        ("ham\tOk lar, joking with you on the way home\nspam\tWin\nham\tSoon\n", "no header"),
    ],
    ids=range(7),
)
def test_rows_that_do_not_fit_are_named(saved, text, message):
    with pytest.raises(wu.InputError, match=message):
        wu.read_table(saved(text))


BODY = "".join(f"s{k},{20 + k},{25 + k},{10 + k},{12 + k}\n" for k in range(30))
HEADED = ["shop", "Sales 2023", "Sales 2024", "Costs 2023", "Costs 2024"]
TOPS = {
    ",X1,X2,X3,Y\nshop,a,b,c,d\n": ["shop", "a", "b", "c", "d"],
    "shop,Sales,,Costs,\n,2023,2024,2023,2024\n": HEADED,
    ",Sales,,Costs,\nshop,2023,2024,2023,2024\n": HEADED,
    "shop,Sales,Sales,Costs,Costs\nshop,2023,2024,2023,2024\n": HEADED,
    "shop,a,b,Costs,\n,,,plan,actual\n": ["shop", "a", "b", "plan", "actual"],
    "Sales by shop\nshop,2021,2022,2023,2024\n": ["shop", "2021", "2022", "2023", "2024"],
    ",0-4,5-9,10-14,15+\n": ["column_1", "0-4", "5-9", "10-14", "15+"],
    "0,1,2,3,4\n": ["0", "1", "2", "3", "4"],
}


@pytest.mark.parametrize(("top", "names"), TOPS.items(), ids=range(len(TOPS)))
def test_headers_of_two_rows_and_of_numbers(saved, tmp_path, top, names):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx", {"strings_to_numbers": True}) as book:
        sheet = book.add_worksheet()
        for number, line in enumerate((top + BODY).splitlines()):
            sheet.write_row(number, 0, line.split(","))
    for path in (saved(top + BODY), tmp_path / "book.xlsx"):
        table = wu.read_table(path)
        assert (table.columns, len(table), table.row(0)) == (names, 30, ("s0", 20, 25, 10, 12))


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (",firm\n0,F12\n1,F7\n", [(0, "F12"), (1, "F7")]),
        ('"","firm"\n"1","F12"\n', [(1, "F12")]),
        (",0\n0,5\n1,7\n", [(0, 5), (1, 7)]),
        ("name,,city\nAnn,x,Rome\nBo,y,Oslo\n", [("Ann", "x", "Rome"), ("Bo", "y", "Oslo")]),
        ("word\ncat\nword\ndog\n", [("cat",), ("word",), ("dog",)]),
        ("Exported:,2024-05-01\nitem,price\n1,5\n", [(1, 5)]),
        ("# made on Monday, late\nid,n\n1,2\n", [(1, 2)]),
        (
            "x1,x2,y\nlow,,no\n1,2,no\n2,3,yes\n",
            [("low", None, "no"), ("1", 2, "no"), ("2", 3, "yes")],
        ),
        ('"a","b"\n1,2\n\ufeff"a","b"\n3,4\n', [(1, 2), (3, 4)]),
        ("a,b\nx^2,1\n", [("x^2", 1)]),
    ],
)
def test_no_case_is_taken_for_a_header(saved, text, rows):
    assert wu.read_table(saved(text)).rows() == rows


@pytest.mark.parametrize(
    "foot",
    [
        ",,\nKey:,,\np:,provisional,\ns:,withheld,\n",
        "Total,,4820\n\nNote: prices, in euros, exclude tax, and delivery\n",
        "Source: the ledger\n* as of May\n",
        "\n(40 rows affected)\n" + ",,\n" * 200,
    ],
)
def test_each_row_of_a_footer_is_left_out_and_named(saved, foot):
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        assert wu.read_table(saved(items() + foot)).rows() == ITEMS
    lines = [42 + k for k, line in enumerate(foot.splitlines()) if line.strip(",")]
    assert [int(str(each.message).split("row ")[1].split()[0]) for each in told] == lines


def test_rows_above_a_header_that_could_be_cases_are_named(saved):
    text = "a,b,,,\n1,2,,,\n3,4,,,\n5,6,,,\nshop,a,b,c,d\n" + BODY
    with pytest.warns(wu.WeighupWarning, match="rows 1 to 4"):
        assert len(wu.read_table(saved(text))) == 30


def test_a_small_table_among_many_notes(saved):
    text = "Prices\nBy item\nIn euros\nitem,price\n1,5\n2,6\n\nSource: a list\n"
    with pytest.warns(wu.WeighupWarning, match="row 8"):
        assert wu.read_table(saved(text)).rows() == [(1, 5), (2, 6)]


def test_a_repeated_name_stops_only_whoever_needs_it(saved):
    table = open_table(saved("id,note,id,note,n\n1,a,1,b,5\n2,c,2,d,6\n"))
    assert table.numbers("id").values.tolist() == [1, 2]
    with pytest.raises(wu.InputError, match="2 columns called 'note'"):
        table.column("note")


def test_rows_keep_their_numbers_past_empty_ones(saved):
    table = open_table(saved("Title\n" + items({2: '"a\nb"'}).replace("\n3", "\n\n3")))
    numbers = [k + (k >= 3) + max(min(k, 39) - 29, 0) for k in range(1, 41)]
    assert table.row_numbers().tolist() == numbers
    assert table.line(39) == numbers[-1] + 2


def test_json_keeps_late_keys_and_its_numbers(saved):
    records = [{"n": 1.125, "m": k} for k in range(40)]
    records[3]["n"], records[5]["m"], records[-1]["late"] = "2,5", float("nan"), "x"
    table = wu.read_table(saved("\n".join(map(json.dumps, records)).replace("\n", "\n\n", 1)))
    assert table["n"].to_list() == [1.125] * 3 + [2.5] + [1.125] * 36
    assert table["late"].to_list() == [None] * 39 + ["x"]
    assert table["m"].null_count() == 1


def test_past_a_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(headers, "MOST_COLUMNS", 2)
    with pytest.raises(wu.InputError, match="3 columns, and the limit is 2"):
        wu.read_table(saved(items()))
    monkeypatch.setattr(delimited, "LONGEST_ROW", 2**10)
    monkeypatch.setattr(pieces, "BYTES", 150)
    with pytest.raises(wu.InputError, match="line 2 has a double quote"):
        wu.read_table(saved('a,b\n1,"2\n' + "3,4\n" * 900))
    assert len(wu.read_table(saved('a\tb\n1\t"x\n' + "3\ty\n" * 900))) == 901
    with pytest.raises(wu.InputError, match="line 3 is longer than"):
        wu.read_table(saved("a,b\n1,2\n3," + "x" * 5000 + "\n"))
