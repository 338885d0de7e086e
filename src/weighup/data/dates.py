"""Dates as people write them: 2024-03-05, 5.3.2024 14:30, 03/05/24, 5 Mar 2024, March 5, 2024."""

import polars as pl

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelled: str(number)
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelled in (name, name[:3], name[:4])
}
_SHAPE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    r"(?<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<mark>\.? |[-/.])"
    r"(?<b>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?:(?:[.,]? |[-/.])(?<c>\d{1,4}))?"
    r"(?:(?:t|,? +)(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:\.\d+)?))? ?(?<half>[ap]m)?"
    r" ?(?:z|utc|gmt|(?<zone>[+-]\d\d):?(?<zone_minute>\d\d)?)?)?$"
)


def readings(cells: pl.Series) -> pl.DataFrame:
    """Each cell as a moment if days come before months ("dmy"), and if after ("mdy"); else null.

    A time with a zone is moved to UTC. A month without a day is its first.

    >>> readings(pl.Series(["3/4/2024", "13 Apr 2024"]))["mdy"].dt.to_string("%F").to_list()
    ['2024-03-04', '2024-04-13']
    """
    parts = cells.str.strip_chars().str.to_lowercase().str.extract_groups(_SHAPE).struct.unnest()
    a, b, c = (pl.col(name) for name in "abc")
    a_named, b_named = a.is_in(list(_MONTH_NUMBERS)), b.is_in(list(_MONTH_NUMBERS))
    year_first, dotted = a.str.contains(r"^\d{4}$"), pl.col("mark").str.starts_with(".")
    # 1.2.30 is a version, 2024.5 a number and 10-12 a range.
    plausible = (
        pl.when(c.is_null())
        .then(
            (year_first & ~dotted & b.str.contains(r"^(\d\d|[a-z]+)$"))
            | (b.str.contains(r"^\d{4}$") & (a_named | (~dotted & (a.str.len_chars() == 2))))
        )
        .otherwise(
            year_first
            | (c.str.len_chars() == 4)
            | ((c.str.len_chars() == 2) & (~dotted | (a.str.len_chars() + b.str.len_chars() >= 4)))
        )
    )

    def moment(day_first: bool) -> pl.Expr:
        month_first = c.is_null() | a_named | (~b_named & ~dotted & (not day_first))
        year = _number(pl.when(year_first).then(a).otherwise(pl.coalesce(c, b)))
        year = year + pl.when(year < 69).then(2000).when(year < 100).then(1900).otherwise(0)
        month = _number(
            pl.when(month_first & ~year_first).then(a).otherwise(b).replace(_MONTH_NUMBERS)
        )
        day = (
            pl.when(c.is_null())
            .then(pl.lit("1"))
            .when(year_first)
            .then(c)
            .when(month_first)
            .then(b)
            .otherwise(a)
        )
        date = pl.format("{}-{}-{}", year, month, day).str.to_datetime(
            "%Y-%m-%d", time_unit="us", strict=False
        )
        return pl.when(plausible & year.is_between(1600, 9999)).then(date + _time_of_day())

    return parts.select(dmy=moment(True), mdy=moment(False))


def _number(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Int64, strict=False)


def _time_of_day() -> pl.Expr:
    hour, minute, zone, zone_minute = (
        _number(pl.col(name)).fill_null(0) for name in ("hour", "minute", "zone", "zone_minute")
    )
    half = pl.col("half")
    hour = (
        pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm").cast(pl.Int64))
    )
    west = pl.col("zone").str.starts_with("-").fill_null(False)
    minutes = 60 * (hour - zone) + minute + pl.when(west).then(zone_minute).otherwise(-zone_minute)
    seconds = 60 * minutes + pl.col("second").cast(pl.Float64).fill_null(0)
    return pl.duration(microseconds=(1e6 * seconds).round().cast(pl.Int64))


def date_order(read: pl.DataFrame) -> str | None:
    """The order in which more of the cells are dates, or None if it is a tie."""
    day_first, month_first = read["dmy"].count(), read["mdy"].count()
    return None if day_first == month_first else "dmy" if day_first > month_first else "mdy"
