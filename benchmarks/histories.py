"""Histories

**Speed.** Twelve features of a simulated card log, from a Parquet file to a frame in the log's
order: each card's count and mean amount, and each terminal's count and share of frauds known after
7 days, over 1, 7 and 30 days. weighup's recipe is set to these, and runs through `derive`.
Streamed, it goes piece by piece as in `decide`. Each way has a process of its own, whose peak
memory is given, and the features' totals are compared first. Polars runs the quicker of windows
`over` a key and grouped `rolling`. featuretools runs its rolling primitives by key, on a small log
only, in an environment of its own: `python -m venv .venv/featuretools`, and there
`pip install featuretools==1.31.0 "pandas<2.3" "setuptools<80" pyarrow`.

**Answers.** The fraud handbook's simulated log (Le Borgne, Siblini, Lebichot and Bontempi, 2022) is
fitted from its raw files with `--history CUSTOMER_ID --history TERMINAL_ID --known-after 7d
--as-of 2018-08-08`, so on the rows to 31 July. It is tested as in the book: 8 to 14 August, without
cards known to be compromised. Online Retail (Daqing Chen, UCI) asks which customers buy within 90
days of 10 September 2011, from three earlier snapshots. One model joins the invoices, with their
totals. The other has hand-made recency, frequency and value. Both tests were looked at while the
statistics and their selection were designed.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

import weighup as wu
from benchmarks.history_runs import DAYS
from benchmarks.processes import measured
from benchmarks.race import HEADER, duration
from weighup.history.quantities import Quantity
from weighup.history.recipe import Feature
from weighup.history.times import DAY

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("WEIGHUP_SHARED_DATA", ROOT.parent / "shared" / "data"))
FEATURETOOLS = os.environ.get("WEIGHUP_FEATURETOOLS", ROOT / ".venv/featuretools/bin/python")
COSTS = """[actions]
approve = { 0 = 0, 1 = "TX_AMOUNT" }
block = { 0 = 5, 1 = 0 }
"""


def payments(rows):
    """Simulated: 180 days, with 200 payments for each card and 100 for each terminal."""
    random = np.random.default_rng(0)
    seconds = np.sort(random.integers(0, 180 * 86_400, rows))
    return pl.DataFrame(
        {
            "at": np.datetime64("2024-01-01", "us") + seconds.astype("timedelta64[s]"),
            "card": random.integers(0, rows // 200, rows),
            "terminal": random.integers(0, rows // 100, rows),
            "amount": random.lognormal(3.5, 1, rows).round(2),
            "fraud": (random.random(rows) < 0.01).astype(np.int32),
        }
    )


def with_twelve_features(path):
    """Save a model whose recipe has the peers' features in their order, in place of its choice."""
    advisor = wu.fit(
        payments(5000), "fraud", history=["card", "terminal"], known_after="7d", model="linear"
    )
    recipe = advisor.model.history
    card, terminal = (
        next(a for a in recipe.aggregations if a.key.columns[0] == key)
        for key in ("card", "terminal")
    )
    fraud = Quantity("fraud", is_outcome=True, levels=["0", "1"], level=1)
    of_card, of_terminal = [], []
    for days in DAYS:
        of_card += [
            Feature(f"count {days}", "count", days * DAY),
            Feature(f"mean {days}", "mean", days * DAY, 0),
        ]
        of_terminal += [
            Feature(f"frauds {days}", "total", days * DAY, 0),
            Feature(f"share {days}", "share", days * DAY, 0),
        ]
    aggregations = [
        replace(
            card,
            key=replace(card.key, columns=["card"]),
            quantities=[Quantity("amount")],
            features=of_card,
        ),
        replace(terminal, quantities=[fraud], features=of_terminal),
    ]
    model = replace(advisor.model, history=replace(recipe, aggregations=aggregations))
    wu.save(replace(advisor, model=model), path)
    return path


def run(way, log, model, python=sys.executable):
    command = [python, "-P", Path(__file__).with_name("history_runs.py"), way, log, model]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def shown(result):
    return f"{duration(result['seconds'])}, {result['peak'] / 2**30:.2f} GB"


