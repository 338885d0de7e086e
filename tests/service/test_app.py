import hashlib
import json
import time
from collections import Counter

import numpy as np
import polars as pl
import pytest

import weighup as wu
from weighup.cli.main import run
from weighup.service import bodies

SECRET = "s3cr3t-value"


def with_costs(advisor, costs):
    return wu.Advisor(advisor.model, advisor.policy.with_costs(costs), advisor.summary)


def actions_of(response):
    return Counter(answer["action"] for answer in response.json())


def wait_for(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("the server did not notice")


def test_answers_are_those_of_decide(start, advisor, cases, tmp_path):
    cases[0] |= {"income": None}
    cases[1] |= {"region": "Mars", "age": "41 "}
    answers = start(advisor, log=False).post("/decide?reasons=2", json=cases).json()
    expected = advisor.decide(cases, reasons=2).to_dicts()
    model_id = hashlib.sha256((tmp_path / "model.weighup").read_bytes()).hexdigest()[:12]
    for answer, row in zip(answers, expected, strict=True):
        assert answer == pytest.approx(row | {"model_id": model_id})


def test_one_case_gets_one_answer_and_a_quantity_is_a_number(start, rent_advisor):
    case = {"Area": 50, "place": "edge"}
    answer = start(rent_advisor).post("/decide", json=case).json()
    assert answer["action"] == pytest.approx(rent_advisor.decide([case])["action"][0])
    assert answer["reasons"] is None


@pytest.mark.parametrize(
    "value",
    [[SECRET], {SECRET: 1}, 10**30, float("inf"), SECRET * 10_000, "\ud800" + SECRET],
    ids=["list", "object", "huge", "infinite", "long", "surrogate"],
)
def test_a_bad_value_is_refused_by_its_column_and_not_quoted(start, advisor, cases, value):
    body = json.dumps([cases[0], cases[1] | {"income": value}])
    response = start(advisor).post("/decide", content=body)
    assert response.status_code == 422
    assert response.json() | {"error": ""} == {"error": "", "column": "income", "index": 1}
    assert SECRET not in response.text


def test_a_missing_column_is_named(start, advisor, cases):
    del cases[0]["age"]
    response = start(advisor).post("/decide", json=cases[0])
    assert response.status_code == 422
    assert response.json().keys() == {"error", "column"}
    assert response.json()["column"] == "age"


def test_bodies_are_limited(start, advisor, cases):
    client = start(advisor)
    for body, status in [
        (b" " * bodies.MOST_BYTES + b"{}", 413),
        (json.dumps([{}] * (bodies.MOST_RECORDS + 1)), 413),
        (b"[" * 100_000, 422),
        (b"\xff", 422),
        (b"[1]", 422),
    ]:
        assert client.post("/decide", content=body).status_code == status
    assert client.post("/decide?reasons=-1", json=cases[0]).status_code == 422


def test_metrics_count_actions_and_hold_no_contents(start, advisor, cases):
    client = start(advisor)
    counts = actions_of(client.post("/decide", json=[c | {"loan_id": SECRET} for c in cases]))
    metrics = client.get("/metrics").text
    model_id = client.get("/health").json()["model_id"]
    for action, count in counts.items():
        assert f'_total{{action="{action}",model_id="{model_id}"}} {count}.0' in metrics
    assert SECRET not in metrics


def test_a_token_is_needed_once_there_is_one(start, advisor, cases, monkeypatch):
    monkeypatch.setenv("WEIGHUP_TOKEN", SECRET)
    client = start(advisor)
    for headers, status in [({}, 401), ({"Authorization": "Bearer x"}, 401)]:
        assert client.post("/decide", json=cases[0], headers=headers).status_code == status
        assert client.get("/metrics", headers=headers).status_code == status
    assert client.get("/health").json() == {"status": "ok"}
    headers = {"Authorization": f"Bearer {SECRET}"}
    assert client.post("/decide", json=cases[0], headers=headers).status_code == 200


def test_without_a_token_a_foreign_page_is_not_answered(start, advisor, cases):
    client = start(advisor)
    for headers in ({"Origin": "https://shop.example"}, {"Host": "shop.example"}):
        assert client.post("/decide", json=cases[0], headers=headers).status_code == 403


def test_the_log_is_a_table_with_its_late_outcomes(start, advisor, cases, new_loans, tmp_path):
    client = start(advisor)
    answers = client.post("/decide", json=cases).json()
    ids = [answer["decision_id"] for answer in answers]
    client.post("/outcomes", json={"decision_id": ids[0], "risk": None})
    (tmp_path / "log.jsonl").rename(tmp_path / "log-1.jsonl")  # a rotation
    outcomes = [{"decision_id": i, "risk": r} for i, r in zip(ids, new_loans["risk"], strict=True)]
    assert client.post("/outcomes", json=outcomes).json() == {"recorded": len(cases)}

    logs = str(tmp_path / "log*.jsonl")
    table = wu.read_table(logs)
    own = {"decision_id", "decided_at", "action", "propensity"}
    assert set(table.columns) == own | set(new_loans.columns)
    assert table["action"].to_list() == [answer["action"] for answer in answers]
    assert advisor.evaluate(logs).saving_per_case == advisor.evaluate(new_loans).saving_per_case


def test_an_unusable_outcome_never_reaches_the_log(start, advisor, cases, tmp_path):
    client = start(advisor)
    decision = client.post("/decide", json=cases[0]).json()["decision_id"]
    for path, body, column in [
        ("/outcomes", {"decision_id": decision, "risk": SECRET}, "risk"),
        ("/outcomes", {"decision_id": "7", "risk": "bad"}, "decision_id"),
        ("/decide", cases[0] | {"risk": SECRET}, "risk"),
    ]:
        response = client.post(path, json=body)
        assert (response.status_code, response.json()["column"]) == (422, column)
        assert SECRET not in response.text
    assert len((tmp_path / "log.jsonl").read_text().splitlines()) == 1


def test_half_a_line_is_neither_read_nor_built_on(start, advisor, cases, tmp_path):
    client = start(advisor)
    client.post("/decide", json=cases[:2])
    with (tmp_path / "log.jsonl").open("a") as log:
        log.write('{"decision_id":"12')
    assert len(wu.read_table(tmp_path / "log.jsonl")) == 2
    client.post("/decide", json=cases[2])
    assert len(pl.read_ndjson(tmp_path / "log.jsonl")) == 3


def test_workers_and_restarts_share_one_count(start, limited_advisor, cases):
    first, second = start(limited_advisor), start()
    early = actions_of(first.post("/decide", json=cases[:20]))["review"]
    assert 0 < early < 25
    assert actions_of(second.post("/decide", json=cases))["review"] == 25 - early
    assert actions_of(start().post("/decide", json=cases))["review"] == 0


def test_a_stored_count_decides_as_one_in_memory_does(start, loans, loan_costs, cases):
    costs = {"actions": loan_costs | {"review": 20}, "capacity": {"review": "5 per day"}}
    days = pl.Series("day", [f"2024-02-{1 + n // 30:02}" for n in range(len(loans))])
    advisor = wu.fit(loans.with_columns(days), "risk", costs, model="linear")
    dated = [case | {"day": f"2024-03-{1 + n // 30:02}"} for n, case in enumerate(cases)]
    client = start(advisor)
    served = [
        a for n in range(0, 300, 7) for a in client.post("/decide", json=dated[n : n + 7]).json()
    ]
    assert [a["action"] for a in served] == [advisor.decide_one(case)["action"] for case in dated]


def test_a_refused_list_uses_no_places(start, limited_advisor, cases):
    client = start(limited_advisor)
    assert client.post("/decide", json=[*cases, {}]).status_code == 422
    assert actions_of(client.post("/decide", json=cases))["review"] == 25


def test_a_new_limit_goes_on_from_the_days_count(start, limited_advisor, review_costs, cases):
    assert actions_of(start(limited_advisor).post("/decide", json=cases))["review"] == 25
    raised = with_costs(limited_advisor, review_costs | {"capacity": {"review": "30 per day"}})
    assert actions_of(start(raised).post("/decide", json=cases))["review"] == 5


def test_a_log_that_cannot_be_written_gives_the_places_back(
    start, limited_advisor, cases, tmp_path
):
    client = start(limited_advisor)
    (tmp_path / "log.jsonl").mkdir()
    assert client.post("/decide", json=cases).status_code == 503
    assert client.get("/health").status_code == 503
    (tmp_path / "log.jsonl").rmdir()
    assert actions_of(client.post("/decide", json=cases))["review"] == 25


def test_logged_propensities_are_the_chances_of_the_actions(start, advisor, loan_costs, cases):
    costs = {"actions": loan_costs | {"review": 1e4}, "forbid": {"decline": "age > 0"}}
    client = start(with_costs(advisor, costs), explore=0.4)
    answers = pl.DataFrame(client.post("/decide", json=[cases[0]] * 1000).json())
    logged = dict(answers.select("action", "propensity").unique().rows())
    assert logged == pytest.approx({"approve": 0.8, "review": 0.2})
    error = np.sqrt(0.2 * 0.8 / 1000)
    assert (answers["action"] == "review").mean() == pytest.approx(0.2, abs=5 * error)


def test_random_actions_keep_to_the_capacity(start, limited_advisor, cases):
    response = start(limited_advisor, explore=0.5).post("/decide", json=cases)
    assert actions_of(response)["review"] == 25
    assert response.json()[-1]["propensity"] in (0.25, 0.75)  # of the two that are left


def test_a_sound_model_is_taken_up_and_a_damaged_one_is_not(
    start, advisor, limited_advisor, cases, tmp_path
):
    client = start(advisor)
    model = tmp_path / "model.weighup"
    old = client.get("/health").json()["model_id"]
    model.write_bytes(model.read_bytes()[:-200])
    wait_for(lambda: client.get("/health").json()["model_file_refused"])
    assert client.post("/decide", json=cases[0]).json()["model_id"] == old
    assert start().get("/health").json()["model_id"] == old  # a worker that starts meanwhile

    wu.save(limited_advisor, model)
    wait_for(lambda: client.get("/health").json()["model_id"] != old)
    assert actions_of(client.post("/decide", json=cases))["review"] == 25
    assert "cost_review" in client.get("/openapi.json").text


def test_what_cannot_be_served_is_refused_at_the_start(
    advisor, review_costs, tmp_path, capsys, monkeypatch
):
    monkeypatch.delenv("WEIGHUP_TOKEN", raising=False)
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: pytest.fail("it started"))
    monkeypatch.chdir(tmp_path)
    wu.save(advisor, "model")
    wu.save(with_costs(advisor, review_costs | {"capacity": {"review": 9}}), "counted")
    (tmp_path / "cases.jsonl").write_text('{"decision_id":"1"}\n')
    for words, message in [
        ("model --host 0.0.0.0", "WEIGHUP_TOKEN"),
        ("counted", "9 per day"),
        ("model --log cases.jsonl", "not a log"),
        ("model --log model", "not a log"),
        ("model --explore 2%", "--log"),
        ("model --explore 2 --log log", "up to a half"),
    ]:
        assert run(["serve", *words.split(), "--port", "0"]) == 2
        assert message in capsys.readouterr().err


def test_numbers_are_logged_as_they_were_read(start, rent_advisor, simulate_rents, tmp_path):
    client = start(rent_advisor)
    name = next(each.name for each in rent_advisor.model.columns if each.value_kind == "number")
    target = rent_advisor.outcome.name
    case = simulate_rents(1, 0).drop(target).row(0, named=True)
    for text in ("1,200", "1.234,5", "75"):
        decision = client.post("/decide", json=case | {name: text}).json()["decision_id"]
        client.post("/outcomes", json={"decision_id": decision, target: text})
    refused = client.post("/outcomes", json={"decision_id": decision, target: True})
    assert (refused.status_code, refused.json()["column"]) == (422, target)

    log = wu.read_table(tmp_path / "log.jsonl")
    assert log[name].cast(float).to_list() == [1200, 1234.5, 75]
    assert log[target].to_list() == [1200, 1234.5, 75]
