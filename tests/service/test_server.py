"""A real server with two workers on loopback, under load and under faults."""

import json
import os
import re
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from itertools import cycle, islice
from pathlib import Path
from threading import Event

import psutil
import pytest

import weighup as wu

LIMIT = 25
MOST_REQUESTS = 3000  # of each client


class Server:
    def __init__(self, folder):
        self.model, self.log = Path(folder, "model.weighup"), Path(folder, "log.jsonl")
        command = [sys.executable, "-m", "weighup", "serve", self.model, "--log", self.log]
        self.process = subprocess.Popen(
            [*command, "--port", "0", "--workers", "2"],
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"WEIGHUP_TOKEN": ""},
        )
        self.port = int(re.search(r":(\d+)$", self.process.stderr.readline())[1])

    def ask(self, path, body=None):
        """The status and the answer, or two Nones if the connection failed."""
        link = HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            link.request("POST" if body else "GET", path, body and json.dumps(body))
            response = link.getresponse()
            return response.status, json.loads(response.read())
        except (OSError, HTTPException):
            return None, None
        finally:
            link.close()

    def workers(self, besides=None):
        """The IDs of both worker processes, once each has answered."""
        found = set()
        for _ in range(3000):
            with suppress(TypeError):
                found.add(self.ask("/health")[1]["worker"])
            if len(found - {besides}) == 2:
                return found - {besides}
            time.sleep(0.05)
        return pytest.fail("two workers did not start")

    def under_load(self, cases, fault):
        """Every status and answer that four clients get while the `fault` runs its course."""
        over, replies = Event(), []

        def client():
            for case in islice(cycle(cases), MOST_REQUESTS):
                replies.append(self.ask("/decide", case))
                if over.wait(0.02):
                    return

        def until(condition):
            for _ in range(2400):
                if condition(replies):
                    return
                time.sleep(0.05)
            pytest.fail("the load did not get that far")

        with ThreadPoolExecutor(4) as pool:
            clients = [pool.submit(client) for _ in range(4)]
            try:
                until(lambda replies: len(replies) > 12)
                fault(until)
                count = len(replies)
                until(lambda replies: len(replies) > count + 120)
            finally:
                over.set()
        for each in clients:
            each.result()
        return replies


@pytest.fixture(scope="module")
def server(tmp_path_factory, limited_advisor):
    folder = tmp_path_factory.mktemp("server")
    wu.save(limited_advisor, folder / "model.weighup")
    server = Server(folder)
    try:
        server.workers()
        yield server
    finally:
        server.process.terminate()
        server.process.communicate(timeout=60)


def check_log(server, replies, day):
    """Each acknowledged decision is in the log, and the day's limit was reached but not passed."""
    lines = [json.loads(line) for line in server.log.read_text().splitlines()]
    logged = {line["decision_id"]: line["action"] for line in lines if line.get("day") == day}
    answers = [answer for status, answer in replies if status == 200]
    assert all(logged[answer["decision_id"]] == answer["action"] for answer in answers)
    assert LIMIT - 4 <= list(logged.values()).count("review") <= LIMIT


def on(day, cases):
    return [case | {"day": day} for case in cases]


def test_a_killed_worker_loses_no_decision(server, cases):
    victim = min(server.workers())

    def kill(until):
        os.kill(victim, signal.SIGKILL)
        server.workers(besides=victim)

    check_log(server, server.under_load(on("2024-01-01", cases), kill), "2024-01-01")


def test_a_model_is_replaced_with_no_request_lost(server, limited_advisor, review_costs, cases):
    dearer = review_costs | {"actions": review_costs["actions"] | {"review": 21}}
    policy = limited_advisor.policy.with_costs(dearer)

    def swap(until):
        server.model.write_bytes(b"damaged")
        time.sleep(0.6)
        wu.save(wu.Advisor(limited_advisor.model, policy, limited_advisor.summary), server.model)
        until(lambda replies: all(answer["cost_review"] > 20.5 for _, answer in replies[-20:]))

    replies = server.under_load(on("2024-01-02", cases), swap)
    assert {status for status, _ in replies} == {200}
    assert len({answer["model_id"] for _, answer in replies}) == 2
    check_log(server, replies, "2024-01-02")


@pytest.mark.skipif(sys.platform != "linux", reason="it limits another process's files")
def test_a_full_disk_acknowledges_nothing_that_is_not_logged(server, cases):
    workers = server.workers()

    def limit_files(size):
        for worker in workers:
            psutil.Process(worker).rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def fill(until):
        limit_files(server.log.stat().st_size + 2000)
        until(lambda replies: [status for status, _ in replies].count(503) > 20)
        limit_files(resource.RLIM_INFINITY)

    replies = server.under_load(on("2024-01-03", cases), fill)
    assert {status for status, _ in replies} == {200, 503}
    assert replies[-1][0] == 200
    check_log(server, replies, "2024-01-03")


def test_schemathesis_finds_no_server_error_and_no_answer_off_the_schema(server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    address = f"http://127.0.0.1:{server.port}/openapi.json"
    options = ["--checks", checks, "--max-examples", "30", "--phases", "coverage,fuzzing"]
    options += ["--include-method", "POST", "--request-timeout", "120"]  # no test is timed
    found = subprocess.run(
        [Path(sys.executable).with_name("schemathesis"), "run", address, "--seed", "0", *options],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert found.returncode == 0, found.stdout
