import numpy as np
import polars as pl
import pytest

from weighup.data import pieces
from weighup.data.read import open_table
from weighup.dataset.sampling import draw

ROWS = 24_000


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    random = np.random.default_rng(0)

    def written(form):
        return [form.format(value) for value in random.uniform(1, 900, ROWS)]

    def ending_in(cells, last):
        return [*cells[:-1], last]

    columns = {
        "first": written("{:.2f}"),
        "price": written("{:.2f}"),
        "count": written("{:.0f}"),
        "with_na": ending_in(written("{:.2f}"), "NA"),
        "late_code": ending_in(written("{:.0f}"), "007"),
        "late_word": ending_in(written("{:.2f}"), "V45.10"),
        "grouped": written("{:.3f}"),
        "named": written("{:.2f}"),
        "y": written("{:.0f}"),
    }
    path = tmp_path_factory.mktemp("compaction") / "table.csv"
    pl.DataFrame(columns).write_csv(path, separator=";")
    return path


@pytest.mark.parametrize("most", [None, ROWS - 1])
def test_numbers_become_floats_only_where_their_spelling_cannot_matter(path, most, monkeypatch):
    whole = open_table(path)
    monkeypatch.setattr(pieces, "BYTES", 200_000)
    with pieces.open_pieces(path) as parts:
        sample = draw(parts, "y", most, as_written=["Named"])
    table, expected = sample.table, whole.take(sample.positions)
    assert sample.positions[-1] == ROWS - 1
    floats = [name for name, kind in table.cells.schema.items() if kind == pl.Float64]
    assert floats == ["price", "count", "with_na"]
    for name in floats:
        np.testing.assert_array_equal(table.numbers(name).values, expected.numbers(name).values)
    assert table.text("count").equals(expected.text("count"))
    assert table.cells.drop(floats).equals(expected.cells.drop(floats))
    assert table.line(len(table) - 1) == ROWS + 1
