"""A request that comes again under its key is answered again, and counted once."""

import asyncio
import stat
import time

import httpx2
import pytest

import weighup as wu
from weighup.service import retries


def post(client, cases, key):
    return client.post("/decide", json=cases, headers={"Idempotency-Key": key})


def reviews(response):
    return sum(answer["action"] == "review" for answer in response.json())


def test_another_worker_repeats_the_answer(start, limited_advisor, cases, tmp_path):
    first = post(start(limited_advisor), cases[:20], "k1")
    reordered = [dict(reversed(case.items())) for case in cases[:20]]
    again = post(start(), reordered, "k1")
    assert again.content == first.content
    assert len(wu.read_table(tmp_path / "log.jsonl")) == 20
    assert reviews(post(start(), cases, "k2")) == 25 - reviews(first) < 25


def test_repeats_that_arrive_together_are_decided_once(start, advisor, cases, tmp_path):
    client = start(advisor)

    async def twice():
        transport = httpx2.ASGITransport(client.app)
        async with httpx2.AsyncClient(transport=transport, base_url="http://127.0.0.1") as both:
            return await asyncio.gather(post(both, cases[0], "k"), post(both, cases[0], "k"))

    first, second = client.portal.call(twice)
    assert first.json()["decision_id"] == second.json()["decision_id"]
    assert len(wu.read_table(tmp_path / "log.jsonl")) == 1


def test_a_key_is_for_one_request(start, advisor, cases):
    client = start(advisor, log=False)
    assert post(client, cases[0], "k").status_code == 200
    refusal = post(client, cases[1], "k")
    assert refusal.status_code == 422
    assert "came with another request" in refusal.json()["error"]


@pytest.mark.parametrize("key", ["", "k" * 256])
def test_an_empty_or_endless_key_is_refused(start, advisor, cases, key):
    assert post(start(advisor), cases[0], key).status_code == 422


def test_a_request_that_failed_leaves_its_key_free(start, advisor, cases, tmp_path):
    client = start(advisor)
    assert post(client, {}, "k").status_code == 422
    (tmp_path / "log.jsonl").unlink()
    (tmp_path / "log.jsonl").mkdir()
    assert post(client, cases[0], "k").status_code == 503
    (tmp_path / "log.jsonl").rmdir()
    answer = post(client, cases[0], "k").json()
    assert wu.read_table(tmp_path / "log.jsonl")["decision_id"].to_list() == [answer["decision_id"]]


def test_a_key_is_forgotten_after_a_day(start, advisor, cases, monkeypatch):
    client = start(advisor)
    first = post(client, cases[0], "k").json()
    tomorrow = time.time() + 24 * 3600 + 1
    monkeypatch.setattr(retries.time, "time", lambda: tomorrow)
    assert post(client, cases[0], "k").json()["decision_id"] != first["decision_id"]


def test_others_cannot_read_the_state(start, advisor, cases, tmp_path):
    post(start(advisor), cases[0], "k")
    files = list(tmp_path.glob("state*"))
    assert files
    assert not any(file.stat().st_mode & stat.S_IRWXO for file in files)
