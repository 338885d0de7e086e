"""Dates and times as people write them.

2024-03-05, 5.3.2024 14:30, 03/05/24, March 5, 2024, 20240305, Mar-24, 2024Q1, 2:30 PM.
"""

import re
from datetime import date, timedelta
from functools import cache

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

_COMPACT_DAY = r"((?:19|20)\d\d)([01]\d)([0-3]\d)"
COMPACT = rf"^\s*{_COMPACT_DAY}(?:\d{{6}})?(?:\.0)?\s*$"
TIME_OF_DAY = (
    r"(?i)^\s*(?<hour>[01]?\d|2[0-4]):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:\.\d+)?))?"
    r"\s?(?<half>[ap]m)?\s*$"
)

#: Rarer spellings, and how each is rewritten to fit `_SHAPE`. They apply in this order.
_REWRITES = [
    (r"\s+", " "),
    (rf"^{_COMPACT_DAY}[t _]?(\d\d)(\d\d)(\d\d)(z|[+-].*|\.0)?$", "$1-$2-$3 $4:$5:$6$7"),
    (rf"^{_COMPACT_DAY}(?:\.0)?($|[t ])", "$1-$2-$3$4"),
    (r"^(\d+\. ?\d+\. ?\d+)\.($| )", "$1$2"),  # 2019.04.19.
    (r"^(\d\d?)([a-z]{3})(\d{4}|\d\d)(?:$|[: ])", "$1-$2-$3 "),  # 31JAN2024:14:05:09
    (r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일] ?", "$1-$2-$3 "),
    (r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월]$", "$1-$2-1"),
    (r"^(\d{4})[ -]?m(\d\d?)$", "$1-$2-1"),  # 2024M01
    (r"^([a-z]{3,9}) ?['’](\d\d)$", "$1-$2"),  # Jan '20
    (r"^q([1-4])[ /-]?(\d{4})$", "${2}q$1"),
    *((rf"^(\d{{4}})[ /-]?q{quarter}$", f"$1-{3 * quarter - 2}-1") for quarter in (1, 2, 3, 4)),
]

_BIRTH = re.compile(r"(?i)birth|geburt|naissance|nacimiento|(?<![a-z])(born|dob)(?![a-z])")
_FUTURE = re.compile(r"(?i)matur|expir|retire|(?<![a-z])due(?![a-z])")

#: A two-digit year is one of the hundred that end here, unless its column shows otherwise.
LAST_YEAR = 2068

_DAY = 86_400
_DAYS_TO_1970 = 25_569  # as a spreadsheet counts them
#: 31 December 1899, in seconds since 1970.
SPREADSHEET_DAY_ZERO = (1 - _DAYS_TO_1970) * _DAY


def readings(cells: pl.Series, last_year: int = LAST_YEAR) -> pl.DataFrame:
    """Each cell as a moment if days come before months ("dmy"), and if after ("mdy"); else null.

    These are wall clocks, and "offset" is how far each is ahead of UTC. A month without a day is
    its first. "short_year" is the year as written, if it has two digits.

    >>> readings(pl.Series(["3/4/2024", "13 Apr 2024"]))["mdy"].dt.to_string("%F").to_list()
    ['2024-03-04', '2024-04-13']
    """
    if (moments := of_iso(cells)) is not None:
        return pl.select(
            dmy=moments, mdy=moments, offset=timedelta(), short_year=pl.lit(None, pl.Int64)
        )
    parts = _parts(cells)
    for step in _steps(last_year):
        parts = parts.with_columns(**step)
    return parts.select("dmy", "mdy", "offset", "short_year")


def of_iso(cells: pl.Series) -> pl.Series | None:
    """The moments, if all the cells are in one ISO form without a zone. That is much quicker."""
    shape = re.fullmatch(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d)?", str(cells.first()))
    if shape is None:
        return None
    form = "%Y-%m-%d" if shape[1] is None else f"%Y-%m-%d{shape[1]}%H:%M:%S"
    moments = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    if moments.has_nulls() or not moments.dt.year().is_between(1600, 9999).all():
        return None
    return moments


