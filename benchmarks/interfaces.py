"""Every command, through every interface

The command is a fresh process with a warm Numba cache, and writes its result to a file. The other
three are one call in a Python process that has made the same call before, given a CSV file's path
or a frame. Each is the least of three runs, or one run if that takes over half a second. The small
table is modeldata/mlc_churn (simulated, from the MLC++ project), and the large one AER/Fertility
(Angrist and Evans, from the US census). Half of the rows are fitted, and the others are new. The
transitions and the daily sales are simulated. `decide_one` takes a dict, and is the mean of 200
cases.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import weighup as wu
from benchmarks import tables
from benchmarks.race import duration, timed

COSTS = "[actions]\nact = { no = 1, yes = 0 }\npass = { no = 0, yes = 2 }\n"
ACTION_COSTS = "[actions]\nno = 0\nyes = { no = 0.1, yes = -1 }\n"
#: How each interface of Python's is given a table.
READERS = {"a path or a dict": str, "Polars": pl.read_csv, "pandas": pd.read_csv}


@dataclass(frozen=True)
class Size:
    """A public table, its outcome and a column with two values, and the simulations' sizes."""

    table: str
    target: str
    variant: str
    states: int
    series: int


SIZES = [
    Size("modeldata/mlc_churn", "churn", "voice_mail_plan", states=50, series=1),
    Size("AER/Fertility", "morekids", "afam", states=20_000, series=500),
]


@dataclass(frozen=True)
class Job:
    """A command, and its twin in Python, which is called with the `files` as tables."""

    command: str
    files: list[str]
    twin: Callable


def transitions(states, rng):
    """Each of three actions leads to one of four states."""
    rows = 12 * states
    return pl.DataFrame(
        {
            "state": np.arange(rows) // 12,
            "action": np.array(["wait", "mend", "replace"])[np.arange(rows) // 4 % 3],
            "next_state": rng.integers(states, size=rows),
            "probability": 0.25,
            "reward": rng.normal(size=rows).round(2),
        }
    )


def daily_sales(series, rng):
    """A year of each item's sales, which rise through the week."""
    days = np.arange("2024-01-01", "2025-01-01", dtype="datetime64[D]")
    rates = np.outer(rng.gamma(2, 5, series), 1 + np.arange(len(days)) % 7 / 10)
    return pl.DataFrame(
        {
            "item": np.arange(series).repeat(len(days)),
            "day": np.tile(days, series),
            "sold": rng.poisson(rates).ravel(),
        }
    )


def write_inputs(size):
    rng = np.random.default_rng(0)
    data = tables.load(size.table).sample(frac=1, random_state=0)
    past, new = data[: len(data) // 2], data[len(data) // 2 :]
    past.to_csv("past.csv", index=False)
    new.to_csv("new.csv", index=False)
    seeds = past[past[size.target] == "yes"][: len(past) // 20]
    seeds.drop(columns=size.target).to_csv("seeds.csv", index=False)
    transitions(size.states, rng).write_csv("steps.csv")
    daily_sales(size.series, rng).write_csv("sales.csv")
    Path("costs.toml").write_text(COSTS)
    Path("actions.toml").write_text(ACTION_COSTS)
    Path("stock.toml").write_text("[quantity]\nunder = 3\nover = 1\n")


def jobs(size, advisor):
    target, variant = size.target, size.variant
    return [
        Job(
            f"fit past.csv --target {target} --costs costs.toml --out again.weighup",
            ["past.csv"],
            partial(wu.fit, target=target, costs="costs.toml"),
        ),
        Job("decide model.weighup new.csv --out out.csv", ["new.csv"], advisor.decide),
        Job("predict model.weighup new.csv --out out.csv", ["new.csv"], advisor.predict),
        Job(
            "evaluate model.weighup new.csv --allow-seen",
            ["new.csv"],
            partial(advisor.evaluate, allow_seen=True),
        ),
        Job(
            "update model.weighup new.csv --allow-seen --out again.weighup",
            ["new.csv"],
            partial(advisor.update, allow_seen=True),
        ),
        Job(
            "report model.weighup new.csv --out out.html",
            ["new.csv"],
            partial(wu.report, advisor, "out.html"),
        ),
        Job(
            "monitor model.weighup new.csv --allow-seen",
            ["new.csv"],
            partial(wu.monitor, advisor, allow_seen=True),
        ),
        Job("export model.weighup --out out.sql", [], partial(wu.export, advisor, "out.sql")),
        Job(
            f"ab new.csv --action {variant} --target {target}",
            ["new.csv"],
            partial(wu.ab, action=variant, target=target),
        ),
        Job("explore new.csv --out out.csv", ["new.csv"], wu.explore),
        Job("lookalike seeds.csv new.csv --out out.csv", ["seeds.csv", "new.csv"], wu.lookalike),
        Job("plan steps.csv --out out.csv", ["steps.csv"], wu.plan),
        Job(
            "forecast sales.csv --target sold --time day --horizon 14 --by item "
            "--costs stock.toml --out out.csv",
            ["sales.csv"],
            partial(
                wu.forecast, target="sold", time="day", horizon=14, by="item", costs="stock.toml"
            ),
        ),
    ]


def least(run):
    seconds = timed(run)[0]
    if seconds > 0.5:
        return seconds
    return min(seconds, timed(run)[0], timed(run)[0])


def run_command(command, **variables):
    arguments = [sys.executable, "-m", "weighup", *command.split()]
    done = subprocess.run(arguments, capture_output=True, env=os.environ | variables)
    assert done.returncode in (0, 3), done.stderr.decode()  # 3 is `monitor`'s warning


def job_row(job):
    name = job.command.split()[0]
    job.twin(*job.files)  # which also compiles whatever the command needs
    cells = [duration(least(partial(run_command, job.command)))]
    for read in READERS.values():
        cells.append(duration(least(partial(job.twin, *map(read, job.files)))))
    rows = f"{len(pl.read_csv(job.files[-1])):,}" if job.files else ""
    return [f"`{name}`", rows, *cells]


def single_case_row(task, advisor, cases, reasons=0):
    def decide_each():
        for case in cases:
            advisor.decide_one(case, reasons=reasons)

    decide_each()
    return [task, "1", "", duration(least(decide_each) / len(cases)), "", ""]


def single_case_rows(size, advisor):
    cases = pl.read_csv("new.csv")[:200].to_dicts()
    blanks = [dict.fromkeys(case) for case in cases]
    acting = wu.fit("past.csv", size.target, "actions.toml", action=size.variant)
    yield single_case_row("`decide_one`", advisor, cases)
    yield single_case_row("`decide_one`, 3 reasons", advisor, cases, 3)
    yield single_case_row("`decide_one`, every cell blank", advisor, blanks)
    yield single_case_row("`decide_one`, `--action`", acting, cases)
    yield single_case_row("`decide_one`, `--action`, 3 reasons", acting, cases, 3)


def table():
    yield ["task", "rows", "command", *READERS]
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            write_inputs(size)
            advisor = wu.fit("past.csv", size.target, "costs.toml")
            wu.save(advisor, "model.weighup")
            yield from map(job_row, jobs(size, advisor))
            if size is SIZES[0]:
                yield from single_case_rows(size, advisor)
                forecast = jobs(size, advisor)[-1].command
                seconds, _ = timed(partial(run_command, forecast, NUMBA_CACHE_DIR="empty cache"))
                yield ["the first `forecast` ever", "366", duration(seconds), "", "", ""]
