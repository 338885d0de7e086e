"""No output replaces a file that was read, however either of them is named."""

import gzip
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import weighup as wu
from weighup.cli.main import run
from weighup.data.files import locked

WEIGHUP = [sys.executable, "-m", "weighup"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, loans, advisor):
    monkeypatch.chdir(tmp_path)
    Path("months").mkdir()
    loans[:400].write_csv("months/jan.csv")
    loans[400:].write_csv("months/feb.csv")
    Path("soft.csv").symlink_to("months/jan.csv")
    Path("hard.csv").hardlink_to("months/jan.csv")
    Path("packed.csv").write_bytes(gzip.compress(loans.write_csv().encode()))
    with closing(sqlite3.connect("bank.db")) as database:
        loans.to_pandas().to_sql("loans", database, index=False)
    wu.save(advisor, "model.weighup")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize("data", ["months", "months/*.csv", "months/jan.csv", "soft.csv"])
@pytest.mark.parametrize("out", ["months/../months/jan.csv", "soft.csv", "hard.csv"])
def test_results_never_replace_their_cases(advisor, data, out):
    before = contents()
    with pytest.raises(wu.InputError, match="overwrite an input"):
        advisor.decide(data, out=out)
    assert run(["predict", "model.weighup", data, "--out", out]) == 2
    assert run(["update", "model.weighup", data, "--out", out]) == 2
    assert contents() == before


@pytest.mark.parametrize("out", ["bank.db", "bank.db-wal"])
def test_a_database_is_never_replaced(out, capsys):
    before = contents()
    source = ["sqlite:///bank.db", "--query", "SELECT * FROM loans"]
    assert run(["fit", *source, "--target", "risk", "--out", out]) == 2
    assert "SQLite database" in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize("name", ["months/feb.csv", "packed.csv"])
def test_a_later_call_does_not_save_over_a_table(advisor, name):
    before = contents()
    wu.read_table(name)
    with pytest.raises(wu.InputError, match="a table that was read"):
        wu.save(advisor, name)
    with pytest.raises(wu.InputError, match="a table that was read"):
        wu.report(advisor, name)
    assert contents() == before


def test_a_later_call_does_not_write_over_a_model_or_a_picture(advisor):
    before = contents()
    with pytest.raises(wu.InputError, match="a model that was read"):
        wu.report(wu.load("model.weighup"), "model.weighup")
    assert contents() == before
    image = pytest.importorskip("PIL.Image")
    image.new("L", (4, 4)).save("photo.png")
    wu.ImageEncoder().fit_transform(["photo.png"])
    with pytest.raises(wu.InputError, match="a media file that was read"):
        wu.save(advisor, "photo.png")


def test_results_never_replace_their_costs(advisor):
    Path("costs.txt").write_text(costs := "[actions]\na = { good = 0, bad = 5 }\nb = 1\n")
    with pytest.raises(wu.InputError, match="a costs file that was read"):
        advisor.decide("months", "costs.txt", out="costs.txt")
    assert Path("costs.txt").read_text() == costs


def test_a_command_stops_at_once_if_it_opens_its_own_output(capsys):
    before = contents()
    assert run(["explore", "months", "--out", "hard.csv"]) == 2
    assert run(["fit", "months", "--target", "nothing", "--out", "m", "--report", "soft.csv"]) == 2
    assert capsys.readouterr().err.count("overwrite an input") == 2
    assert contents() == before


def test_a_model_and_results_may_replace_their_own_kind(advisor):
    wu.save(wu.load("model.weighup"), "model.weighup")
    for name in ("months", "months/jan.csv"):
        advisor.predict(name, out="out.csv")
        rows = len(wu.read_table("out.csv"))
    assert rows == 400


def test_files_that_the_shell_opened_are_kept():
    before = contents()
    with Path("hard.csv").open("rb") as cases:
        command = [*WEIGHUP, "predict", "model.weighup", "-", "--out", "soft.csv"]
        assert subprocess.run(command, stdin=cases, capture_output=True).returncode == 2
    assert contents() == before
    Path("log").write_text("yesterday\n")
    with Path("log").open("a") as log:
        command = [*WEIGHUP, "predict", "model.weighup", "soft.csv", "--out", "/dev/stdout"]
        subprocess.run(command, stdout=log, check=True)
    lines = Path("log").read_text().splitlines()
    assert (lines[0], len(lines)) == ("yesterday", 402)


def test_the_demo_replaces_only_what_it_wrote():
    mine = Path("model.weighup").read_bytes()
    assert run(["demo", "--out", "."]) == 0
    Path("decisions.csv").write_text("with my remarks")
    assert run(["demo", "--out", "."]) == 0
    assert Path("model.weighup").read_bytes() == mine
    assert Path("decisions.csv").read_text() == "with my remarks"
    numbered = sorted(path.name for path in Path().glob("*-[0-9].*"))
    assert numbered == ["decisions-2.csv", "model-2.weighup"]


def test_an_update_waits_for_another_and_starts_from_its_result(advisor, simulate_loans):
    table = simulate_loans(2000, 5)
    table[:1200].write_csv("more.csv")
    command = [*WEIGHUP, "update", "model.weighup", "more.csv", "--out", "model.weighup"]
    with locked("model.weighup", on_wait=pytest.fail):
        second = subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL)
        assert b"Waiting for another update" in second.stderr.readline()
        wu.save(advisor.update(table[1200:]), "model.weighup")
    second.communicate()
    assert (second.returncode, wu.load("model.weighup").summary.rows_added) == (0, 2000)


@pytest.mark.parametrize("library", ["polars", "dask"])
@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_the_files_behind_a_lazy_frame_are_kept(library, form, loans, advisor):
    paths = [Path(f"lazy-{number}.{form}") for number in range(3)]
    for path in paths:
        getattr(loans, f"write_{form}")(path)
    if library == "polars":
        frame = getattr(pl, f"scan_{form}")(f"lazy-*.{form}").unique(maintain_order=True)
    else:
        frame = getattr(pytest.importorskip("dask.dataframe"), f"read_{form}")(f"lazy-*.{form}")
    before = paths[2].read_bytes()
    with pytest.raises(wu.InputError, match="overwrite an input"):
        advisor.predict(frame, out=paths[2])
    with pytest.raises(wu.InputError, match="overwrite an input"):
        wu.save(advisor, paths[2])
    assert paths[2].read_bytes() == before
    for _ in range(2):  # earlier results are no input
        advisor.predict(frame, out=f"results.{form}")
