import runpy
import sqlite3
from datetime import datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import weighup as wu
from weighup.cli.main import run

runners = SimpleNamespace(
    **runpy.run_path(Path(__file__).parents[2] / "benchmarks/export_runners.py")
)

INCOME = "in\"come'; DROP TABLE x; -- 100% ?"
REGION = "select"
LEVELS = ["O'Neil \\ %s", "Köln", 'a"b', "NA", "007"]
RULES = {
    "otherwise": "re'view",
    "actions": {
        "approve": {"good": 0, "bad": "amount * (0.4 if `select` == 'Köln' else 0.9)"},
        "decline": {"good": "0.2 * max(amount, 900) + log(age)", "bad": 0},
        "re'view": "0.1 * amount ** 1.02",
    },
    "forbid": {"approve": "amount / (age - 20) > 500 or not `select` != '007' and age < 25"},
}


@pytest.fixture(params=runners.TARGETS)
def check(request):
    """Asserts that the export gives `decide`'s actions, and returns those."""
    server = request.getfixturevalue("postgresql") if request.param == "postgresql" else None

    def check(advisor, cases, costs=None):
        found = runners.run_export(advisor, cases, request.param, server, costs)
        if costs or advisor.costs:
            expected = advisor.decide(cases, costs, reasons=0, allow_shift=True)
        else:
            expected = advisor.predict(cases, allow_shift=True)
        wrong, largest = runners.differences(found, expected)
        assert wrong == 0
        assert largest < 1e-5
        if request.param != "onnx":
            assert found[:, 0].to_list() == expected[:, 0].to_list()
        return expected

    return check


def simulate(rows, seed=0):
    """Simulated cases with an outcome of each kind."""
    random = np.random.default_rng(seed)
    income, age = random.lognormal(8, 0.4, rows).round(2), random.integers(20, 70, rows)
    region, hours = random.integers(5, size=rows), random.integers(24 * 1000, size=rows)
    score = -2.5 * np.log(income / 3000) + (region - 2) * (age < 45) * 0.6 + (hours % 24 > 17)
    noisy = score + random.logistic(size=rows)
    return pl.DataFrame(
        {
            "loan_id": [f"{number:06d}" for number in random.permutation(rows)],
            INCOME: income,
            "age": age,
            REGION: np.array(LEVELS)[region],
            "secured": random.random(rows) < 0.5,
            "tenure": pl.Series(random.gamma(2, 3, rows)).set(pl.Series(noisy > 2.5), None),
            "amount": random.lognormal(7, 0.5, rows).round(),
            "born": [datetime(1980, 1, 1) + timedelta(hours=int(hour)) for hour in hours],
            "years": random.uniform(0.5, 2, rows),
            "risk": np.where(noisy > 1, "bad", "good"),
            "grade": np.array(["a", "b", "c"])[np.digitize(noisy, [-1, 1.5])],
            "claims": random.poisson(np.exp(score / 3)),
            "loss": np.where(noisy > 0, np.exp(5 + noisy / 3), 0),
            "price": 100 + 10 * score + random.exponential(8, rows),
        }
    )


OUTCOMES = ["risk", "grade", "claims", "loss", "price"]


def fitted(target, costs=None, **options):
    others = [name for name in OUTCOMES if name != target]
    return wu.fit(simulate(700).drop(others), target, costs, keep="tenure", **options)


@pytest.fixture(scope="module")
def cases():
    inputs = [INCOME, "age", REGION, "secured", "tenure", "born"]
    table = runners.spoiled(simulate(160, seed=1).drop(OUTCOMES), inputs, 0.15)
    table[0, INCOME], table[1, "amount"], table[2, REGION], table[3, "age"] = -999, None, "null", 20
    table[4, INCOME], table[5, REGION], table[6, REGION] = float("inf"), "7", " KÖLN"
    return table


@pytest.fixture(scope="module")
def lender():
    return fitted("risk", RULES)


def test_rules_gaps_unseen_levels_and_awkward_names(lender, cases, check):
    decided = check(lender, cases)
    assert decided["action"].n_unique() == 3
    assert decided["notes"].str.contains("missing.*missing").sum() > 10  # several gaps in one case


def test_a_level_is_known_however_it_is_spaced(lender, check):
    spaces = [" ", "  ", "     ", "\t", "\N{NO-BREAK SPACE}", ""]
    regions = pl.Series([LEVELS[0].replace(" ", space) for space in spaces] * 10)
    decided = check(lender, simulate(60, seed=3).drop(OUTCOMES).with_columns(regions.alias(REGION)))
    assert decided["notes"].str.contains("not seen").sum() == 10  # those with no space at all


