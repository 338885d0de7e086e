"""One case over HTTP

Requests a second on loopback, for the 20 columns of the German credit data (Hofmann). `wrk` keeps
16 connections busy, on the same cores as the server, and any answer but 200 stops the run. The peer
is FastAPI around a scikit-learn pipeline of an encoder and a logistic regression, its quickest
model, on the same Uvicorn with as many workers. weighup serves its default model. Its log and its
counts are flushed to the disk before each answer. The servers run in turn, twice, for two seconds
each.
"""

import json
import os
import pickle
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import weighup as wu

DATA = Path(__file__).resolve().parents[2] / "shared/data/german_credit/german_credit.csv"
ACTIONS = {"approve": {"good": 0, "bad": 5}, "decline": {"good": 1, "bad": 0}}
LIMITED = {"actions": ACTIONS | {"review": 0.4}, "capacity": {"review": "200000 per day"}}
TARGET, ROUNDS, SECONDS = 5, 2, 2

SCRIPT = """
local requests, sent = {}, 0
function init()
  for line in io.lines("cases.jsonl") do
    table.insert(requests, wrk.format("POST", nil, {["Content-Type"] = "application/json"}, line))
  end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
function done(summary, latency)
  local errors = summary.errors
  io.write(string.format("RESULT %f %f %d\\n", 1e6 * summary.requests / summary.duration,
    latency:percentile(99) / 1000, errors.status + errors.read + errors.write + errors.timeout))
end
"""


def lay_out(folder):
    past = pd.read_csv(DATA)
    cases = past.drop(columns="risk")
    encoder = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    pipeline = make_pipeline(encoder, LogisticRegression()).fit(cases, past["risk"])
    fields = {name: float if cells.dtype.kind in "if" else str for name, cells in cases.items()}
    (folder / "pipeline").write_bytes(pickle.dumps((pipeline, fields)))
    wu.save(wu.fit(past, "risk", ACTIONS), folder / "plain.weighup")
    wu.save(wu.fit(past, "risk", LIMITED), folder / "limited.weighup")
    (folder / "cases.jsonl").write_text("\n".join(map(json.dumps, cases.to_dict("records"))))
    (folder / "load.lua").write_text(SCRIPT)


@contextmanager
def server(words, workers, folder):
    """Gives the address, once it answers."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    paths = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    process = subprocess.Popen(
        [sys.executable, "-m", *words.split(), "--port", str(port), "--workers", str(workers)],
        cwd=folder,
        env=os.environ | {"PIPELINE": "pipeline", "PYTHONPATH": paths, "WEIGHUP_TOKEN": ""},
        stderr=subprocess.DEVNULL,
    )
    try:
        for _ in range(600):
            with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health"):
                break
            time.sleep(0.1)
        time.sleep(workers - 1)  # for the other workers
        yield f"http://127.0.0.1:{port}/decide"
    finally:
        process.terminate()
        process.wait()


def load(address, folder, seconds):
    """Requests a second, and the 99th percentile in milliseconds."""
    command = ["wrk", "-t1", "-c16", f"-d{seconds}s", "-s", "load.lua", address]
    printed = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    rate, slow, errors = map(float, re.search(r"RESULT (.*)", printed)[1].split())
    assert not errors, printed
    return rate, slow


def table():
    yield ["weighup serve", "workers", "a second", "99%", "FastAPI", "its 99%", "ratio", "target"]
    ours = {
        "alone": "weighup serve plain.weighup",
        "with a log and a daily capacity": "weighup serve limited.weighup --log log.jsonl",
    }
    with tempfile.TemporaryDirectory() as name:
        lay_out(folder := Path(name))
        for workers in (1, 2):
            peer = "uvicorn service_peer:app --no-access-log"
            with (
                server(peer, workers, folder) as theirs,
                server(ours["alone"], workers, folder) as first,
                server(ours["with a log and a daily capacity"], workers, folder) as second,
            ):
                rounds = [
                    [load(address, folder, SECONDS) for address in (theirs, first, second)]
                    for _ in range(ROUNDS)
                ]
            medians = [
                [*map(statistics.median, zip(*runs, strict=True))]
                for runs in zip(*rounds, strict=True)
            ]
            (their_rate, their_slow), *own = medians
            for task, (rate, slow) in zip(ours, own, strict=True):
                ratio = rate / their_rate
                yield [
                    task,
                    str(workers),
                    f"{rate:,.0f}",
                    f"{slow:.1f} ms",
                    f"{their_rate:,.0f}",
                    f"{their_slow:.0f} ms",
                    f"{ratio:.1f}x",
                    f"{TARGET}x{'' if ratio >= TARGET else ', missed'}",
                ]
