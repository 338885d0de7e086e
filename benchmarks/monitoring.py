"""Monitoring

Each public table is split at random, so its new cases are unchanged. The default model learns from
half of it, up to 3,000 rows. Ten times over, up to 3,000 of the other rows, with their outcomes,
are given made-up dates over twelve weeks, and monitored by day, week or month in turn. Any verdict
but "fine" is a false alarm. Then up to 1,000 of those rows, without their outcomes, are drawn with
chances that rise with the score, such that the scores' PSI is 0.25. That should be caught. One
table's draws overlap, so they are not independent.
"""

import numpy as np
import pandas as pd
from scipy.optimize import brentq

import weighup as wu
from benchmarks import panel

DRAWS = 10
LENGTHS = ("day", "week", "month")


def tasks():
    """Those of the panel whose rows are independent."""
    tuning = panel.CLASSES[:9] + panel.QUANTITIES[:5]
    return [task for task in tuning if not task.dates] + [
        task for task in panel.CLASSES if task.title in ("german_credit", "modeldata/credit_data")
    ]


def tilted(scores, random):
    """Positions of rows whose deciles of the score have moved by a PSI of 0.25."""
    deciles = scores.argsort().argsort() * 10 // len(scores)

    def shares(slope):
        return (odds := np.exp(slope * np.arange(10))) / odds.sum()

    slope = brentq(lambda at: (shares(at) - 0.1) @ np.log(shares(at) / 0.1) - 0.25, 0, 1)
    chances = shares(slope * random.choice([-1, 1]))[deciles]
    count = min(1000, len(scores))
    return random.choice(len(scores), count, p=chances / chances.sum())


def trials(task):
    data = task.load().sample(frac=1, random_state=0).reset_index(drop=True)
    past, rest = data.iloc[: min(len(data) // 2, 3000)], data.iloc[len(data) // 2 :]
    is_class = task in panel.CLASSES
    costs = task.class_costs(data[task.target].unique().tolist()) if is_class else None
    advisor = wu.fit(past, task.target, costs or panel.QUANTITY_COSTS, time=False, progress=False)
    scores = advisor.outcome.prediction(advisor.predict_dist(rest, allow_shift=True))
    random, alarms, caught = np.random.default_rng(0), 0, 0
    for draw in range(DRAWS):
        new = rest.sample(min(3000, int(0.8 * len(rest))), random_state=draw)
        days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(84, size=len(new)), "D")
        found = wu.monitor(advisor, new.assign(seen=days), time="seen", every=LENGTHS[draw % 3])
        alarms += found.needs_attention
        moved = rest.iloc[tilted(scores, random)].drop(columns=task.target)
        caught += wu.monitor(advisor, moved).needs_attention
    return len(past), alarms, caught


def table():
    yield ["table", "rows learned", "false alarms", "PSI of 0.25 caught"]
    results = []
    for task in tasks():
        results.append(trials(task))
        rows, alarms, caught = results[-1]
        yield [task.title, f"{rows:,}", f"{alarms} of {DRAWS}", f"{caught} of {DRAWS}"]
    _, alarms, caught = np.mean(results, axis=0) / DRAWS
    yield ["all", "", f"{alarms:.1%}", f"{caught:.1%}"]
