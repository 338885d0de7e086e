"""One way of computing twelve history features from a Parquet file, in a process of its own.

    python benchmarks/history_runs.py WAY LOG [MODEL]

It prints the seconds of the work, reading included, the process's peak memory, and each feature's
total. This file imports weighup only for its own ways, as featuretools has another environment.
"""

import json
import re
import sys
import time
from pathlib import Path

DAYS = (1, 7, 30)
DELAY = 7


def weighup_frame(log, model):
    import polars as pl

    import weighup as wu

    advisor = wu.load(model)
    nothing = pl.read_parquet(log, n_rows=0)
    advisor.derive(pl.read_parquet(log, n_rows=100), past=nothing, allow_shift=True)  # the kernels
    return lambda: advisor.derive(log, past=nothing, allow_shift=True)


def weighup_streamed(log, model):
    """As `decide` goes through a table: each piece with its features, and none kept."""
    import polars as pl

    import weighup as wu
    from weighup.advisor.case_tables import open_cases
    from weighup.history.join import OtherTables

    weighup_frame(log, model)
    model, others = wu.load(model).model, OtherTables(pl.read_parquet(log, n_rows=0))

    def totals(table, _):
        return table.cells.select(pl.col(model.history.derived).fill_nan(0).cast(float).sum())

    def run():
        with open_cases(model, log, others, allow_shift=True) as cases:
            return pl.concat(cases.pieces.map(totals))

    return run


def _polars_windows(frame):
    import polars as pl

    def rolling(column, days, closed, key):
        return pl.col(column).rolling_sum_by("at", f"{days}d", closed=closed).over(key).fill_null(0)

    sums = {}
    for days in DAYS:
        sums[f"n{days}"] = rolling("one", days, "left", "card")
        sums[f"amount{days}"] = rolling("amount", days, "left", "card")
    for days in (0, *DAYS):
        sums[f"known{days}"] = rolling("one", days + DELAY, "right", "terminal")
        sums[f"fraud{days}"] = rolling("fraud", days + DELAY, "right", "terminal")
    features = {}
    for days in DAYS:
        frauds = pl.col(f"fraud{days}") - pl.col("fraud0")
        features[f"count {days}"] = pl.col(f"n{days}")
        features[f"mean {days}"] = pl.col(f"amount{days}") / pl.col(f"n{days}")
        features[f"frauds {days}"] = frauds
        features[f"share {days}"] = frauds / (pl.col(f"known{days}") - pl.col("known0"))
    return frame.with_columns(one=pl.lit(1, pl.Int32)).with_columns(**sums).select(**features)


def polars_over(log, _):
    import polars as pl

    return lambda: _polars_windows(pl.scan_parquet(log)).collect()


def polars_rolling(log, _):
    """Grouped windows, which come back by key and so must be put in the log's order again."""
    import polars as pl

    def run():
        frame = pl.read_parquet(log).with_row_index()
        by_card, by_terminal = (
            frame.sort(key, maintain_order=True) for key in ("card", "terminal")
        )
        card_order, terminal_order = (each["index"].arg_sort() for each in (by_card, by_terminal))
        features = []
        for days in DAYS:
            cards = by_card.rolling("at", period=f"{days}d", closed="left", group_by="card")
            found = cards.agg(count=pl.len(), mean=pl.col("amount").mean())
            features += found.select("count", "mean")[card_order].get_columns()
            offset = f"-{days + DELAY}d"
            terminals = by_terminal.rolling(
                "at", period=f"{days}d", offset=offset, group_by="terminal"
            )
            found = terminals.agg(frauds=pl.col("fraud").sum(), share=pl.col("fraud").mean())
            features += found.select("frauds", "share")[terminal_order].get_columns()
        return pl.DataFrame({str(place): each for place, each in enumerate(features)})

    return run


def featuretools_rolling(log, _):
    """Its rolling primitives by key, which are far quicker than a cutoff time for each row."""
    import featuretools as ft
    import pandas as pd
    from featuretools.primitives import RollingCount, RollingMean

    def run():
        tables = ft.EntitySet().add_dataframe(
            pd.read_parquet(log), "log", index="id", make_index=True, time_index="at"
        )
        columns = tables["log"].ww

        def feature(primitive, key, *names):
            inputs = [ft.Feature(columns[name]) for name in names]
            return ft.Feature(inputs, primitive=primitive, groupby=ft.Feature(columns[key]))

        columns.set_types(semantic_tags={"card": "foreign_key", "terminal": "foreign_key"})
        features = []
        for days in DAYS:
            recent = {"window_length": f"{days}d", "gap": "1s"}
            known = {"window_length": f"{days}d", "gap": f"{DELAY}d"}
            features += [
                feature(RollingCount(**recent), "card", "at"),
                feature(RollingMean(**recent), "card", "at", "amount"),
                feature(RollingCount(**known), "terminal", "at"),
                feature(RollingMean(**known), "terminal", "at", "fraud"),
            ]
        frame = ft.calculate_feature_matrix(features, tables)
        for place in range(2, 12, 4):  # frauds, from the count and the share
            frame.iloc[:, place] = frame.iloc[:, place] * frame.iloc[:, place + 1]
        return frame

    return run


def main():
    way, log, *model = sys.argv[1:]
    run = globals()[way](log, *model or [None])
    start, cpu = time.perf_counter(), time.process_time()
    frame = run()
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    peak = 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    import numpy as np

    columns = (frame[name].to_numpy().astype(float) for name in frame.columns)
    totals = [float(column[np.isfinite(column)].sum()) for column in columns]
    print(json.dumps({"seconds": seconds, "cpu": cpu, "peak": peak, "totals": totals}))


if __name__ == "__main__":
    main()