@cache
def _steps(last_year: int) -> list[dict[str, pl.Expr]]:
    """Columns that lead from `_parts` to `readings`, each step using those before it."""
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    a_named, b_named = pl.col("a_named"), pl.col("b_named")
    year_first, dotted, year = pl.col("year_first"), pl.col("dotted"), pl.col("year")
    shape = {
        "a_named": a.is_in(list(_MONTH_NUMBERS)),
        "b_named": b.is_in(list(_MONTH_NUMBERS)),
        "year_first": a.str.contains(r"^\d{4}$"),
        "dotted": pl.col("mark").str.starts_with("."),
        "time": _time_of_day(),
        "offset": _offset(),
    }

    # 1.2.30 is a version, 2024.5 a number and 10-12 a range.
    is_month = (
        (year_first & ~dotted & b.str.contains(r"^(\d\d|[a-z]+)$"))
        | (b.str.contains(r"^\d{4}$") & (a_named | (~dotted & (a.str.len_chars() == 2))))
        | (a_named & (pl.col("mark") == "-") & b.str.contains(r"^\d\d$"))
    )
    is_day = (
        year_first
        | (c.str.len_chars() == 4)
        | ((c.str.len_chars() == 2) & (~dotted | (a.str.len_chars() + b.str.len_chars() >= 4)))
    )
    is_plausible = pl.when(c.is_null()).then(is_month).otherwise(is_day)
    written_year = _number(pl.when(year_first).then(a).otherwise(pl.coalesce(c, b)))
    short_year = pl.when(year < 100).then(year)
    years = {
        "short_year": short_year,
        "year": pl.coalesce(last_year - (last_year - short_year) % 100, year),
    }

    def moment(day_first: bool) -> pl.Expr:
        month_first = c.is_null() | a_named | (~b_named & ~dotted & (not day_first))
        month = pl.when(month_first & ~year_first).then(a).otherwise(b).replace(_MONTH_NUMBERS)
        day = (
            pl.when(c.is_null())
            .then(pl.lit("1"))
            .when(year_first)
            .then(c)
            .when(month_first)
            .then(b)
            .otherwise(a)
        )
        midnight = pl.format("{}-{}-{}", year, _number(month), day).str.to_datetime(
            "%Y-%m-%d", time_unit="us", strict=False
        )
        return pl.when(year.is_between(1600, 9999)).then(midnight + pl.col("time"))

    return [
        shape,
        {"year": pl.when(is_plausible).then(written_year)},
        years,
        {"dmy": moment(day_first=True), "mdy": moment(day_first=False)},
    ]


def _parts(cells: pl.Series) -> pl.DataFrame:
    cells = cells.str.strip_chars().str.to_lowercase()
    parts = cells.str.extract_groups(_SHAPE).struct.unnest()
    if not parts["a"].has_nulls():
        return parts
    rewritten = pl.col("cell")
    for spelling, usual in _REWRITES:
        rewritten = rewritten.str.replace_all(spelling, usual)
    week = pl.col("cell").str.replace(r"^(\d{4})-?w(\d\d)$", "$1 w$2 1")
    monday = week.str.to_date("%G w%V %u", strict=False).cast(pl.String)
    others = pl.DataFrame({"cell": cells.set(parts["a"].is_not_null(), None)})
    others = others.select(pl.coalesce(monday, rewritten.str.strip_chars()))
    return others.to_series().fill_null(cells).str.extract_groups(_SHAPE).struct.unnest()


