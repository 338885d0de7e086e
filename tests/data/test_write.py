import polars as pl
import pytest

from weighup.data.files import replacing
from weighup.data.write import write_table
from weighup.errors import MachineError

CELLS = ["=1+1", "+cmd|x", "@SUM(A1)", " =A1", "-2+3", "-5", "+4917", "007", "a=b"]


def test_a_spreadsheet_keeps_text_as_text(tmp_path):
    write_table(pl.DataFrame({"=id": CELLS, "n": -1.5}), tmp_path / "out.csv")
    written = pl.read_csv(tmp_path / "out.csv", infer_schema=False)
    assert written["'=id"].to_list() == [f"'{cell}" for cell in CELLS[:5]] + CELLS[5:]
    assert set(written["n"]) == {"-1.5"}


@pytest.mark.parametrize(
    ("name", "read"), [("out.parquet", pl.read_parquet), ("out.jsonl", pl.read_ndjson)]
)
def test_other_formats_keep_every_cell_exactly(tmp_path, name, read):
    write_table(pl.DataFrame({"id": CELLS}), tmp_path / name)
    assert read(tmp_path / name)["id"].to_list() == CELLS


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def fill_the_disk():
        with replacing(path, "table") as stream:
            stream.write(b"half")
            raise OSError(28, "No space left on device")

    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(MachineError, match="No space left"):
        fill_the_disk()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "old")]


def test_a_replaced_file_keeps_its_permissions_and_its_links(tmp_path):
    (path := tmp_path / "private.csv").touch(0o600)
    (link := tmp_path / "link.csv").symlink_to(path)
    write_table(pl.DataFrame({"a": [1]}), link)
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (
        True,
        "a\n1\n",
        0o600,
    )