def race(task, log, model, way, peers, target, rounds, python=sys.executable):
    tries = {name: run(peer, log, model, python) for name, peer in peers.items()}
    name = min(tries, key=lambda each: tries[each]["seconds"])
    theirs, ours = [tries[name]], [run(way, log, model)]
    for result in tries.values():
        np.testing.assert_allclose(sorted(ours[0]["totals"]), sorted(result["totals"]), rtol=2e-3)
    for _ in range(rounds - 1):
        theirs.append(run(peers[name], log, model, python))
        ours.append(run(way, log, model))
    ours, theirs = (
        sorted(each, key=lambda r: r["seconds"])[rounds // 2] for each in (ours, theirs)
    )
    ratio = theirs["seconds"] / ours["seconds"]
    verdict = "" if ratio >= target else ", missed"
    return [task, shown(ours), name, shown(theirs), f"{ratio:.3g}x", f"{target}x{verdict}"]


def speed(folder):
    model = with_twelve_features(folder / "twelve.weighup")
    log = folder / "log.parquet"
    payments(10_000).write_parquet(log)
    peer = {"featuretools": "featuretools_rolling"}
    yield race("10,000 events", log, model, "weighup_frame", peer, 20, 1, FEATURETOOLS)
    peers = {"Polars, over": "polars_over", "Polars, rolling": "polars_rolling"}
    for rows in (1_000_000, 10_000_000):
        payments(rows).write_parquet(log)
        yield race(f"{rows:,} events", log, model, "weighup_frame", peers, 1, 3)
    yield [
        "10,000,000 events, streamed",
        shown(run("weighup_streamed", log, model)),
        "",
        "",
        "",
        "",
    ]


def handbook(folder):
    """The average precision on the book's test, and the time for one case."""
    files = DATA / "fraud_handbook" / "*.csv.gz"
    (folder / "costs.toml").write_text(COSTS)
    fit = ["fit", files, "--target", "TX_FRAUD", "--costs", "costs.toml", "--out", "m.weighup"]
    fit += ["--history", "CUSTOMER_ID", "--history", "TERMINAL_ID"]
    fit += ["--known-after", "7d", "--as-of", "2018-08-08"]
    predict = ["predict", "m.weighup", files, "--past", files, "--out", "chances.parquet"]
    for command in (fit, predict):
        measured(folder, "-m", "weighup", *command)

    log, day = wu.read_table(files), pl.col("TX_DATETIME").dt.date()
    log = log.with_columns(chance=pl.read_parquet(folder / "chances.parquet")["p_1"])
    earlier, test = log.filter(day < pl.date(2018, 8, 8)), log.filter(day >= pl.date(2018, 8, 8))
    cases = test.drop("TX_FRAUD", "TX_FRAUD_SCENARIO", "chance")
    frauds = log.filter(pl.col("TX_FRAUD") == 1, day >= pl.date(2018, 7, 25))
    test = test.join(frauds.group_by("CUSTOMER_ID").agg(first=day.min()), "CUSTOMER_ID", "left")
    test = test.filter(((day - pl.col("first")).dt.total_days() <= 7).fill_null(True))
    assert (len(test), test["TX_FRAUD"].sum()) == (58_264, 385)
    precision = average_precision_score(test["TX_FRAUD"], test["chance"])
    verdict = "" if precision >= 0.7 else ", missed"
    yield [
        "fraud handbook, average precision",
        f"{precision:.3f}",
        "the book's forest",
        "0.658",
        "",
        f"0.70{verdict}",
    ]

    advisor = wu.load(folder / "m.weighup")
    past, cases = advisor.load_past(earlier), cases.head(20_100).to_dicts()
    for case in cases[:100]:
        advisor.decide_one(case, past=past)
    start = time.perf_counter()
    for case in cases[100:]:
        advisor.decide_one(case, past=past)
    micros = (time.perf_counter() - start) / len(cases[100:]) * 1e6
    task = f"one of its cases, with {len(advisor.model.history.features)} features"
    yield [task, f"{micros:.0f} µs", "", "", "", "100 µs" + ("" if micros < 100 else ", missed")]


def retail_tables():
    """The invoices with their totals, and snapshots of the customers with hand-made columns."""
    invoices, lines = (
        pl.read_csv(
            DATA / "online_retail" / name,
            schema_overrides={"InvoiceNo": str, "StockCode": str},
            try_parse_dates=True,
        )
        for name in ("invoices.csv.gz", "lines.csv.gz")
    )
    totals = lines.group_by("InvoiceNo").agg(total=(pl.col("Quantity") * pl.col("UnitPrice")).sum())
    invoices = invoices.drop_nulls("CustomerID").join(totals, "InvoiceNo", maintain_order="left")
    when, snapshots = pl.col("InvoiceDate"), []
    for days_back in (150, 120, 90, 0):
        cutoff = datetime(2011, 9, 10) - timedelta(days_back)
        ahead = invoices.filter(when >= cutoff, when < cutoff + timedelta(90), pl.col("total") > 0)
        known = invoices.filter(when < cutoff).group_by("CustomerID", maintain_order=True)
        known = known.agg(
            recency=(cutoff - when.max()).dt.total_days(),
            frequency=pl.len(),
            value=pl.col("total").sum(),
        )
        buys = pl.col("CustomerID").is_in(ahead["CustomerID"].to_list())
        snapshots.append(known.with_columns(cutoff=cutoff, buys=buys))
    return invoices, pl.concat(snapshots[:-1]), snapshots[-1]


def retail():
    invoices, train, test = retail_tables()
    by_hand = ["recency", "frequency", "value"]
    join = wu.Join(invoices, on="CustomerID", at="InvoiceDate", name="invoices")
    ours = wu.fit(train.drop(by_hand), "buys", time="cutoff", join=join).predict(
        test.drop(by_hand), join=join
    )
    theirs = wu.fit(train, "buys", time="cutoff").predict(test, allow_shift=True)
    for name, score, sign in (("AUC", roc_auc_score, 1), ("log loss", log_loss, -1)):
        own, other = (score(test["buys"], each["p_true"]) for each in (ours, theirs))
        verdict = "" if sign * (round(own, 3) - round(other, 3)) >= 0 else ", missed"
        yield [
            f"online retail, {name}",
            f"{own:.3f}",
            "hand-made columns",
            f"{other:.3f}",
            "",
            f"as good{verdict}",
        ]


def table():
    yield [cell.replace("its time", "its figure").replace("fastest ", "") for cell in HEADER]
    with tempfile.TemporaryDirectory() as folder:
        yield from speed(Path(folder))
        yield from handbook(Path(folder))
    yield from retail()