def are_days_of_no_year(cells: pl.Series) -> bool:
    """Whether cells like Jan-20 are days of months, since they run on within a month."""
    parts = cells.str.extract_groups(r"^\s*(?<month>[A-Za-z]+)-(?<day>\d\d)\s*$").struct.unnest()
    days = parts["day"].drop_nulls().cast(pl.Int64).unique().to_list()
    if not days or min(days) < 1 or max(days) > 31:
        return False
    months = parts["month"].drop_nulls().n_unique()
    return (min(days) <= 3 and max(days) >= 28) or (months > 1 and len(days) > 3 * months)


def seconds(moments: pl.Series) -> pl.Series:
    """Since 1970."""
    return moments.dt.epoch("us") / 1e6


def from_day_numbers(cells: pl.Series) -> pl.Series:
    """Seconds since 1970, from days as a spreadsheet counts them; null where a cell is none."""
    days = cells.cast(pl.Float64, strict=False)
    days = days.set(~days.is_between(10_000, 80_000).fill_null(False), None)
    return (days - _DAYS_TO_1970) * _DAY


def hours(cells: pl.Series) -> pl.Series:
    """Times of day as hours since midnight; null where a cell is none.

    >>> hours(pl.Series(["14:30", "12:15 AM", "1:60"])).to_list()
    [14.5, 0.25, None]
    """
    parts = cells.str.extract_groups(TIME_OF_DAY).struct.unnest()
    since_midnight = _time_of_day().dt.total_microseconds() / 3.6e9
    return parts.select(pl.when(pl.col("hour").is_not_null()).then(since_midnight)).to_series()


def _number(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Int64, strict=False)


def _time_of_day() -> pl.Expr:
    hour = _number(pl.col("hour")).fill_null(0)
    half = pl.col("half").str.to_lowercase()
    hour = (
        pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm").cast(pl.Int64))
    )
    minutes = 60 * hour + _number(pl.col("minute")).fill_null(0)
    total = 60 * minutes + pl.col("second").cast(pl.Float64).fill_null(0)
    return pl.duration(microseconds=(1e6 * total).round().cast(pl.Int64))


def _offset() -> pl.Expr:
    minutes = 60 * _number(pl.col("zone")).abs() + _number(pl.col("zone_minute")).fill_null(0)
    is_west = pl.col("zone").str.starts_with("-")
    return pl.duration(minutes=pl.when(is_west).then(-minutes).otherwise(minutes).fill_null(0))


def date_order(read: pl.DataFrame) -> str | None:
    """The order in which more of the cells are dates, or None if it is a tie."""
    day_first, month_first = read["dmy"].count(), read["mdy"].count()
    return None if day_first == month_first else "dmy" if day_first > month_first else "mdy"


def century_end(column: str, short_years: list[int]) -> int:
    """The last year that a column's own two-digit years can mean.

    Nobody is born in the future, and a run of years does not jump back a century after 68.

    >>> century_end("joined", list(range(45, 99))), century_end("due", [27, 35, 57])
    (2044, 2068)
    """
    this_year = date.today().year
    if _BIRTH.search(column):
        return this_year
    years = sorted(set(short_years))
    cut = LAST_YEAR % 100
    before = [year for year in years if year <= cut]
    after = [year for year in years if year > cut]
    if not before or not after or after[0] - before[-1] > 15 or _FUTURE.search(column):
        return LAST_YEAR
    gaps = {year: (year - years[place - 1]) % 100 for place, year in enumerate(years)}
    first = max(gaps, key=gaps.__getitem__)
    if gaps[first] == 1:
        return this_year
    return LAST_YEAR if first > cut else 1999 + first


def last_year_around(column: str, earliest: int, latest: int) -> int:
    """The end of the hundred years for later cells of a column that has these years now."""
    if _BIRTH.search(column):
        return max(latest, min(earliest + 99, date.today().year + 5))
    if earliest > LAST_YEAR - 100:
        return LAST_YEAR
    if latest - earliest >= 100:  # no hundred years hold them all, and new cases are recent
        return min(LAST_YEAR, latest + 20)
    return min(LAST_YEAR, max(latest, (earliest + latest) // 2 + 50))
