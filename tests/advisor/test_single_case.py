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
        renamed = table.with_columns(pl.col("region").replace("NA", "Mars"))
        advisor = advisor.update(renamed, allow_seen=True)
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


def test_a_stream_answers_each_line_at_once_and_refuses_a_shift(advisor, new_loans, tmp_path):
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
    assert "unlike the training data. In column 'income'" in monthly[-1]["error"]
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
