"""One small real use of each way to install weighup. `.ci/installs` runs the one that it names."""

import json
import socket
import sqlite3
import subprocess
import sys
import time
import urllib.request
import wave
from pathlib import Path

import numpy as np
import polars as pl

import weighup as wu
from weighup import catalog

random = np.random.default_rng(0)
SIZES = random.normal(size=200).round(3)
CASES = pl.DataFrame({"size": SIZES, "risk": np.where(random.logistic(size=200) < 3 * SIZES, 1, 0)})
COSTS = {"approve": {0: 0, 1: 1}, "decline": {0: 1, 1: 0}}


def command(line):
    subprocess.run(["weighup", *line.split()], check=True)


def fitted(table=CASES, **options):
    advisor = wu.fit(table, "risk", COSTS, model="additive", **options)
    assert list(advisor.decide({"size": [-1.5, 1.5]})["action"]) == ["approve", "decline"]
    return advisor


def use_git():
    assert Path(wu.__file__).is_relative_to(sys.prefix)
    for demo in ("cancer", "mailing"):
        command(f"demo {demo} --out {demo}")
        assert "Saved per case" in Path(demo, "report.html").read_text("utf-8")


def use_base():
    use_git()
    for name in catalog.COMMANDS:
        command(f"{name} --help")

    ties = [(a, b) for a in range(40) for b in range(a) if a // 8 == b // 8 and (a + b) % 7]
    pl.DataFrame(ties, ["bait", "prey"], orient="row").write_csv("ties.csv")
    command("links ties.csv --top 5 --out links.csv")
    assert len(pl.read_csv("links.csv")) == 5

    days = np.datetime64("2022-01-03") + np.arange(500)
    prices = (100 * np.exp(random.normal(0, 0.01, (3, 500)).cumsum(axis=1))).round(2)
    table = {"day": days, "oak": prices[0], "elm": prices[1], "ash": prices[2]}
    pl.DataFrame(table).write_csv("prices.csv")
    command("trade prices.csv --time day --report trade.html")

    pl.DataFrame({"day": days, "sold": random.poisson(50, 500)}).write_csv("sales.csv")
    command("forecast sales.csv --target sold --time day --horizon 7 --holidays US --out next.csv")
    assert pl.read_csv("next.csv")["mean"].is_between(40, 60).all()

    words = ["cat", "cot", "city", "cite", "tic", "act", "icy"]
    sounds = ["kat", "kot", "siti", "sit", "tik", "akt", "isi"]
    assert wu.Transducer().fit(words, sounds).predict(["tact"]) == ["takt"]


def use_pandas():
    import pandas as pd

    frame = pd.DataFrame(CASES.to_dict(as_series=False)).assign(kind=["a", "b"] * 100)
    assert isinstance(fitted(frame, drop="kind").decide(frame), pd.DataFrame)


def use_arviz():
    model = wu.LogisticRegression("ridge", inference="bayes").fit(SIZES[:, None], CASES["risk"])
    assert model.posterior_.to_arviz().posterior.sizes["chain"] > 1


def use_arrow():
    import pyarrow as pa
    import pyarrow.parquet

    moments = pa.array([0, 3_600_000], pa.timestamp("ms", "+05:30"))
    pyarrow.parquet.write_table(pa.table({"at": moments, "size": [1, 2]}), "zoned.parquet")
    assert wu.read_table("zoned.parquet").shape == (2, 2)


def use_graphs():
    ties = [("a", "b"), ("b", "c"), ("a", "c"), ("c", "x"), ("x", "y"), ("y", "z"), ("x", "z")]
    found = wu.communities(ties).membership
    assert found["a"] == found["c"] != found["x"]


def use_gymnasium():
    import gymnasium

    assert wu.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1")).solve().values[0] > 0


def check_encoder(encoder, items):
    first, second = encoder.fit(items).transform(items)[:2]
    assert abs(first - second).sum() > 0


def use_images():
    from PIL import Image

    for shade in (0, 200):
        Image.new("L", (16, 16), shade).save(f"{shade}.png")
    check_encoder(wu.ImageEncoder(4), ["0.png", "200.png"])


def use_audio():
    for pitch in (300, 900):
        tone = 9000 * np.sin(2 * np.pi * pitch * np.arange(4000) / 8000)
        with wave.open(f"{pitch}.wav", "wb") as sound:
            sound.setparams((1, 2, 8000, 0, "NONE", ""))
            sound.writeframes(tone.astype("<i2").tobytes())
    check_encoder(wu.AudioEncoder(), ["300.wav", "900.wav"])


def use_video():
    import av

    for name in ("a.mkv", "b.mkv"):
        with av.open(name, "w") as video:
            stream = video.add_stream("ffv1", 8, width=16, height=16, pix_fmt="gray")
            for frame in random.integers(0, 255, (10, 16, 16), dtype=np.uint8):
                video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
            video.mux(stream.encode())
    check_encoder(wu.VideoEncoder(2, 4), ["a.mkv", "b.mkv"])


def use_molecules():
    check_encoder(wu.MoleculeEncoder(), ["CCO", "c1ccccc1"])


def use_word2vec():
    texts = ["the cat sat on the mat", "a dog ran to a log"] * 10
    check_encoder(wu.TextEncoder("word2vec", n_features=4), texts)


def use_dask():
    import dask.dataframe as dd
    from distributed import Client

    CASES.write_parquet("cases.parquet")
    with Client(processes=False, n_workers=1, dashboard_address=None) as client:
        fitted(dd.read_parquet("cases.parquet"), scheduler=client)


def use_sql():
    import psycopg  # noqa: F401 (the driver for PostgreSQL loads)

    fitted().decide(CASES, out=wu.DatabaseTable("bank.db", "decisions"))
    assert len(wu.read_table(wu.Query("bank.db", "SELECT * FROM decisions"))) == len(CASES)


def use_serve():
    wu.save(fitted(), "model.weighup")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/decide", b'{"size": 1.5}', {"Content-Type": "application/json"}
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    server = subprocess.Popen(["weighup", "serve", "model.weighup", "--port", str(port)])
    try:
        while server.poll() is None:
            try:
                assert json.load(direct.open(request, timeout=60))["action"] == "decline"
                return
            except urllib.error.URLError as error:
                if not isinstance(error.reason, ConnectionRefusedError):
                    raise
                time.sleep(0.5)
        raise AssertionError("the server stopped")
    finally:
        server.terminate()
        server.wait()


def use_export():
    advisor = fitted()
    wu.export(advisor, "model.onnx")
    wu.export(advisor, "model.sql", dialect="sqlite")
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE cases AS SELECT 1.5 AS size")
    assert "decline" in database.execute(Path("model.sql").read_text("utf-8")).fetchone()


def use_pretrained():
    foods, beasts = ["bread", "soup", "cheese", "rice"], ["dogs", "cats", "horses", "tigers"]
    forms = ["tell me about {} please", "I have a question on {}", "what do you know of {}"]
    asks = [form.format(noun) for noun in foods + beasts for form in forms]
    table = {"ask": asks, "topic": ["food"] * 12 + ["animal"] * 12}
    advisor = wu.fit(table, "topic", model="linear", kinds={"ask": "text"})
    assert "pretrained" in repr(advisor)
    pizza, zebras = advisor.predict({"ask": ["pizza", "zebras"]})["p_food"]
    assert pizza > zebras


if __name__ == "__main__":
    globals()[f"use_{sys.argv[1]}"]()
