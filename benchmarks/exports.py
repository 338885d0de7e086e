"""Exports

The default model of each tuning table, fitted to at most 1,000 rows, is exported and run on 100
other rows. In those, 3% of the cells are made blank, and as many categories are unseen or in
capitals. The last columns count the actions that differ from `decide`'s. No chance or mean may
differ by a millionth. PostgreSQL is run if `WEIGHUP_POSTGRESQL` has the URL of a database in which
the benchmark may replace the table `new "cases"`.
"""

import os

import polars as pl
import sqlalchemy

import weighup as wu
from benchmarks import panel
from benchmarks.export_runners import TARGETS, differences, run_export, spoiled

TASKS = panel.CLASSES[:9] + panel.QUANTITIES[:5]


def as_polars(frame):
    columns = {
        name: cells.astype(object).where(cells.notna(), None) for name, cells in frame.items()
    }
    return wu.read_table({name: cells.tolist() for name, cells in columns.items()})


def row_of(task, targets, server):
    train, test = task.split(0)
    costs = panel.QUANTITY_COSTS
    if task in panel.CLASSES:
        costs = task.class_costs(train[task.target].unique().tolist())
    advisor = wu.fit(as_polars(train.head(1000)), task.target, costs, progress=False)
    cases = spoiled(as_polars(test.head(100)), advisor.model.column_names, 0.03)
    cases = cases.with_columns(pl.col(pl.Datetime).dt.replace_time_zone(None))
    expected = advisor.decide(cases, reasons=0, allow_shift=True)
    cells = []
    for target in targets:
        wrong, largest = differences(run_export(advisor, cases, target, server), expected)
        assert largest < 1e-6, (task.title, target, largest)
        cells.append(str(wrong))
    return [task.title, str(len(advisor.columns)), str(expected["action"].null_count()), *cells]


def table():
    address = os.environ.get("WEIGHUP_POSTGRESQL")
    targets = [each for each in TARGETS if address or each != "postgresql"]
    yield ["table", "columns", "undecided", *targets]
    for task in TASKS:
        yield row_of(task, targets, address and sqlalchemy.make_url(address))
