import io
import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import weighup as wu
from weighup.cli.main import run

COSTS = (
    '[actions]\napprove = { good = 0, bad = "0.8 * amount" }\ndecline = { good = "0.2 * amount", '
    "bad = 0 }\n"
)
FIT = "fit loans.csv --target risk --costs costs.toml --out model.weighup"


@pytest.fixture
def weighup(tmp_path, monkeypatch, capsys, loans, new_loans, advisor):
    """Runs a command in a folder with tables, costs and a model. Returns status, output, errors."""
    monkeypatch.chdir(tmp_path)
    loans.write_csv("loans.csv")
    new_loans.write_csv("new.csv")
    Path("costs.toml").write_text(COSTS)
    wu.save(advisor, "model.weighup")
    return lambda command: (run(command.split()), *capsys.readouterr())


def test_fit_then_decide_gives_what_python_does(weighup, advisor):
    Path("model.weighup").unlink()
    status, out, _ = weighup(FIT)
    assert status == 0
    assert "from 800 rows and 4 columns of loans.csv" in out
    assert "for the best constant action (decline)" in out
    _, out, err = weighup("decide model.weighup new.csv")
    expected = advisor.decide("new.csv")
    assert_frame_equal(pl.read_csv(out.encode(), schema=expected.schema), expected)
    assert err.startswith("Decided 300 cases")


@pytest.mark.parametrize(
    ("name", "read"), [("out.parquet", pl.read_parquet), ("out.jsonl", pl.read_ndjson)]
)
def test_standard_input_and_other_formats(weighup, monkeypatch, new_loans, name, read):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("new.csv").read_bytes())))
    assert weighup(f"predict model.weighup - --out {name}") == (0, "", "")
    assert read(name).columns == ["loan_id", "p_bad", "p_good", "notes"]
    assert read(name)["loan_id"].equals(new_loans["loan_id"])


def test_json_for_scripts(weighup, advisor, new_loans):
    fitted, evaluated = (
        json.loads(weighup(f"{command} --json")[1])
        for command in (FIT, "evaluate model.weighup new.csv")
    )
    assert fitted["assessment"]["savings"]["low"] == pytest.approx(
        advisor.summary.assessment.savings.low
    )
    assert evaluated["cost_per_case"] == pytest.approx(advisor.evaluate(new_loans).cost_per_case)
    assert evaluated["beats_constant"] == (evaluated["saving_per_case"]["low"] > 0)
    assert "the 50% rule" in weighup("evaluate model.weighup new.csv")[1]


def cut(path):
    Path(path).write_bytes(Path(path).read_bytes()[:-200])


def cut_parquet():
    pl.read_csv("loans.csv").write_parquet("loans.parquet")
    cut("loans.parquet")


def edit(path, old, new):
    return lambda: Path(path).write_text(Path(path).read_text().replace(old, new))


DECIDE = "decide model.weighup new.csv --out out.csv"
MISTAKES = {
    "missing target": (
        edit("loans.csv", "risk", "risks"),
        FIT,
        "no column 'risk', which is the target. Add or rename it. Did you mean 'risks'?",
    ),
    "missing column": (edit("new.csv", "income", "pay"), DECIDE, "new.csv has no column 'income'"),
    "missing cost column": (
        edit("costs.toml", "amount", "size"),
        FIT,
        "no column 'size', which the costs read",
    ),
    "unnamed outcome": (edit("costs.toml", "bad", "default"), FIT, "no cost for the outcome 'bad'"),
    "bad formula": (edit("costs.toml", "0.8 * amount", "sqrt(amount)"), FIT, "calls 'sqrt'"),
    "one class": (edit("loans.csv", "bad", "good"), FIT, "only one outcome, 'good'"),
    "empty file": (lambda: Path("loans.csv").write_text(""), FIT, "loans.csv is empty"),
    "no rows": (lambda: Path("loans.csv").write_text("amount,risk\n"), FIT, "no rows"),
    "cut-off Parquet": (cut_parquet, FIT.replace(".csv", ".parquet"), "cut off"),
    "cut-off model": (lambda: cut("model.weighup"), DECIDE, "cut off"),
    "no such file": (lambda: None, DECIDE.replace("new.csv", "old.csv"), "Cannot read old.csv"),
    "no such folder": (lambda: None, FIT + " --report pages/report.html", "no folder pages"),
    "output over input": (lambda: None, DECIDE.replace("out.csv", "new.csv"), "overwrite an input"),
    "unknown format": (lambda: None, DECIDE.replace("out.csv", "out.doc"), "End the name in .csv"),
    "new costs, no cases": (
        lambda: None,
        "report model.weighup --costs costs.toml --out page.html",
        "New costs need",
    ),
}


@pytest.mark.parametrize(("prepare", "command", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_gets_one_message_and_changes_no_file(weighup, prepare, command, message):
    Path("out.csv").write_text("old results")
    prepare()
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = weighup(command)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_demo_leaves_files_to_edit_and_keeps_the_edits(weighup):
    status, out, _ = weighup("demo --out here")
    assert (status, "illustrative" in out) == (0, True)
    assert set(pl.read_csv("here/decisions.csv")["action"]) == {
        "discharge",
        "further_test",
        "treat",
    }
    assert "Saved per case" in Path("here/report.html").read_text()
    assert [weighup(line.removeprefix("  weighup"))[0] for line in out.splitlines()[-2:]] == [0, 0]
    edit("here/costs.toml", "further_test", "biopsy")()
    weighup("demo --out here")
    assert "biopsy" in set(pl.read_csv("here/decisions.csv")["action"])


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        (DECIDE, {"sklearn", "lightgbm", "pandas", "matplotlib"}),
        ("--help", {"numpy", "polars", "numba", "rich"}),
    ],
)
def test_a_command_imports_only_what_it_needs(weighup, command, unwanted):
    program = (
        f"import sys; from weighup.cli.main import run; assert not run({command.split()}); "
        "print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert not unwanted & set(loaded.stdout.splitlines()[-1].split())


def test_explore_lookalike_and_recommend(weighup, loans):
    status, out, err = weighup("explore loans.csv --report map.html")
    assert (status, len(pl.read_csv(out.encode()))) == (0, 800)
    assert "no real segments" in err
    assert "no real segments" in Path("map.html").read_text("utf-8")
    loans.filter(risk="bad").drop("risk").head(40).write_csv("seeds.csv")
    status, out, err = weighup("lookalike seeds.csv loans.csv --top 7")
    assert pl.read_csv(out.encode()).columns == ["loan_id", "rank", "score", "reasons"]
    assert "Left out, as they are seeds: 40 rows" in err
    Path("stars.csv").write_text("who;film;stars\nann;007;5\nann;b;1,5\nbo;007;4\ncy;b;\n")
    status, out, err = weighup("recommend stars.csv --user who --item film --rating stars")
    assert [line[:7] for line in out.splitlines()] == ["who,ran", "bo,1,b,"]
    assert "as 'stars' is blank: 1 row" in err
