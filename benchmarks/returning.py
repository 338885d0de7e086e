"""Quoted savings with returning people and dates

Real tables, and a simulated card log, are fitted with no flags and made-up costs. The quoted saving
per case is then set beside what new people or the next period gave. For new people, a random third
of them is held out, 20 times. For the next period, the table is cut at several dates, and the
period is a ninth as long as the past. "Agrees" counts the splits in which the two differ by no more
than their 90% intervals allow together, which should happen nine times in ten or more.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import weighup as wu
from benchmarks import tables

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
QUANTITY = {"quantity": {"under": 3, "over": 1}}


def new_people(data, person):
    for seed in range(20):
        people = np.random.default_rng(seed).permutation(data[person].unique())
        is_new = data[person].isin(people[: len(people) // 3])
        yield data[~is_new], data[is_new]


def next_periods(data, time, cuts):
    for start, end in cuts:
        yield data[data[time] < start], data[(data[time] >= start) & (data[time] < end)]


def trials():
    """Each row's name, its target, its costs and its splits."""
    either = tables.costs([0, 1], 1, 1)
    colon = tables.load("survival/colon").drop(columns="time")  # which is the time to the outcome
    yield "survival/colon, new patients", "status", either, new_people(colon, "id")
    liver = tables.load("survival/pbcseq")
    yield "survival/pbcseq, new patients", "hepato", either, new_people(liver, "id")
    sleep = tables.load("lme4/sleepstudy")
    yield "lme4/sleepstudy, new subjects", "Reaction", QUANTITY, new_people(sleep, "Subject")

    men, union = tables.load("Ecdat/Males"), tables.costs(["no", "yes"], "yes", 3)
    years = [(year, year + 1) for year in (1985, 1986, 1987)]
    yield "Ecdat/Males, new men", "union", union, new_people(men, "nr")
    yield "Ecdat/Males, the next year", "union", union, next_periods(men, "year", years)

    juice = pd.read_csv(DATA / "orange_juice" / "sales.csv.gz")
    weeks = [(week, week + (week - 40) // 9) for week in (100, 112, 124, 136, 148)]
    yield "orange_juice, the next weeks", "logmove", QUANTITY, next_periods(juice, "week", weeks)

    cards = pd.concat(map(pd.read_csv, sorted((DATA / "fraud_handbook").glob("*.csv.gz"))))
    fraud = {"allow": {0: 0, 1: "TX_AMOUNT"}, "block": {0: 5, 1: 0}}
    days = [
        ("2018-07-18", "2018-07-21"),
        ("2018-07-25", "2018-07-29"),
        ("2018-08-01", "2018-08-06"),
        ("2018-08-08", "2018-08-14"),
    ]
    splits = next_periods(cards, "TX_DATETIME", days)
    yield "fraud_handbook (simulated), the next days", "TX_FRAUD", fraud, splits


def agree(quoted, got):
    lower, higher = sorted((quoted, got), key=lambda interval: interval.value)
    allowed = np.hypot(lower.high - lower.value, higher.value - higher.low)
    return higher.value - lower.value <= allowed


def table():
    yield ["table", "quoted", "its interval", "got", "inside it", "agrees"]
    for name, target, costs, splits in trials():
        results = []
        for past, new in splits:
            advisor = wu.fit(past, target, costs, progress=False)
            quoted = advisor.summary.assessment.saving_per_case
            got = advisor.evaluate(new, allow_shift=True).saving_per_case
            inside = quoted.low <= got.value <= quoted.high
            results.append(
                [quoted.value, quoted.low, quoted.high, got.value, inside, agree(quoted, got)]
            )
        value, low, high, got = np.mean(results, axis=0)[:4]
        counts = [f"{count:.0f} of {len(results)}" for count in np.sum(results, axis=0)[4:]]
        yield [name, f"{value:.3g}", f"{low:.3g} to {high:.3g}", f"{got:.3g}", *counts]
