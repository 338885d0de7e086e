"""Public sets of many series, as long tables with the last periods held out.

The tables are in ../shared/data, where each folder's README credits the data's makers.
"""

from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

import polars as pl

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass
class SeriesSet:
    """`table` has the columns series, time and value, with a row for every period."""

    table: pl.DataFrame
    horizon: int
    season: int
    counts: bool

    def split(self, earlier=0):
        """The past and the held-out periods, `earlier` horizons before the official origin.

        Only series with some past and a whole held-out part are kept.
        """
        to_end = pl.len().over("series") - pl.int_range(pl.len()).over("series")
        table = self.table.sort("series", "time").with_columns(to_end=to_end)
        table = table.filter(pl.col("to_end") > earlier * self.horizon)
        table = table.with_columns(held=pl.col("to_end") <= (earlier + 1) * self.horizon)
        whole = pl.col("value").null_count().over("series") == 0
        table = table.filter(whole & (~pl.col("held")).any().over("series"))
        past, held = table.filter(~pl.col("held")), table.filter("held")
        return past.drop("to_end", "held"), held.drop("to_end", "held")


def m3(period, months, horizon, season):
    """The file has no dates, so the series are dated to end together."""
    table = pl.read_csv(DATA / "m3" / "m3.csv.gz", schema_overrides={"value": pl.Float64})
    table = table.filter(pl.col("period") == period)
    time = pl.col("t") - pl.col("t").max().over("series") + 200
    if months:
        time = pl.date(1800 + time * months // 12, 1 + time * months % 12, 1)
    return SeriesSet(table.select("series", time.alias("time"), "value"), horizon, season, False)


def m4_hourly():
    parts = []
    for name in ("train", "test"):
        wide = pl.read_csv(DATA / "m4_hourly" / f"{name}.csv.gz", infer_schema=False)
        parts.append(wide.unpivot(index="V1").filter(pl.col("value").str.len_chars() > 0))
    table = pl.concat(parts).select(series="V1", value=pl.col("value").cast(pl.Float64))
    hours_to_end = pl.len().over("series") - pl.int_range(pl.len()).over("series")
    time = pl.lit(datetime(2017, 7, 31)) - pl.duration(hours=hours_to_end)
    return SeriesSet(table.select("series", time.alias("time"), "value"), 48, 24, False)


def monthly_counts(name):
    wide = pl.read_csv(DATA / name / f"{name}.csv.gz", infer_schema=False)
    table = wide.unpivot(index="month", variable_name="series").select(
        "series",
        time=pl.col("month").str.to_date("%Y-%m"),
        value=pl.col("value").cast(pl.Float64, strict=False),
    )
    return SeriesSet(table, 12, 12, True)


def till_lines():
    """Each sale of online_retail. Returns are left out, and so is the unfinished last day."""
    folder = DATA / "online_retail"
    text = {"InvoiceNo": pl.String, "StockCode": pl.String}
    lines = pl.read_csv(folder / "lines.csv.gz", schema_overrides=text)
    invoices = pl.read_csv(folder / "invoices.csv.gz", infer_schema=False)
    lines = lines.join(invoices, on="InvoiceNo").select(
        series="StockCode",
        time=pl.col("InvoiceDate").str.to_datetime(),
        value=pl.col("Quantity").cast(pl.Float64),
    )
    return lines.filter(pl.col("value") > 0, pl.col("time") < datetime(2011, 12, 9))


def online_retail(every, first, last, horizon, season):
    """Each product's sales from its first on. The shop never opens on a Saturday."""
    sales = till_lines().with_columns(pl.col("time").dt.truncate(every).dt.date())
    sales = sales.filter(pl.col("time").is_between(first, last))
    sales = sales.group_by("series", "time").agg(pl.col("value").sum())
    periods = pl.date_range(first, last, every, eager=True).to_frame("time")
    periods = periods.filter(pl.col("time").dt.weekday() != 6)
    grid = sales.group_by("series").agg(start=pl.col("time").min()).join(periods, how="cross")
    grid = grid.filter(pl.col("time") >= pl.col("start")).drop("start")
    table = grid.join(sales, on=["series", "time"], how="left").fill_null(0)
    return SeriesSet(table, horizon, season, True)


SETS = {
    "m3 yearly": lambda: m3("yearly", 12, 6, 1),
    "m3 quarterly": lambda: m3("quarterly", 3, 8, 4),
    "m3 monthly": lambda: m3("monthly", 1, 18, 12),
    "m3 other": lambda: m3("other", 0, 8, 1),
    "hospital": lambda: monthly_counts("hospital"),
    "carparts": lambda: monthly_counts("carparts"),
    "online_retail weekly": lambda: online_retail(
        "1w", date(2010, 12, 6), date(2011, 11, 28), 4, 1
    ),
    "online_retail daily": lambda: online_retail("1d", date(2010, 12, 1), date(2011, 12, 8), 12, 6),
    "m4_hourly": m4_hourly,
}
