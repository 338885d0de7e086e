"""The speed of forecasts

The first rows are a random 400 series of each set of "Forecasts of many series", or 50 of the
hourly ones, beside AutoETS on all the cores. weighup's time has its reading of the long table, its
tests on past origins and its orders. The others are the whole command on a simulated Parquet file,
with its start-up, and its peak memory, which is never counted below the benchmark's own 0.4 GB.

Where the target is missed, the series are few and short. Most of the time then goes to learning the
weights, the trees and the calibration anew at each test origin, which AutoETS does not do.
"""

import os
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

import weighup as wu
from benchmarks.forecast_sets import SETS
from benchmarks.forecasts import COSTS, PEER_PYTHON, PEER_SCRIPT, saved_past, series_of
from benchmarks.race import duration, timed

RACED = {"m3 yearly": 400, "m3 monthly": 400, "carparts": 400, "m4_hourly": 50}


def race(name, count):
    data = SETS[name]()
    past = data.split()[0]
    chosen = past["series"].unique().sort().sample(count, seed=0)
    past = past.filter(pl.col("series").is_in(chosen.implode()))

    def ours():
        return wu.forecast(past, "value", "time", data.horizon, COSTS, by="series")

    ours()
    seconds = timed(ours)[0]
    command = [PEER_PYTHON, PEER_SCRIPT, saved_past(f"{name} sample", data, series_of(past))]
    theirs = float(subprocess.run(command, check=True, capture_output=True).stdout)
    verdict = "5x" if theirs >= 5 * seconds else "5x, missed"
    ratio = f"{theirs / seconds:.1f}x"
    return [f"{name}, {count} series", duration(seconds), duration(theirs), ratio, verdict]


def write_sales(path, series, periods, step):
    """Counts with a daily or weekly cycle and a yearly one, from rare to plentiful."""
    random, steps = np.random.default_rng(0), np.arange(periods)
    cycle = 24 if step == "h" else 7
    season = np.exp(0.3 * np.sin(2 * np.pi * steps / cycle) + 0.2 * np.sin(steps * cycle / 407))
    sold = random.poisson(random.lognormal(1 + 3 * (series == 1), 1.5, (series, 1)) * season)
    times = np.datetime64(datetime(2021, 1, 1), "ms") + steps * np.timedelta64(1, step)
    item = np.arange(series, dtype=np.int32).repeat(periods)
    columns = {"store": item // 3000, "item": item % 3000, "at": np.tile(times, series)}
    pl.DataFrame(columns | {"sold": sold.ravel().astype(np.int32)}).write_parquet(path)


def command(folder, horizon):
    """The seconds, and the peak bytes."""
    (folder / "stock.toml").write_text("[quantity]\nunder = 4\nover = 1\n")
    flags = f"--target sold --time at --horizon {horizon} --by store --by item --costs stock.toml"
    words = [sys.executable, "-m", "weighup", "forecast", "sales.parquet", *flags.split()]
    start = time.perf_counter()
    job = subprocess.Popen(
        [*words, "--out", "orders.parquet"], cwd=folder, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(job.pid, 0)
    assert status == 0
    return time.perf_counter() - start, 1024 * usage.ru_maxrss


def whole_commands():
    sizes = [
        (1, 17_000, "h"),
        (1, 20_000, "h"),
        (1, 200_000, "h"),
        (3000, 1095, "D"),
        (30_000, 1095, "D"),
    ]
    for series, periods, step in sizes:
        with tempfile.TemporaryDirectory() as folder:
            # In a process of its own, as a child starts with its parent's peak memory.
            path = str(Path(folder, "sales.parquet"))
            call = f"write_sales({path!r}, {series}, {periods}, {step!r})"
            script = f"from benchmarks.forecast_speed import write_sales; {call}"
            subprocess.run([sys.executable, "-c", script], check=True)
            seconds, peak = command(Path(folder), 48 if step == "h" else 14)
        task = f"{series:,} series of {periods:,} {'hours' if step == 'h' else 'days'}"
        target = ""
        if series == 30_000:
            target = "60 s, 2 GB" + ("" if seconds <= 60 and peak <= 2e9 else ", missed")
        yield [task, f"{duration(seconds)}, {peak / 1e9:.2f} GB", "", "", target]


def table():
    yield ["task", "weighup", "AutoETS", "ratio", "target"]
    for name, count in RACED.items():
        yield race(name, count)
    yield from whole_commands()
