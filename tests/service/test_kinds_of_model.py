"""Histories, effects and time to an event: each is served, monitored and validated, or refused."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import weighup as wu

MAIL = {"wait": "-spend", "mail": "0.5 - spend"}
FRAUD = {"pay": {"fraud": "amount", "ok": 0}, "block": {"fraud": 0, "ok": 8}}


@pytest.fixture(scope="module")
def payments():
    """A simulated log. A card that has had a fraud has more, and large ones for that card."""
    random, rows = np.random.default_rng(0), 5000
    card = random.integers(150, size=rows)
    is_fraud = random.random(rows) < np.where(card % 10 == 0, 0.6, 0.05)
    usual = np.exp(random.normal(3, 1, 150))[card]
    minutes = np.sort(random.choice(60 * 24 * 60, rows, replace=False))
    return pl.DataFrame(
        {
            "card": [f"C{each:04}" for each in card],
            "at": [(datetime(2024, 1, 1) + timedelta(minutes=int(m))).isoformat() for m in minutes],
            "amount": (usual * random.lognormal(1.2 * is_fraud, 0.3)).round(2),
            "status": np.where(is_fraud, "fraud", "ok"),
        }
    )


@pytest.fixture(scope="module")
def watcher(payments):
    options = {"time": "at", "history": "card", "known_after": "1d", "model": "additive"}
    return wu.fit(payments.head(4000), "status", FRAUD, **options)


def test_a_history_is_the_same_across_workers_faults_and_restarts(
    start, watcher, payments, tmp_path
):
    past, new = payments.head(4000), payments.slice(4000, 240)
    past.write_csv(tmp_path / "past.csv")
    workers = [start(watcher, past=str(tmp_path / "past.csv")) for _ in range(2)]
    cases, chances = new.drop("status").to_dicts(), []
    for first in range(0, len(cases), 6):
        if first == 60:  # a list that is refused leaves no trace
            assert workers[0].post("/decide", json=[*cases[60:66], {}]).status_code == 422
        if first == 120:  # nor does one that cannot be logged
            (log := tmp_path / "log.jsonl").rename(tmp_path / "old.jsonl")
            log.mkdir()
            assert workers[0].post("/decide", json=cases[120:126]).status_code == 503
            log.rmdir()
            workers[0] = start(past=str(tmp_path / "past.csv"))
        answers = workers[first // 6 % 2].post("/decide", json=cases[first : first + 6]).json()
        outcomes = [
            {"decision_id": answer["decision_id"], "status": status}
            for answer, status in zip(answers, new["status"][first:], strict=False)
        ]
        assert workers[1].post("/outcomes", json=outcomes).status_code == 200
        chances += [answer["p_fraud"] for answer in answers]
    assert chances == pytest.approx(watcher.decide(new, past=past)["p_fraud"].to_list(), rel=1e-4)


def test_a_history_is_monitored_and_validated_with_its_past(watcher, payments, tmp_path):
    past, new = payments.head(4000), payments.tail(1000)
    found = wu.monitor(watcher, new, past=past)
    assert found.saving_per_case == watcher.evaluate(new, past=past).saving_per_case
    plain = wu.fit(past, "status", FRAUD, time="at", model="linear")
    wu.report(watcher, tmp_path / "page.html", new, for_="validator", past=past, challenger=plain)
    assert "--model linear" in (tmp_path / "page.html").read_text()
    with pytest.raises(wu.InputError, match="history="):
        wu.export(watcher, tmp_path / "model.sql")
    wu.save(watcher, tmp_path / "model")
    with pytest.raises(wu.InputError, match="past="):
        wu.serve(tmp_path / "model", port=0)


def customers(rows, seed):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {"age": random.uniform(20, 70, rows).round(1), "luck": random.normal(0, 2, rows)}
    )


def spend_of(table):
    return 10 + table["luck"] + (table["sent"] == "mail") * (table["age"] - 45) / 5


@pytest.fixture(scope="module")
def mailing():
    past = customers(1500, 0).with_columns(sent=pl.Series(["mail", "wait"] * 750))
    return past.with_columns(spend=spend_of(past)).drop("luck")


def test_a_log_with_random_actions_tests_and_refits_a_policy(start, mailing, tmp_path):
    advisor = wu.fit(mailing, "spend", MAIL, action="sent", model="linear")
    client, new = start(advisor, explore=0.5), customers(800, 1)
    answers = pl.DataFrame(client.post("/decide", json=new.drop("luck").to_dicts()).json())
    spend = spend_of(new.with_columns(sent=answers["action"]))
    client.post("/outcomes", json=answers.select("decision_id", spend=spend).to_dicts())

    log = tmp_path / "log.jsonl"
    refitted = wu.fit(log, "spend", MAIL, action="sent", propensity="propensity", model="linear")
    assert refitted.model.column_names == ["age"]
    assert refitted.decide({"age": [25, 65]})["action"].to_list() == ["wait", "mail"]
    found = wu.monitor(advisor, log)
    assert found.saving_per_case == advisor.evaluate(log).saving_per_case
    assert found.saving_per_case.low > 0
    with pytest.raises(wu.InputError, match="action='sent'"):
        wu.export(advisor, tmp_path / "model.onnx")
    with pytest.raises(wu.InputError, match="action='sent'"):
        wu.report(advisor, tmp_path / "page.html", for_="validator")


def test_workers_keep_one_budget(start, mailing):
    budget = {"total": "0.1 per case", "uses": {"mail": 1}}
    costs = {"actions": MAIL, "budget": budget}
    advisor = wu.fit(mailing, "spend", costs, action="sent", model="linear")
    workers, cases = [start(advisor), start()], [{"age": 69}] * 60  # who all would like a mail
    served = [workers[n % 2].post("/decide", json=case).json() for n, case in enumerate(cases)]
    assert [a["action"] for a in served] == [advisor.decide_one(c)["action"] for c in cases]
    assert 0 < [answer["action"] for answer in served].count("mail") < 20


def loans_over_time(rows, seed):
    """Simulated loans of 24 months, of which the newer have been watched for less long."""
    random = np.random.default_rng(seed)
    month, score = random.integers(24, size=rows), random.normal(size=rows).round(2)
    failure = random.exponential(30 * np.exp(score))
    return pl.DataFrame(
        {
            "issued": [datetime(2022 + 2 * seed + m // 12, 1 + m % 12, 15) for m in month],
            "score": score,
            "months": np.minimum(failure, 24 - month).round(2) + 0.01,
            "status": np.where(failure < 24 - month, "default", "current"),
        }
    )


def test_time_to_an_event_is_judged_only_where_it_was_watched_long_enough(start, tmp_path):
    costs = {"lend": {"current": 0, "default": 3}, "refuse": {"current": 1, "default": 0}}
    options = {"duration": "months", "ongoing": "current", "within": 12, "model": "linear"}
    advisor, new = (
        wu.fit(loans_over_time(3000, 0), "status", costs, **options),
        loans_over_time(4000, 1),
    )
    found = wu.monitor(advisor, new, every="month")
    assert [period.outcomes is not None for period in found.periods] == [True] * 13 + [False] * 11
    assert found.overall.outcomes.gap.value == pytest.approx(0, abs=0.06)
    wu.report(advisor, tmp_path / "page.html", new, for_="validator")
    assert "too recent to judge" in (tmp_path / "page.html").read_text()
    with pytest.raises(wu.InputError, match="duration='months'"):
        wu.export(advisor, tmp_path / "model.sql")

    client = start(advisor)
    outcome = {"decision_id": client.post("/decide", json={"score": 1}).json()["decision_id"]}
    outcome["status"] = "default"
    assert client.post("/outcomes", json=outcome).json()["column"] == "months"
    assert client.post("/outcomes", json=outcome | {"months": -1}).status_code == 422
    assert client.post("/outcomes", json=outcome | {"months": 3}).status_code == 200
    assert wu.read_table(tmp_path / "log.jsonl")["months"].to_list() == [3]


def test_a_model_that_is_fitted_to_a_log_needs_only_the_cases_columns(
    start, advisor, cases, new_loans, tmp_path
):
    client = start(advisor, explore=0.3)
    answers = pl.DataFrame(client.post("/decide", json=cases).json(), infer_schema_length=None)
    client.post("/outcomes", json=answers.select("decision_id", new_loans["risk"]).to_dicts())
    log = wu.read_table(tmp_path / "log.jsonl")
    days = pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(pl.len()) // 2)
    log = log.with_columns(decided_at=days)
    refitted = wu.fit(log, "risk", advisor.costs, drop="action", model="linear")

    assert set(refitted.model.column_names) <= set(cases[0])
    assert refitted.model.roles.time == "decided_at"
    answers = start(refitted).post("/decide", json=cases).json()
    assert [each["action"] for each in answers] == refitted.decide(cases)["action"].to_list()


def test_a_joined_table_is_served_as_decide_reads_it(start, tmp_path):
    random = np.random.default_rng(3)
    score, owner = random.normal(size=200), random.integers(200, size=600)
    owners = tmp_path / "owners.csv"
    pl.DataFrame({"owner": range(200), "score": score}).write_csv(owners)
    is_bad = 2 * score[owner] + random.logistic(size=600) > 0
    table = pl.DataFrame({"owner": owner, "risk": np.where(is_bad, "bad", "good")})
    costs = {"approve": {"good": 0, "bad": 2}, "decline": {"good": 1, "bad": 0}}
    advisor = wu.fit(table, "risk", costs, join=f"{owners} on owner", model="linear")

    new = pl.DataFrame({"owner": range(0, 200, 5)})
    answers = start(advisor, join=[str(owners)]).post("/decide", json=new.to_dicts()).json()
    expected = advisor.decide(new, join=str(owners))
    assert [each["p_bad"] for each in answers] == pytest.approx(expected["p_bad"].to_list())
    assert np.corrcoef(expected["p_bad"], score[::5])[0, 1] > 0.9
