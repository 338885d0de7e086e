"""Guards

Each table is fitted on a random three quarters. "Set aside" lists what was taken for a leak, an ID
or the time; `logwage` is truly a leak, and `WeekofPurchase` the time.
Ordinary batches are the held-out quarter, 10 random draws from it
of each of 1, 3, 10, 30 and 100 rows, and its first 10 and 100 rows in the file's own order, which
is often sorted. Then each of the three most used numeric columns, in turn, is multiplied by 12 and
divided by 100 in a batch of up to 100 rows. Wage's `year` is the time, which may move on freely.
"""

import numpy as np

import weighup as wu
from benchmarks import tables


def stops(advisor, batch):
    try:
        advisor.predict_dist(batch)
    except wu.InputError:
        return True
    return False


def table():
    yield [
        "table",
        "columns",
        "set aside",
        "random batches stopped",
        "first rows stopped",
        "changed units stopped",
    ]
    totals = np.zeros((3, 2), dtype=int)
    for name, target, *_ in [*tables.CLASSES, *tables.QUANTITIES]:
        train, test = next(tables.splits(tables.load(name), 1))
        advisor = wu.fit(train, target, progress=False)
        draws = [
            test.sample(min(size, len(test)), random_state=seed)
            for size in (1, 3, 10, 30, 100)
            for seed in range(10)
        ]
        numeric = [
            e
            for e in advisor.summary.effects
            if e.kind == "number" and train[e.column].nunique() > 2
        ]
        used = [e.column for e in sorted(numeric, key=lambda e: -e.importance)[:3]]
        changed = [
            draws[-1].assign(**{c: draws[-1][c] * factor}) for c in used for factor in (12, 0.01)
        ]
        groups = [test, *draws], [test.sort_index().head(size) for size in (10, 100)], changed
        counts = [(sum(stops(advisor, batch) for batch in group), len(group)) for group in groups]
        totals += counts
        aside = [
            f"`{each.column}`" for each in advisor.summary.set_aside if each.kind != "constant"
        ]
        yield [name, str(train.shape[1] - 1), ", ".join(aside), *(f"{a} of {b}" for a, b in counts)]
    yield ["**all**", "", "", *(f"**{a} of {b}**" for a, b in totals)]