def test_an_updated_model_and_other_costs(lender, cases, check, loan_costs):
    later = (
        simulate(300, seed=2).drop(OUTCOMES[1:]).with_columns(pl.col(REGION).replace("NA", "new"))
    )
    decided = check(lender.update(later), cases, loan_costs)
    assert 0 < decided["action"].null_count() < 80


@pytest.fixture(
    scope="module",
    params=["classes", "ordered", "count", "hurdle", "quantity", "no costs"],
)
def of_a_kind(request):
    by_grade = {"take": {"a": 0, "b": 1, "c": 5}, "leave": 1.5}
    return {
        "classes": lambda: fitted("grade", by_grade, model="additive"),
        "ordered": lambda: fitted("grade", by_grade, order="a,b,c", model="additive"),
        "count": lambda: fitted(
            "claims",
            {"take": "claims * 100", "leave": 120},
            outcome="count",
            exposure="years",
            model="linear",
        ),
        "hurdle": lambda: fitted(
            "loss", {"insure": "60 + min(loss, 20)", "bear": "loss"}, model="additive"
        ),
        "quantity": lambda: fitted("price", {"quantity": {"under": "amount / 500", "over": 1}}),
        "no costs": lambda: fitted("price", model="linear"),
    }[request.param]()


def test_each_kind_of_outcome(of_a_kind, cases, check):
    check(of_a_kind, cases.head(70))


def test_the_month_of_a_moment_is_the_calendars():
    from weighup.expressions.form import constant
    from weighup.features.columns.date import _expressed_month

    for day in np.arange(np.datetime64("1899-12-25"), np.datetime64("2101-03-05"), 59):
        seconds = constant(day.astype("datetime64[s]").astype(float) + 86_399)
        assert _expressed_month(seconds).data == day.item().month - 1


def test_what_cannot_be_exported_is_refused_by_name(advisor, loans, loan_costs, tmp_path):
    words = np.random.default_rng(0).choice(["late", "paid", "call", "new", "job"], (len(loans), 8))
    noted = loans.with_columns(note=pl.Series([" ".join(each) for each in words]))
    limited = {"actions": loan_costs, "capacity": {"decline": "5%"}}
    for model, costs, name in [
        (advisor, limited, "capacity of 'decline'"),
        (wu.fit(noted, "risk", kinds={"note": "text"}, model="linear"), None, "'note' holds free"),
        (wu.fit(loans, "risk", model="neighbors"), None, "Neighbors"),
    ]:
        with pytest.raises(wu.InputError, match=name):
            wu.export(model, tmp_path / "model.sql", costs)
    assert not list(tmp_path.iterdir())


def test_sqlite_reads_numbers_in_text_and_stops_at_what_it_cannot_read(advisor, tmp_path):
    wu.save(advisor, tmp_path / "model")
    assert run(["export", str(tmp_path / "model"), "--out", str(tmp_path / "model.sql")]) == 0
    query = (tmp_path / "model.sql").read_text()
    link = sqlite3.connect(":memory:")
    link.execute("CREATE TABLE cases (loan_id TEXT, income TEXT, age, region TEXT, amount TEXT)")
    rows = [("1", "2500.5", "41", "Europe", "900"), ("2", "", "41", "Europe", "900")]
    link.executemany("INSERT INTO cases VALUES (?, ?, ?, ?, ?)", rows)
    names = ["loan_id", "income", "age", "region", "amount"]
    expected = advisor.decide(pl.DataFrame(rows, names, orient="row"))
    for found, row in zip(link.execute(query), expected.to_dicts(), strict=True):
        assert found[:3] == (row["loan_id"], row["action"], pytest.approx(row["p_bad"]))

    link.execute("UPDATE cases SET income = '2,500'")
    with pytest.raises(sqlite3.OperationalError, match="income has a cell that is no plain number"):
        link.execute(query).fetchall()
    link.execute("ALTER TABLE cases DROP COLUMN region")
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        link.execute(query)


def test_the_cell_of_two_codes_is_exported(check, advisor_with_a_cell):
    cases = {"month": np.arange(400) % 13, "day": np.arange(400) % 33}
    check(advisor_with_a_cell, pl.DataFrame(cases))


@pytest.fixture(scope="module")
def advisor_with_a_cell():
    random = np.random.default_rng(0)
    month, day = random.integers(12, size=11_000), random.integers(31, size=11_000)
    chances = np.where(random.random((12, 31)) < 0.2, 0.8, 0.1)
    late = random.random(11_000) < chances[month, day]
    advisor = wu.fit({"month": month, "day": day, "late": late}, "late")
    assert advisor.model.plan.folds[0].features.derived[-1].operation == "cell"
    return advisor
