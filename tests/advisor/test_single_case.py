"""Updates, and one case at a time."""

import json
import multiprocessing
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import weighup as wu
from weighup.cli.main import run

WEIGHUP = [sys.executable, "-m", "weighup"]


def assert_one_equals_the_batch(advisor, table):
    for case, expected in zip(
        table.iter_rows(named=True),
        advisor.decide(table, reasons=3).iter_rows(named=True),
        strict=True,
    ):
        expected.pop("row", None)
        assert list(answer := advisor.decide_one(case, reasons=3)) == list(expected)
        for name, value in expected.items():
            assert answer[name] == (
                pytest.approx(value, 1e-6, 1e-9) if type(value) is float else value
            )


@pytest.mark.parametrize(
    "kind", ["class", "classes", "ordered", "number", "count", "neighbors", "updated"]
)
def test_one_case_equals_the_batch(kind, simulate_loans, loan_costs):
    random = np.random.default_rng(0)
    table = (
        simulate_loans(700)
        .drop("chance")
        .with_columns(
            pl.when(pl.int_range(700) % 9 > 0).then("age"),
            day=pl.Series(
                [date(2020, 1, 1) + timedelta(int(d)) for d in random.integers(900, size=700)]
            ),
            shop=pl.Series(random.integers(100, size=700)).cast(str) + "x",
            grade=(pl.col("income") // 1500).clip(0, 3),
        )
    )
    plain = {"act": "2 - max(grade, 0.5)", "wait": 0}
    graded = {"act": dict.fromkeys("0123", 1) | {"0": "amount / 100"}, "wait": 2}
    options = {
        "classes": ("grade", graded),
        "ordered": ("grade", graded, {"outcome": "ordered"}),
        "count": ("grade", plain, {"exposure": "amount"}),
        "number": ("age", {"quantity": {"under": "amount", "over": 500}}),
        "neighbors": ("risk", loan_costs, {"model": "neighbors"}),
    }.get(kind, ("risk", loan_costs))
    advisor = wu.fit(
        table,
        *options[:2],
        drop="income" if options[0] == "grade" else "grade",
        **dict(*options[2:]),
    )
    new = table.head(30).with_columns(
        region=pl.Series(["ASIA pacific ", "Mars", None] * 10).zip_with(
            pl.Series(np.arange(30) < 3), table["region"].head(30)
        )
    )
    new[4, "income"], new[5, "income"] = 1e7, None
    if kind != "count":
        new[6, "amount"] = None
    if kind == "updated":
        advisor = advisor.update(table.with_columns(pl.col("region").replace("NA", "Mars")))
    assert_one_equals_the_batch(advisor, new)


def test_spelt_values_wrong_cases_and_prices(advisor, new_loans, loans, loan_costs):
    case = new_loans.row(0, named=True) | {"income": 2500.0}
    spelt = {name.upper(): value for name, value in (case | {"income": "$2,500"}).items()}
    assert advisor.decide_one(spelt)["p_bad"] == pytest.approx(advisor.decide_one(case)["p_bad"])
    with pytest.raises(wu.InputError, match="no 'age', which the model needs"):
        advisor.decide_one({"income": 1, "amount": 2})
    limited = wu.fit(
        loans, "risk", wu.Costs(loan_costs | {"review": 30}, capacity={"review": "20%"})
    )
    actions = [limited.decide_one(case)["action"] for case in new_loans.iter_rows(named=True)]
    assert actions.count("review") == pytest.approx(60, abs=20)


def test_threads_and_forks_get_the_same_answers(advisor, new_loans):
    cases = [
        *new_loans.iter_rows(named=True),
        new_loans.row(0, named=True) | {"region": "Mars", "income": 1e9},
    ]

    def answers(_=None):
        return [advisor.decide_one(case, reasons=2 * (k % 50 == 0)) for k, case in enumerate(cases)]

    expected, queue = answers(), (context := multiprocessing.get_context("fork")).Queue()
    assert list(ThreadPoolExecutor(6).map(answers, range(6))) == [expected] * 6

    def child():
        with pytest.raises(wu.InputError, match="forked"):
            advisor.decide(cases)
        queue.put(answers())

    context.Process(target=child, daemon=True).start()
    assert queue.get(timeout=60) == expected


def test_a_stream_answers_each_line_at_once_and_notes_a_shift(advisor, new_loans, tmp_path):
    wu.save(advisor, tmp_path / "m")
    with subprocess.Popen(
        [*WEIGHUP, "decide", tmp_path / "m", "-"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def ask(line):
            print(line, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        case = new_loans.row(0, named=True)
        assert ask(json.dumps(case)) == advisor.decide_one(case, reasons=3)
        assert [ask(line)["row"] for line in ("{oops", "[1]", '{"age": 3}')] == [2, 3, 4]
        monthly = [
            ask(json.dumps(row | {"income": row["income"] * 2.2}))
            for row in new_loans.head(41).iter_rows(named=True)
        ]
        process.stdin.close()
    assert "recent cases are unlike the training data in column 'income'" in monthly[-1]["notes"]
    assert process.returncode == 0


@pytest.mark.parametrize("out", ["out.csv", "out.parquet", "interrupted.csv"])
def test_a_failed_write_or_an_interrupt_leaves_the_old_file(advisor, simulate_loans, tmp_path, out):
    wu.save(advisor, tmp_path / "m")
    simulate_loans(3000).write_csv(tmp_path / "new.csv")
    (tmp_path / out).write_text("old")
    waits = out.startswith("interrupted")

    def limit():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1 if waits else 20_000, -1))

    advisor.decide(tmp_path / "new.csv")  # so that nothing is left to compile
    command = [*WEIGHUP, "decide", "m", "-" if waits else "new.csv", "--out", out]
    process = subprocess.Popen(
        command, cwd=tmp_path, stdin=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=limit
    )
    if waits:
        process.stdin.write(b"a,b\n" * 100_000)  # more than a pipe holds, so it is being read
        process.send_signal(signal.SIGINT)
    message = process.communicate()[1].decode()
    assert process.returncode == (130 if waits else 1)
    assert message.startswith("Stopped" if waits else f"Error: Cannot write {out}: File too large")
    assert ((tmp_path / out).read_text(), len(list(tmp_path.iterdir()))) == ("old", 3)


def test_an_update_learns_a_new_region_and_a_drift(
    advisor, simulate_loans, tmp_path, monkeypatch, capsys
):
    def later(seed):
        table = simulate_loans(3000, seed).with_columns(pl.col("region").replace("Europe", "Mars"))
        odds = (table["chance"] / (1 - table["chance"])).to_numpy() * np.where(
            table["region"] == "Mars", 6, 0.6
        )
        return table.with_columns(
            chance=odds / (1 + odds),
            risk=np.where(
                np.random.default_rng(seed + 9).random(3000) < odds / (1 + odds), "bad", "good"
            ),
        )

    monkeypatch.chdir(tmp_path)
    wu.save(advisor, "m")
    later(2).drop("chance").write_csv("more.csv")
    assert run(["update", "m", "more.csv", "--out", "m"]) == 0
    told, updated, test = capsys.readouterr().out, wu.load("m"), later(3)
    assert all(
        words in told
        for words in ("New in 'region': 'Mars'", "refit is due", "before they were learned from")
    )
    before, after = (
        (each.predict(test)["p_bad"] - test["chance"]).abs().mean() for each in (advisor, updated)
    )
    assert after < 0.045 < 0.1 < before
    assert updated.summary.assessment.rows == 3000
    halves = advisor.update(later(2)[:1500]).update(later(2)[1500:])
    assert (halves.predict(test)["p_bad"] - updated.predict(test)["p_bad"]).abs().mean() < 0.005
    forgotten = updated.update(simulate_loans(3000, 4), forget=1.0).predict(
        fresh := simulate_loans(500, 5)
    )
    assert (forgotten["p_bad"] - fresh["chance"]).abs().mean() < 0.04
    saved = (tmp_path / "m").read_bytes()
    later(2).with_columns(pl.col("income") * 12).write_csv("more.csv")
    assert run(["update", "m", "more.csv", "--out", "m"]) == 2
    assert (tmp_path / "m").read_bytes() == saved


@pytest.mark.parametrize("outcome", ["number", "count", "ordered", "class"])
def test_updates_follow_every_kind_of_outcome_and_leave_a_sound_model_alone(
    simulate_rents, outcome
):
    def flats(seed, rise):
        rent = pl.col("rent") * rise
        return simulate_rents(1500, seed).with_columns(
            rent if outcome == "number" else (rent // 300).clip(1, 3)
        )

    def level(advisor):
        mean = advisor.predict_dist(flats(9, 1)).mean()
        return (mean @ [1, 2, 3] if mean.ndim > 1 else mean).mean()

    advisor = wu.fit(flats(0, 1), "rent", outcome=outcome)
    assert level(advisor.update(flats(1, 1.2))) == pytest.approx(
        flats(9, 1.2)["rent"].mean(), rel=0.025
    )
    assert level(same := advisor.update(flats(1, 1)[:300])) == pytest.approx(
        level(advisor), rel=0.025
    )
    assert "Nothing suggests" in repr(same)


@pytest.mark.parametrize(
    ("model", "slack"),
    [
        (wu.LinearRegression(), 1e-9),
        (wu.LinearRegression("ridge", strength=50.0), 1e-9),
        (wu.LogisticRegression(), 0.02),
        (wu.PoissonRegression(), 0.02),
        (wu.OrdinalRegression(), 0.02),
    ],
)
@pytest.mark.parametrize("first", ["fit", "partial_fit"])
def test_partial_fit_gives_the_whole_fit(model, slack, first):
    random = np.random.default_rng(0)
    X = np.c_[random.normal(size=(3001, 2)) * [1, 50] + 100, np.arange(3001) > 1500]
    y = np.digitize((X[:, 0] - 100 + X[:, 2]) / 2 + random.logistic(size=3001), [-1, 1])
    streamed = getattr(type(model)(**model.get_params()), first)(X[:1000], y[:1000])
    for start in (1000, 2000, 3000):
        streamed.partial_fit(X[start : start + 1000], y[start : start + 1000])
    np.testing.assert_allclose(streamed.coef_, model.fit(X, y).coef_, atol=slack)
    np.testing.assert_allclose(
        streamed.summary()["std_error"], model.summary()["std_error"], rtol=3 * slack
    )


def test_forgetting_is_a_weight_on_the_old_rows():
    X, y = np.random.default_rng(0).normal(size=(2, 21, 2))
    streamed = (
        wu.LinearRegression()
        .partial_fit(X[:10], y[:10, 0])
        .partial_fit(X[10:], y[10:, 0], forget=0.75)
    )
    np.testing.assert_allclose(
        streamed.coef_,
        wu.LinearRegression().fit(X, y[:, 0], np.where(np.arange(21) < 10, 0.25, 1)).coef_,
    )
