"""Dates and times as people write them.

2024-03-05, 5.3.2024 14:30, 03/05/24, March 5, 2024, 20240305, Mar-24, 2024Q1, 2:30 PM.
"""

import re
from datetime import date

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


def readings(cells: pl.Series, last_year: int = LAST_YEAR) -> pl.DataFrame:
    """Each cell as a moment if days come before months ("dmy"), and if after ("mdy"); else null.

    These are wall clocks, and "offset" is how far each is ahead of UTC. A month without a day is
    its first. "short_year" is the year as written, if it has two digits.

    >>> readings(pl.Series(["3/4/2024", "13 Apr 2024"]))["mdy"].dt.to_string("%F").to_list()
    ['2024-03-04', '2024-04-13']
    """
    parts = _parts(cells)
    a, b, c = (pl.col(name) for name in "abc")
    a_named, b_named = a.is_in(list(_MONTH_NUMBERS)), b.is_in(list(_MONTH_NUMBERS))
    year_first, dotted = a.str.contains(r"^\d{4}$"), pl.col("mark").str.starts_with(".")
    # 1.2.30 is a version, 2024.5 a number and 10-12 a range.
    plausible = (
        pl.when(c.is_null())
        .then(
            (year_first & ~dotted & b.str.contains(r"^(\d\d|[a-z]+)$"))
            | (b.str.contains(r"^\d{4}$") & (a_named | (~dotted & (a.str.len_chars() == 2))))
            | (a_named & (pl.col("mark") == "-") & b.str.contains(r"^\d\d$"))
        )
        .otherwise(
            year_first
            | (c.str.len_chars() == 4)
            | ((c.str.len_chars() == 2) & (~dotted | (a.str.len_chars() + b.str.len_chars() >= 4)))
        )
    )

    written_year = _number(pl.when(year_first).then(a).otherwise(pl.coalesce(c, b)))
    short_year = pl.when(plausible & (written_year < 100)).then(written_year)
    year = pl.coalesce(last_year - (last_year - short_year) % 100, written_year)

    def moment(day_first: bool) -> pl.Expr:
        month_first = c.is_null() | a_named | (~b_named & ~dotted & (not day_first))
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
        midnight = pl.format("{}-{}-{}", year, month, day).str.to_datetime(
            "%Y-%m-%d", time_unit="us", strict=False
        )
        return pl.when(plausible & year.is_between(1600, 9999)).then(midnight + _time_of_day())

    return parts.select(
        dmy=moment(True), mdy=moment(False), offset=_offset(), short_year=short_year
    )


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
    seconds = 60 * minutes + pl.col("second").cast(pl.Float64).fill_null(0)
    return pl.duration(microseconds=(1e6 * seconds).round().cast(pl.Int64))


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
    return min(LAST_YEAR, max(latest, (earliest + latest) // 2 + 50))
