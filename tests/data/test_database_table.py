import sqlite3
from datetime import date
from decimal import Decimal

import polars as pl
import pytest

import weighup as wu
from weighup.cli.main import run

AWKWARD = 'Robert\'); DROP TABLE "x"; -- 100% :a ? \\ 价'


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "results.db"
    return request.getfixturevalue("postgresql")


@pytest.fixture
def name(request):
    """The server is shared, so each test has its own table."""
    return request.node.originalname[-40:]


def rows_of(database, name):
    return wu.read_table(wu.Query(database, f'SELECT * FROM "{name}"'))


def test_the_table_holds_what_decide_gives(advisor, new_loans, database, name):
    advisor.decide(new_loans, out=wu.DatabaseTable(database, name))
    expected = advisor.decide(new_loans)
    found = rows_of(database, name)
    assert found.columns == expected.columns
    for column in ("loan_id", "action", "p_bad", "reasons"):
        assert found[column].to_list() == expected[column].to_list()


def test_names_and_cells_stay_text(database):
    cells = {AWKWARD: [AWKWARD, 'a"\n,b', None], "on": [date(2024, 1, 31)] * 3}
    cells["code"] = [Decimal("12345678901234567890123")] * 3
    wu.DatabaseTable(database, "it's; %s").write([pl.DataFrame(cells)])
    found = rows_of(database, "it's; %s")
    assert found[AWKWARD].to_list() == cells[AWKWARD]
    assert found["on"].to_list() == cells["on"]


def test_a_table_is_kept_unless_the_user_says_otherwise(database, name):
    def write(value, **options):
        wu.DatabaseTable(database, name, **options).write([pl.DataFrame({"x": [value]})])
        return rows_of(database, name)["x"].to_list()

    assert write(1) == [1]
    with pytest.raises(wu.InputError, match="exists already"):
        write(2)
    assert write(3, if_exists="append") == [1, 3]
    assert write(4, if_exists="replace") == [4]


def test_a_table_of_other_columns_is_never_replaced(database, name):
    wu.DatabaseTable(database, name).write([pl.DataFrame({"income": [1]})])
    with pytest.raises(wu.InputError, match="has no 'action'"):
        wu.DatabaseTable(database, name, "replace").write([pl.DataFrame({"action": ["a"]})])
    assert rows_of(database, name).rows() == [(1,)]


@pytest.mark.parametrize("if_exists", ["append", "replace"])
def test_a_row_that_the_database_refuses_leaves_the_old_rows(database, name, if_exists):
    import sqlalchemy

    from weighup.data.query import database_url

    name += if_exists
    engine = sqlalchemy.create_engine(database_url(sqlalchemy, database, must_exist=False))
    with engine.begin() as link:
        link.exec_driver_sql(f"CREATE TABLE {name} (x bigint CHECK (x < 10))")
        link.exec_driver_sql(f"INSERT INTO {name} VALUES (1)")
    engine.dispose()
    parts = [pl.DataFrame({"x": [2, 3]}), pl.DataFrame({"x": [4, 99]})]
    with pytest.raises(wu.InputError, match="Nothing was written"):
        wu.DatabaseTable(database, name, if_exists).write(parts)
    assert rows_of(database, name).rows() == [(1,)]


def test_a_failure_leaves_no_new_table(database, name):
    too_large = pl.DataFrame({"x": pl.Series([2**64 - 1], dtype=pl.UInt64)})
    with pytest.raises(wu.InputError, match="Nothing was written"):
        wu.DatabaseTable(database, name).write([too_large])
    with pytest.raises(wu.InputError, match=r"no such table|does not exist"):
        rows_of(database, name)


def test_results_go_into_the_database_that_the_cases_came_from(advisor, new_loans, tmp_path):
    database, model = str(tmp_path / "bank.db"), str(tmp_path / "model.weighup")
    wu.save(advisor, model)
    wu.DatabaseTable(database, "loans").write([new_loans])
    command = ["decide", model, database, "--query", "SELECT * FROM loans", "--out", database]
    assert run(command) == 2  # a database is no file to replace
    assert run([*command, "--table", "loans", "--if-exists", "replace"]) == 2
    assert run([*command, "--table", "decisions"]) == 0
    with sqlite3.connect(database) as link:
        joined = link.execute("SELECT count(*) FROM loans JOIN decisions USING (loan_id)")
        assert joined.fetchone() == (len(new_loans),)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--out", "results.csv", "--table", "decisions"], "Leave --table out"),
        (["--out", "results.db"], "with --table"),
        (["--out", "sqlite:///results.db"], "with --table"),
    ],
)
def test_a_file_and_a_database_are_not_confused(
    advisor, new_loans, arguments, words, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    wu.save(advisor, "model.weighup")
    new_loans.write_csv("new.csv")
    assert run(["decide", "model.weighup", "new.csv", *arguments]) == 2
    assert words in capsys.readouterr().err
    assert not list(tmp_path.glob("results*"))
