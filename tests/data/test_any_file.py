"""A random table reads back equal however it is written and cut. Damage never makes it another."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
import zipfile
from random import Random

import polars as pl
import pytest
import xlsxwriter

import weighup as wu
from weighup.data import pieces
from weighup.data.read import open_table

LETTERS = ["a", "b", "é", "€", " ", ",", ", ", ";", "\t", "|", '"', "'", "\n", "x^", "#", "5"]
NAMES = ["id", "note", "amount", "remark", "size"]


def random_table(random, letters=LETTERS, blanks=0.1):
    """Rows of text. The first column counts them, and the others alternate words and numbers."""

    def cell(column):
        if random.random() < blanks:
            return None
        if column % 2 == 0:
            return str(random.randrange(-999, 10**5))
        return "".join(["w", *random.choices(letters, k=random.randrange(8)), "z"])

    width = random.randint(2, 5)
    count = random.choice([3, 30, 200])
    return NAMES[:width], [(str(k + 7), *map(cell, range(1, width))) for k in range(count)]


def delimited(names, rows, separator=",", end="\n", **dialect):
    stream = io.StringIO(newline="")
    csv.writer(stream, delimiter=separator, lineterminator="\n", **dialect).writerows(
        [names, *rows]
    )
    return stream.getvalue().replace("\n", end)


def by_backslash(names, rows, separator, end):
    def cell(text):
        return '"{}"'.format(text.replace('"', '\\"')) if text else ""

    return "".join(separator.join(map(cell, row)) + "\n" for row in [names, *rows]).replace(
        "\n", end
    )


def by_hand(names, rows, separator, end):
    """A space after each separator, and quotes only where a reader could not do without."""

    def cell(text):
        is_plain = not re.search(f"[{separator}\n]", text or "")
        return (text or "") if is_plain else '"{}"'.format(text.replace('"', '""'))

    lines = [f"{separator} ".join(map(cell, row)) for row in [names, *rows]]
    return "\n".join(lines).replace("\n", end)


def zipped(content):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table", content)
    return stream.getvalue()


def written(random, form, names, rows):
    records = [{n: c for n, c in zip(names, row, strict=True) if c} for row in rows]
    records[-1] = dict(zip(names, rows[-1], strict=True))
    separator, end = random.choice(",;\t|"), random.choice(["\n", "\r\n", "\r"])
    stream = io.BytesIO()
    if form == "parquet":
        frame = pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")
        frame.write_parquet(stream, row_group_size=7)
        return stream.getvalue()
    if form == "excel":
        with xlsxwriter.Workbook(stream) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate([names, *rows]):
                sheet.write_row(number, 0, row)
        return stream.getvalue()
    text = {
        "minimal quotes": lambda: delimited(names, rows, separator, end),
        "all quoted": lambda: delimited(names, rows, separator, end, quoting=csv.QUOTE_ALL),
        "backslashes": lambda: by_backslash(names, rows, separator, end),
        "by hand": lambda: by_hand(names, rows, separator, end),
        "json lines": lambda: end.join(json.dumps(each, ensure_ascii=False) for each in records),
        "json list": lambda: json.dumps(records, indent=random.choice([None, 1])),
    }[form]()
    content = text.encode(random.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    packers = [bytes, bytes, bytes, gzip.compress, lzma.compress, zipped]
    return random.choice([*packers, lambda c: bz2.compress(c, random.randint(1, 9))])(content)


def read_in_pieces(path, size, monkeypatch):
    monkeypatch.setattr(pieces, "BYTES", size)
    return open_table(path)


def cells(table, names):
    assert sorted(table.columns) == sorted(names)
    return [tuple(cell or None for cell in row) for row in table.cells.select(names).rows()]


FORMS = ["minimal quotes", "all quoted", "backslashes", "by hand", "json lines", "json list"]


@pytest.mark.parametrize("form", [*FORMS, "parquet", "excel"])
def test_a_table_reads_back_equal_whole_and_in_pieces(form, tmp_path, monkeypatch, seeds):
    for seed in seeds:
        random = Random(seed)
        names, rows = random_table(random)
        (path := tmp_path / "table").write_bytes(written(random, form, names, rows))
        whole = read_in_pieces(path, 2**23, monkeypatch)
        cut = read_in_pieces(path, random.randint(200, 1500), monkeypatch)
        assert cells(whole, names) == rows, seed
        assert cells(cut, names) == rows, seed
        assert cut.row_numbers().tolist() == list(range(1, len(rows) + 1)), seed
        assert cut.line(len(rows) - 1) == whole.line(len(rows) - 1), seed


@pytest.fixture
def seeds():
    return range(25)


def put(lines, line, column, cell, separator):
    row = lines[line].split(separator)
    row[column] = cell(row[column])
    lines[line] = separator.join(row)


def damaged(random, kind, text, separator):
    """The text of a table without quotes, with a fault that leaves a trace in its shape."""
    lines = text.splitlines()
    first, second = sorted(random.sample(range(1, len(lines)), 2))
    places = [match.start() for match in re.finditer(re.escape(separator), lines[first])]
    place = random.choice(places)
    before, after = lines[first][:place], lines[first][place:]
    if kind == "ditto marks":
        for line in (first, second):
            put(lines, line, random.randint(1, len(places)), lambda _: '"', separator)
    elif kind == "quotes far apart":
        put(lines, first, 1, lambda cell: f'"{cell}', separator)
        put(lines, second, 1, lambda cell: f'{cell}"', separator)
    elif kind == "lost separator":
        lines[first] = before + after[1:]
    elif kind == "spare separator":
        lines[first] = before + separator + after
    elif kind == "broken line":
        put(lines, first, 1, lambda cell: f"{cell[0]}\n{cell[1:]}", separator)
    elif kind == "joined lines":
        lines[first - 1 : first + 1] = (
            [lines[first - 1] + lines[first]] if first > 1 else [*lines[:2]]
        )
    elif kind == "cut off":
        return "\n".join([*lines[:first], before]), first
    return "\n".join(lines) + "\n", first


@pytest.mark.parametrize(
    "kind",
    [
        *("ditto marks", "quotes far apart", "lost separator", "spare separator"),
        *("broken line", "joined lines", "cut off"),
    ],
)
def test_damage_gives_the_table_or_names_its_line(kind, tmp_path, monkeypatch, seeds):
    for seed in seeds:
        random = Random(seed)
        names, rows = random_table(random, letters="abc", blanks=0)
        separator = random.choice(",;\t|")
        text, line = damaged(random, kind, delimited(names, rows, separator), separator)
        (path := tmp_path / "table").write_text(text)
        for size in (2**23, random.randint(200, 1500)):
            try:
                table = read_in_pieces(path, size, monkeypatch)
            except wu.InputError as error:
                named = re.search(r"(?:row|line) (\d+)", str(error))
                assert abs(int(named[1]) - (line + 1)) <= 1, (seed, error)  # noqa: PT017
            else:
                # What was typed into a cell is its text, but no cell has moved.
                lines = [tuple(each.split(separator)) for each in text.splitlines()[1:]]
                assert cells(table, names) == lines, seed
                assert [row[0] for row in lines] == [row[0] for row in rows], seed


@pytest.mark.parametrize("form", ["gzip", "bzip2", "xz", "zip", "parquet", "excel", "json list"])
def test_a_file_that_is_cut_off_is_refused(form, tmp_path, seeds):
    packers = {"gzip": gzip.compress, "bzip2": bz2.compress, "xz": lzma.compress, "zip": zipped}
    for seed in seeds:
        random = Random(seed)
        names, rows = random_table(random)
        if form in packers:
            content = packers[form](delimited(names, rows).encode())
        else:
            content = written(random, form, names, rows)
        (path := tmp_path / "table").write_bytes(content[: random.randrange(20, len(content) - 4)])
        with pytest.raises(wu.InputError):
            open_table(path)
